"""The convolutions' terms on the CPU. A node's channels are split into vectors of length `W`."""

from typing import Any

import numpy as np
from numba import njit
from numpy import ndarray as Flat
from torch import Tensor

from ...parallel import parallel_for
from ..reference import FLAT
from .simd import Lanes, flat, inverse_root, kernel, lanes, lanes_for, load, store

_WIDEST = 16  # five sums of this length fit in the registers
_GRAIN = 10_000  # channels that are worth waking a thread for


def upright_terms(
    x: Tensor,
    uphill: Tensor,
    neighbours: Tensor,
    weights: Tensor,
    _returning: Tensor,
    terms: Tensor,
    across: Tensor,
) -> None:
    _over_nodes(_upright, x, neighbours, uphill, weights, terms, across)


def upright_terms_backward(
    d_terms: Tensor, d_across: Tensor, uphill: Tensor, neighbours: Tensor, returning: Tensor, d_x: Tensor
) -> None:
    _over_nodes(_upright_gradients, d_across, neighbours, uphill, returning, d_terms, d_x)


def steered_products(first: Tensor, second: Tensor, mirror: bool, out: Tensor) -> None:
    _over_rows(_products, mirror, first, second, out)


def steered_products_backward(
    first: Tensor, second: Tensor, mirror: bool, d_out: Tensor, d_first: Tensor, d_second: Tensor
) -> None:
    _over_rows(_products_gradients, mirror, first, second, d_out, d_first, d_second)


def _over_nodes(function: Any, field: Tensor, neighbours: Tensor, *tensors: Tensor) -> None:
    batch, nodes, channels = field.shape
    sizes = nodes, channels, lanes_for(channels, _WIDEST), lanes(neighbours.shape[1])
    parallel_for(
        function,
        batch * nodes,
        *sizes,
        *map(flat, (field, neighbours, *tensors)),
        grain=_GRAIN // channels + 1,
    )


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
@kernel
def _upright(
    start: int, stop: int, nodes: int, channels: int, W: Lanes, K: Lanes,
    x: Flat, neighbours: Flat, uphill: Flat, weights: Flat, terms: Flat, across: Flat,
) -> None:
    for token in range(start, stop):
        node = token % nodes
        ux, uy = uphill[np.uintp(2 * token)], uphill[np.uintp(2 * token + 1)]
        for part in range(0, channels, len(W)):
            own = load(x, token * channels + part, W)
            laplacian = gx = gy = hx = hy = own * 0
            for k in range(len(K)):
                edge = np.uintp(node * len(K) + k)  # unsigned: no check for a negative index
                value = load(x, (token - node + max(neighbours[edge], 0)) * channels + part, W)
                w = weights[5 * node * len(K) + 5 * k :]
                laplacian, gx, gy = laplacian + value * w[0], gx + value * w[1], gy + value * w[2]
                hx, hy = hx + value * w[3], hy + value * w[4]
            at = 4 * token * channels + part
            store(terms, at, own)
            store(terms, at + channels, laplacian)
            store(terms, at + 2 * channels, gx * ux + gy * uy)
            store(terms, at + 3 * channels, hx * (ux * ux - uy * uy) + hy * (ux * uy + ux * uy))
            store(across, token * channels + part, gy * ux - gx * uy)


@kernel
def _upright_gradients(
    start: int, stop: int, nodes: int, channels: int, W: Lanes, K: Lanes,
    d_across: Flat, neighbours: Flat, uphill: Flat, returning: Flat, d_terms: Flat, d_x: Flat,
) -> None:
    """Each node gathers from those that read it, which are its own neighbours."""
    for token in range(start, stop):
        node = token % nodes
        for part in range(0, channels, len(W)):
            total = load(d_terms, 4 * token * channels + part, W)
            for k in range(len(K)):
                other = token - node + max(neighbours[np.uintp(node * len(K) + k)], 0)
                ux, uy = uphill[np.uintp(2 * other)], uphill[np.uintp(2 * other + 1)]
                w, at = returning[5 * node * len(K) + 5 * k :], 4 * other * channels + part
                bend = (ux * ux - uy * uy) * w[3] + (ux * uy + ux * uy) * w[4]
                level = load(d_terms, at + channels, W) * w[0] + load(d_terms, at + 3 * channels, W) * bend
                along = load(d_terms, at + 2 * channels, W) * (ux * w[1] + uy * w[2])
                sideways = load(d_across, other * channels + part, W) * (ux * w[2] - uy * w[1])
                total = total + (level + along + sideways)
            store(d_x, token * channels + part, total)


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
