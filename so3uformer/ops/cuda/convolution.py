"""The steered convolution's products on CUDA: a thread block takes a few nodes, with all their channels."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from ..reference import FLAT
from .tiles import LAUNCH, read, tile

_FLAT = tl.constexpr(FLAT)


def steered_products(first: Tensor, second: Tensor, mirror: bool, out: Tensor) -> None:
    _over_rows(_products, mirror, first, second, out)


def steered_products_backward(
    first: Tensor, second: Tensor, mirror: bool, d_out: Tensor, d_first: Tensor, d_second: Tensor
) -> None:
    _over_rows(_products_gradients, mirror, first, second, d_out, d_first, d_second)


def _over_rows(kernel: Any, mirror: bool, first: Tensor, *tensors: Tensor) -> None:
    mixes = first.shape[-1] // 2
    count, (rows, columns) = first.numel() // (4 * mixes), tile(first, mixes)
    kernel[(triton.cdiv(count, rows),)](first, *tensors, count, mirror, mixes, rows, columns, **LAUNCH)


# fmt: off
@triton.jit
def _pair(at: tl.tensor, inside: tl.tensor, C: tl.constexpr) -> tuple[tl.tensor, ...]:
    """a, the unit b, and what b was multiplied by."""
    bx, by = read(at + C, inside), read(at + 3 * C, inside)
    inverse = tl.rsqrt(bx * bx + by * by + _FLAT)
    return read(at, inside), read(at + 2 * C, inside), bx * inverse, by * inverse, inverse


@triton.jit
def _store_pair(
    at: tl.tensor, inside: tl.tensor, d_ax: tl.tensor, d_ay: tl.tensor, d_bx: tl.tensor, d_by: tl.tensor,
    bx: tl.tensor, by: tl.tensor, inverse: tl.tensor, C: tl.constexpr,
) -> None:
    radial = d_bx * bx + d_by * by
    tl.store(at, d_ax, inside)
    tl.store(at + C, (d_bx - bx * radial) * inverse, inside)
    tl.store(at + 2 * C, d_ay, inside)
    tl.store(at + 3 * C, (d_by - by * radial) * inverse, inside)


@triton.jit(do_not_specialize=["count"])
def _products(
    first: tl.tensor, second: tl.tensor, out: tl.tensor, count: tl.tensor, MIRROR: tl.constexpr,
    C: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, COLUMNS)[None, :]
    at, inside = 4 * row * C + column, (row < count) & (column < C)
    to = out + (2 if MIRROR else 5) * row * C + column
    ax, ay, bx, by, _ = _pair(first + at, inside, C)
    cx, cy, dx, dy, _ = _pair(second + at, inside, C)
    tl.store(to, bx * ax + by * ay, inside)
    tl.store(to + C, dx * cx + dy * cy, inside)
    if not MIRROR:
        tl.store(to + 2 * C, bx * ay - by * ax, inside)
        tl.store(to + 3 * C, dx * cy - dy * cx, inside)
        tl.store(to + 4 * C, (bx * bx - by * by) * cy - 2 * bx * by * cx, inside)


@triton.jit(do_not_specialize=["count"])
def _products_gradients(
    first: tl.tensor, second: tl.tensor, d_out: tl.tensor, d_first: tl.tensor, d_second: tl.tensor,
    count: tl.tensor, MIRROR: tl.constexpr, C: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, COLUMNS)[None, :]
    at, inside = 4 * row * C + column, (row < count) & (column < C)
    to = d_out + (2 if MIRROR else 5) * row * C + column
    ax, ay, bx, by, first_inverse = _pair(first + at, inside, C)
    cx, cy, dx, dy, second_inverse = _pair(second + at, inside, C)
    p, q = read(to, inside), read(to + C, inside)
    d_ax, d_ay, d_bx, d_by = p * bx, p * by, p * ax, p * ay
    d_cx, d_cy, d_dx, d_dy = q * dx, q * dy, q * cx, q * cy
    if not MIRROR:
        r, s, t = read(to + 2 * C, inside), read(to + 3 * C, inside), read(to + 4 * C, inside)
        d_ax, d_ay, d_dx, d_dy = d_ax - r * by, d_ay + r * bx, d_dx + s * cy, d_dy - s * cx
        d_bx, d_by = d_bx + r * ay + 2 * t * (bx * cy - by * cx), d_by - r * ax - 2 * t * (by * cy + bx * cx)
        d_cx, d_cy = d_cx - s * dy - 2 * t * bx * by, d_cy + s * dx + t * (bx * bx - by * by)
    _store_pair(d_first + at, inside, d_ax, d_ay, d_bx, d_by, bx, by, first_inverse, C)
    _store_pair(d_second + at, inside, d_cx, d_cy, d_dx, d_dy, dx, dy, second_inverse, C)
# fmt: on
