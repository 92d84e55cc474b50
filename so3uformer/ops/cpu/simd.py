"""Fixed-length vectors for numba kernels, which LLVM maps to the SIMD registers of whatever CPU is at hand.

A length is passed as a tuple of that many zeros (`lanes(n)`): a tuple's length is part of its numba type, so
each length gets its own fully unrolled, cached kernel. Arrays are flat. A uint16 array holds bfloat16.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

Lanes = tuple[int, ...]
INT32, INT16 = ir.IntType(32), ir.IntType(16)
_FLAGS = ("contract", "reassoc", "nsz")

# The kernels allocate nothing, so they can do without numba's reference counting.
kernel = njit(nogil=True, cache=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


def lanes(count: int) -> Lanes:
    return (0,) * count


def flat(x: torch.Tensor) -> np.ndarray:
    """A contiguous tensor's memory as the flat array that a kernel takes."""
    return (x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).numpy().reshape(-1)


class Vector(types.Type):
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def vector_of(array: types.Array, count: int) -> Vector:
    """The type of `count` elements loaded from `array`."""
    return Vector(types.float32 if array.dtype == types.uint16 else array.dtype, count)


def constant(vector: ir.VectorType, value: float) -> ir.Constant:
    return ir.Constant(vector, [value] * vector.count)


def shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    picks = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(picks)), picks))


def splat(builder: Any, scalar: Any, count: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, INT32(0))
    return shuffle(builder, single, single, [0] * count)


def emit(builder: Any, instruction: str, first: Any, second: Any) -> Any:
    return getattr(builder, instruction)(first, second, flags=_FLAGS)


def data_of(context: Any, builder: Any, array_type: types.Array, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


def read(builder: Any, data: Any, offset: Any, dtype: types.Type, element: ir.Type, count: int) -> Any:
    stored = ir.VectorType(element, count)
    value = builder.load(builder.bitcast(builder.gep(data, [offset]), stored.as_pointer()), align=2)
    if dtype != types.uint16:
        return value
    wide = ir.VectorType(INT32, count)
    bits = builder.shl(builder.zext(value, wide), constant(wide, 16))
    return builder.bitcast(bits, ir.VectorType(ir.FloatType(), count))


def _call(builder: Any, name: str, result: ir.Type, *args: Any, flags: tuple[str, ...] = ()) -> Any:
    vector = args[-1].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, args, fastmath=flags)


@intrinsic
def load(_: Any, array: Any, offset: Any, length: Any) -> Any:
    """`array[offset : offset + len(length)]`"""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = data_of(context, builder, array, args[0])
        return read(builder, data, args[1], array.dtype, context.get_data_type(array.dtype), length.count)

    return vector_of(array, length.count)(array, types.intp, length), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """`array[offset : offset + len(vector)] = vector`"""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        value = args[2]
        if array.dtype == types.uint16:  # round to nearest, ties to even
            wide = ir.VectorType(INT32, vector.count)
            bits = builder.bitcast(value, wide)
            odd = builder.and_(builder.lshr(bits, constant(wide, 16)), constant(wide, 1))
            bits = builder.add(bits, builder.add(odd, constant(wide, 0x7FFF)))
            value = builder.trunc(builder.lshr(bits, constant(wide, 16)), ir.VectorType(INT16, vector.count))
        address = builder.gep(data_of(context, builder, array, args[0]), [args[1]])
        builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=2)

    return types.void(array, types.intp, vector), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        element = args[0].type.element
        return _call(builder, "vector.reduce.fadd", element, element(0), args[0], flags=_FLAGS)

    return vector.dtype(vector), generate


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", args[0].type.element, args[0], flags=("nnan", "nsz"))

    return vector.dtype(vector), generate


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """e^x for x ≤ 0. In float32 it is 0 below e^-60, which keeps slow subnormal numbers out of later sums."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x, kind = args[0], args[0].type
        if vector.dtype == types.float64:
            return _call(builder, "exp", kind, x)
        # e^x = 2^n · e^r, with |r| ≤ ln(2)/2 and e^r from its Taylor series. Adding 1.5·2^23 rounds to n.
        shifted = builder.fadd(
            builder.fmul(x, constant(kind, math.log2(math.e))), constant(kind, 1.5 * 2**23)
        )
        n = builder.fsub(shifted, constant(kind, 1.5 * 2**23))
        r = _call(builder, "fmuladd", kind, n, constant(kind, -math.log(2)), x)
        series = constant(kind, 1 / math.factorial(6))
        for power in reversed(range(6)):
            series = _call(builder, "fmuladd", kind, series, r, constant(kind, 1 / math.factorial(power)))
        bits = ir.VectorType(INT32, vector.count)
        exponent = builder.add(builder.bitcast(shifted, bits), constant(bits, 127))
        value = builder.fmul(series, builder.bitcast(builder.shl(exponent, constant(bits, 23)), kind))
        return builder.select(builder.fcmp_ordered("<", x, constant(kind, -60)), constant(kind, 0), value)

    return vector(vector), generate


@intrinsic
def where_real(_: Any, index: Any, vector: Any, fill: Any) -> Any:
    """`vector` where `index` is not negative, and the scalar `fill` in the padding."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        real = builder.icmp_signed(">=", args[0], constant(args[0].type, 0))
        return builder.select(real, args[1], splat(builder, args[2], vector.count))

    return vector(index, vector, vector.dtype), generate


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    """Give vectors `function`, with a vector or a scalar on the right."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        scalar = not isinstance(right, Vector)

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return emit(
                builder, instruction, args[0], splat(builder, args[1], left.count) if scalar else args[1]
            )

        return left(left, left.dtype if scalar else right), generate

    @overload(function, inline="always")
    def _(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202  # numba compares the signatures
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
