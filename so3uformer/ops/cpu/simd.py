"""Fixed-length vectors for numba kernels, which LLVM maps to the SIMD registers of whatever CPU is at hand.

A length is passed as a tuple of that many zeros (`lanes(n)`): a tuple's length is part of its numba type, so
each length gets its own fully unrolled, cached kernel. Arrays are flat. A uint16 array holds bfloat16.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import extending, njit, types
from numba.extending import models, overload, register_model

from ...hooks import numba_options

Lanes = tuple[int, ...]
INT32 = ir.IntType(32)

# The kernels allocate nothing, so they can do without numba's reference counting.
kernel = njit(nogil=True, cache=True, error_model="numpy", **numba_options(_nrt=False))
intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which mypy cannot know


def lanes(count: int) -> Lanes:
    return (0,) * count


def lanes_for(channels: int, widest: int) -> Lanes:
    """The length of the vectors that a row of `channels` is split into."""
    even_part = math.gcd(channels, widest)
    # One long vector spills out of the registers, and still beats many very short ones.
    return lanes(channels if channels <= (4 if even_part < 4 else 1) * widest else even_part)


def flat(x: torch.Tensor) -> np.ndarray:
    """A contiguous tensor's memory as the flat array that a kernel takes."""
    return (x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).detach().numpy().reshape(-1)


class Vector(types.Type):
    """`count` numbers in `width` lanes. LLVM takes a vector apart unless its width is a power of two."""

    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype = types.float32 if dtype == types.uint16 else dtype
        self.count, self.width = count, 1 << (count - 1).bit_length()
        super().__init__(f"Vector({self.dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def constant(kind: ir.VectorType, value: float) -> ir.Constant:
    return ir.Constant(kind, [value] * kind.count)


def shuffle(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    picks = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(picks)), picks))


def resize(builder: Any, value: Any, count: int, width: int, fill: float = 0) -> Any:
    """The first `count` lanes, then `fill` up to `width`."""
    picks = (lane if lane < count else value.type.count for lane in range(width))
    return shuffle(builder, value, constant(value.type, fill), picks)


def splat(builder: Any, scalar: Any, width: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, INT32(0))
    return shuffle(builder, single, single, [0] * width)


def emit(builder: Any, instruction: str, first: Any, second: Any) -> Any:
    """One of fadd, fsub, fmul and fdiv, which may fuse; or fmax."""
    if instruction == "fmax":
        return builder.select(builder.fcmp_ordered(">", first, second), first, second)
    return getattr(builder, instruction)(first, second, flags=("contract",))


def fold(builder: Any, instruction: str, value: Any, width: int) -> Any:
    """Combine the two halves of a vector until it is no wider than `width`."""
    while (half := value.type.count // 2) >= width:
        low, high = (shuffle(builder, value, value, range(start, start + half)) for start in (0, half))
        value = emit(builder, instruction, low, high)
    return value


def address(context: Any, builder: Any, array_type: types.Array, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def read(context: Any, builder: Any, array: types.Array, start: Any, count: int) -> Any:
    """`count` elements from the address `start`, with zeros in the spare lanes."""
    stored, width = ir.VectorType(context.get_data_type(array.dtype), count), Vector(array.dtype, count).width
    value = resize(builder, builder.load(builder.bitcast(start, stored.as_pointer()), align=2), count, width)
    if array.dtype != types.uint16:
        return value
    wide = ir.VectorType(INT32, width)
    bits = builder.shl(builder.zext(value, wide), constant(wide, 16))
    return builder.bitcast(bits, ir.VectorType(ir.FloatType(), width))


@intrinsic
def load(_: Any, array: Any, offset: Any, length: Any) -> Any:
    """`array[offset : offset + len(length)]`"""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return read(context, builder, array, address(context, builder, array, *args[:2]), length.count)

    return Vector(array.dtype, length.count)(array, types.intp, length), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """`array[offset : offset + len(vector)] = vector`"""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        value = args[2]
        if array.dtype == types.uint16:  # round to nearest, ties to even
            wide = ir.VectorType(INT32, vector.width)
            bits = builder.bitcast(value, wide)
            odd = builder.and_(builder.lshr(bits, constant(wide, 16)), constant(wide, 1))
            bits = builder.lshr(
                builder.add(bits, builder.add(odd, constant(wide, 0x7FFF))), constant(wide, 16)
            )
            value = builder.trunc(bits, ir.VectorType(ir.IntType(16), vector.width))
        value, start = (
            resize(builder, value, vector.count, vector.count),
            address(context, builder, array, *args[:2]),
        )
        builder.store(value, builder.bitcast(start, value.type.as_pointer()), align=2)

    return types.void(array, types.intp, vector), generate


def _reduction(instruction: str, neutral: float) -> Any:
    @intrinsic
    def reduce(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            value = resize(builder, args[0], vector.count, vector.width, neutral)
            return builder.extract_element(fold(builder, instruction, value, 1), INT32(0))

        return vector.dtype(vector), generate

    return reduce


total = _reduction("fadd", 0)
largest = _reduction("fmax", -math.inf)


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """e^x for x ≤ 0. In float32 it is 0 below e^-60, which keeps slow subnormal numbers out of later sums."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x, kind = args[0], args[0].type
        if vector.dtype == types.float64:
            name = f"llvm.exp.v{vector.width}f64"
            return builder.call(
                builder.module.declare_intrinsic(name, (), ir.FunctionType(kind, [kind])), [x]
            )

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return emit(builder, "fadd", emit(builder, "fmul", a, b), c)

        # e^x = 2^n · e^r, with |r| ≤ ln(2)/2 and e^r from its Taylor series. Adding 1.5·2^23 rounds to n.
        rounder, bits = constant(kind, 1.5 * 2**23), ir.VectorType(INT32, vector.width)
        shifted = multiply_add(x, constant(kind, math.log2(math.e)), rounder)
        r = multiply_add(builder.fsub(shifted, rounder), constant(kind, -math.log(2)), x)
        series = constant(kind, 1 / math.factorial(6))
        for power in reversed(range(6)):
            series = multiply_add(series, r, constant(kind, 1 / math.factorial(power)))
        exponent = builder.shl(
            builder.add(builder.bitcast(shifted, bits), constant(bits, 127)), constant(bits, 23)
        )
        tiny = builder.fcmp_ordered("<", x, constant(kind, -60))
        series, power_of_two = (
            builder.select(tiny, constant(kind, 0), part)
            for part in (series, builder.bitcast(exponent, kind))
        )
        return builder.fmul(series, power_of_two)

    return vector(vector), generate


@intrinsic
def inverse_root(_: Any, vector: Any) -> Any:
    """1/√x"""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind, name = args[0].type, f"llvm.sqrt.v{vector.width}f{vector.dtype.bitwidth}"
        root = builder.call(builder.module.declare_intrinsic(name, (), ir.FunctionType(kind, [kind])), args)
        return builder.fdiv(constant(kind, 1), root)

    return vector(vector), generate


@intrinsic
def sign(_: Any, vector: Any) -> Any:
    """-1, 0 or 1"""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        zero, one = constant(args[0].type, 0), constant(args[0].type, 1)
        above, below = (builder.select(builder.fcmp_ordered(way, args[0], zero), one, zero) for way in "><")
        return builder.fsub(above, below)

    return vector(vector), generate


@intrinsic
def zeros(_: Any, array: Any, length: Any) -> Any:
    """A vector of zeros, of the kind that `load` gives."""
    vector = Vector(array.dtype, length.count)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return constant(context.get_value_type(vector), 0)

    return vector(array, length), generate


@intrinsic
def where_real(_: Any, index: Any, vector: Any, fill: Any) -> Any:
    """`vector` where `index` is not negative, and the scalar `fill` in the padding."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        real = builder.icmp_signed(">=", args[0], constant(args[0].type, 0))
        return builder.select(real, args[1], splat(builder, args[2], vector.width))

    return vector(index, vector, vector.dtype), generate


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    """Give vectors `function`, with a vector or a scalar on the right."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        scalar = not isinstance(right, Vector)

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return emit(
                builder, instruction, args[0], splat(builder, args[1], left.width) if scalar else args[1]
            )

        return left(left, left.dtype if scalar else right), generate

    @overload(function, inline="always")
    def _(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  # numba compares the signatures
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
