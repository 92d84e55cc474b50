"""The steered convolution's products on the CPU. A node's channels are split into vectors of length `W`."""

from typing import Any

from numba import njit
from numpy import ndarray as Flat
from torch import Tensor

from ...parallel import parallel_for
from ..reference import FLAT
from .simd import Lanes, flat, inverse_root, kernel, lanes_for, load, store

_GRAIN = 10_000  # channels that are worth waking a thread for


def steered_products(first: Tensor, second: Tensor, mirror: bool, out: Tensor) -> None:
    _over_rows(_products, mirror, first, second, out)


def steered_products_backward(
    first: Tensor, second: Tensor, mirror: bool, d_out: Tensor, d_first: Tensor, d_second: Tensor
) -> None:
    _over_rows(_products_gradients, mirror, first, second, d_out, d_first, d_second)


def _over_rows(function: Any, mirror: bool, first: Tensor, *tensors: Tensor) -> None:
    mixes = first.shape[-1] // 2
    arrays = map(flat, (first, *tensors))
    parallel_for(
        function,
        first.numel() // (4 * mixes),
        mixes,
        lanes_for(mixes, 8),
        mirror,
        *arrays,
        grain=_GRAIN // mixes + 1,
    )


# fmt: off
@njit(inline="always")
def _pair(mixes: Flat, at: int, count: int, W: Lanes) -> Any:
    """a, the unit b, and what b was multiplied by."""
    bx, by = load(mixes, at + count, W), load(mixes, at + 3 * count, W)
    inverse = inverse_root(bx * bx + by * by + FLAT)
    return load(mixes, at, W), load(mixes, at + 2 * count, W), bx * inverse, by * inverse, inverse


@njit(inline="always")
def _store_pair(
    d_mixes: Flat, at: int, count: int, d_ax: Any, d_ay: Any, d_bx: Any, d_by: Any, bx: Any, by: Any,
    inverse: Any,
) -> None:
    """`d_bx` and `d_by` are for the unit b."""
    radial = d_bx * bx + d_by * by
    store(d_mixes, at, d_ax)
    store(d_mixes, at + count, (d_bx - bx * radial) * inverse)
    store(d_mixes, at + 2 * count, d_ay)
    store(d_mixes, at + 3 * count, (d_by - by * radial) * inverse)


@kernel
def _products(
    start: int, stop: int, count: int, W: Lanes, mirror: bool, first: Flat, second: Flat, out: Flat,
) -> None:
    for row in range(start, stop):
        for part in range(0, count, len(W)):
            at, to = 4 * row * count + part, (2 if mirror else 5) * row * count + part
            ax, ay, bx, by, _ = _pair(first, at, count, W)
            cx, cy, dx, dy, _ = _pair(second, at, count, W)
            store(out, to, bx * ax + by * ay)
            store(out, to + count, dx * cx + dy * cy)
            if not mirror:
                store(out, to + 2 * count, bx * ay - by * ax)
                store(out, to + 3 * count, dx * cy - dy * cx)
                store(out, to + 4 * count, (bx * bx - by * by) * cy - bx * by * cx * 2)


@kernel
def _products_gradients(
    start: int, stop: int, count: int, W: Lanes, mirror: bool, first: Flat, second: Flat, d_out: Flat,
    d_first: Flat, d_second: Flat,
) -> None:
    """The first pair is (a, b) and the second (c, d). p to t are the gradients of the five terms."""
    for row in range(start, stop):
        for part in range(0, count, len(W)):
            at, to = 4 * row * count + part, (2 if mirror else 5) * row * count + part
            ax, ay, bx, by, first_inverse = _pair(first, at, count, W)
            cx, cy, dx, dy, second_inverse = _pair(second, at, count, W)
            p, q = load(d_out, to, W), load(d_out, to + count, W)
            d_ax, d_ay, d_bx, d_by = p * bx, p * by, p * ax, p * ay
            d_cx, d_cy, d_dx, d_dy = q * dx, q * dy, q * cx, q * cy
            if not mirror:
                r, s = load(d_out, to + 2 * count, W), load(d_out, to + 3 * count, W)
                t = load(d_out, to + 4 * count, W)
                d_ax, d_ay, d_dx, d_dy = d_ax - r * by, d_ay + r * bx, d_dx + s * cy, d_dy - s * cx
                d_bx = d_bx + r * ay + t * (bx * cy - by * cx) * 2
                d_by = d_by - r * ax - t * (by * cy + bx * cx) * 2
                d_cx, d_cy = d_cx - s * dy - t * bx * by * 2, d_cy + s * dx + t * (bx * bx - by * by)
            _store_pair(d_first, at, count, d_ax, d_ay, d_bx, d_by, bx, by, first_inverse)
            _store_pair(d_second, at, count, d_cx, d_cy, d_dx, d_dy, dx, dy, second_inverse)
# fmt: on
