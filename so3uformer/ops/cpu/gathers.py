"""Sums over a neighbourhood that read each neighbour's row in place, so that no gather is ever stored.

`rows` is a tuple of K row numbers; row r starts at `array[r * stride + offset]`.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types

from .simd import INT32, Vector, address, constant, emit, fold, intrinsic, read, resize, shuffle

_REGISTER = 16


def _each_row(context: Any, builder: Any, signature: Any, args: Any, count: int) -> Iterator[Any]:
    """The first `count` elements of each row. The arguments start with array, rows, stride, offset."""
    array, rows = signature.args[:2]
    start = address(context, builder, array, args[0], args[3])
    for k in range(rows.count):
        row = builder.mul(builder.extract_value(args[1], k), args[2])
        yield read(context, builder, array, builder.gep(start, [row]), count)


@intrinsic
def row_numbers(_: Any, index: Any, offset: Any, length: Any) -> Any:
    """`index[offset : offset + len(length)]` as a tuple, with row 0 standing in for the padding."""
    result = types.UniTuple(types.intp, length.count)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = address(context, builder, index, *args[:2])
        rows = [builder.load(builder.gep(start, [INT32(k)])) for k in range(length.count)]
        rows = [builder.select(builder.icmp_signed("<", row, INT32(0)), INT32(0), row) for row in rows]
        return context.make_tuple(builder, result, [builder.zext(row, args[1].type) for row in rows])

    return result(index, types.intp, length), generate


@intrinsic
def edge_numbers(_: Any, rows: Any, slots: Any) -> Any:
    """`rows * K + slots`: the flat positions of one entry in each of K rows."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pairs = [[builder.extract_value(arg, k) for arg in args] for k in range(rows.count)]
        edges = [builder.add(builder.mul(row, row.type(rows.count)), slot) for row, slot in pairs]
        return context.make_tuple(builder, rows, edges)

    return rows(rows, slots), generate


@intrinsic
def pick(_: Any, array: Any, rows: Any, stride: Any, offset: Any) -> Any:
    """The first element of each row."""
    result = Vector(array.dtype, rows.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picked = constant(context.get_value_type(result), 0)
        for k, row in enumerate(_each_row(context, builder, signature, args, 1)):
            picked = builder.insert_element(picked, builder.extract_element(row, INT32(0)), INT32(k))
        return picked

    return result(array, rows, types.intp, types.intp), generate


@intrinsic
def mix(_: Any, array: Any, rows: Any, stride: Any, offset: Any, weights: Any, length: Any) -> Any:
    """Σ_k weights[k] · row_k"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums: list[Any] = []
        for k, row in enumerate(_each_row(context, builder, signature, args, length.count)):
            term = emit(builder, "fmul", row, shuffle(builder, args[4], args[4], [k] * row.type.count))
            sums.append(term if k < 2 else emit(builder, "fadd", sums[-2], term))  # two chains hide latency
        return sums[0] if len(sums) == 1 else emit(builder, "fadd", sums[-1], sums[-2])

    return Vector(array.dtype, length.count)(array, rows, types.intp, types.intp, weights, length), generate


@intrinsic
def dots(_: Any, array: Any, rows: Any, stride: Any, offset: Any, vector: Any) -> Any:
    """⟨row_k, vector⟩ for each k."""
    result = Vector(vector.dtype, rows.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        each_row = _each_row(context, builder, signature, args, vector.count)
        other = resize(builder, args[4], vector.count, vector.width)
        sums = [fold(builder, "fadd", emit(builder, "fmul", row, other), _REGISTER) for row in each_row]
        # Adding neighbouring lanes of two registers at a time needs far fewer shuffles than K separate sums.
        width, zero = sums[0].type.count, constant(sums[0].type, 0)
        for _ in range(width.bit_length() - 1):
            pairs = zip(sums[::2], [*sums[1::2], zero], strict=False)
            sums = [
                builder.fadd(*(shuffle(builder, a, b, range(odd, 2 * width, 2)) for odd in (0, 1)))
                for a, b in pairs
            ]
        while len(sums) > 1:
            pairs = zip(sums[::2], [*sums[1::2], constant(sums[0].type, 0)], strict=False)
            sums = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
        return resize(builder, sums[0], min(result.width, sums[0].type.count), result.width)

    return result(array, rows, types.intp, types.intp, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring `array[offset]` into the cache."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        byte = builder.bitcast(address(context, builder, array, *args), ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [byte.type, INT32, INT32, INT32])
        read_data_and_keep = [INT32(0), INT32(3), INT32(1)]
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [byte.type], kind), [byte, *read_data_and_keep]
        )

    return types.void(array, types.intp), generate
