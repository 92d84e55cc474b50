"""The upright convolution on the CPU. Its terms are made for a tile of nodes, and multiplied at once.

So they never leave the cache, and the backward pass makes them again. The tokens, which are the nodes of all
the pictures in a row, are cut into shares. Each share has its own scratch space.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Flat
from torch import Tensor

from ...parallel import parallel_for, thread_count
from ..reference import NEAR_POLE
from .product import ROWS, multiply, panel_lanes, panels, round_up
from .simd import Lanes, flat, kernel, lanes, lanes_for, load, sign, store, zeros

_TILE = 16 * ROWS
_WIDEST = 16  # five sums of this length fit in the registers
_GRAIN = 1_000_000  # multiplications that are worth waking a thread for


class _Sizes(NamedTuple):
    shares: int
    tokens: int
    nodes: int
    channels: int
    outputs: int
    terms: int
    """The length of a row of terms in the scratch space."""
    columns: int
    """That of a row of outputs."""


def upright_convolution(
    x: Tensor,
    up: Tensor,
    weight: Tensor,
    axes: Tensor,
    neighbours: Tensor,
    jet: Tensor,
    _: Tensor,
    out: Tensor,
) -> None:
    n, vectors = _plan(x, weight, neighbours)
    scratch = (weight.new_zeros(n.shares, _TILE * width) for width in (n.terms, n.channels, 2, n.columns))
    arrays = x, up, axes, neighbours, jet, panels(weight.T, len(vectors[-1])), out
    parallel_for(_forward, n.shares, *n, *vectors, *map(flat, arrays), *(t.numpy() for t in scratch))


def upright_convolution_backward(
    x: Tensor,
    up: Tensor,
    weight: Tensor,
    axes: Tensor,
    neighbours: Tensor,
    jet: Tensor,
    _: Tensor,
    d_out: Tensor,
    wants_x: bool,
    d_x: Tensor,
    d_weight: Tensor,
) -> None:
    n, vectors = _plan(x, weight, neighbours)
    back = panels(weight[:, :-2], len(P := panel_lanes(5 * n.channels)))
    exact_d_x = d_x.zero_() if d_x.dtype == weight.dtype else weight.new_zeros(d_x.shape)
    widths = n.terms, n.channels, 2, n.columns, len(back) * len(P)
    scratch = [weight.new_zeros(n.shares, _TILE * width).numpy() for width in widths]
    shares = weight.new_zeros(n.shares, n.terms * n.columns)
    arrays = map(flat, (x, up, axes, neighbours, jet, back, d_out, exact_d_x))
    parallel_for(_backward, n.shares, *n, *vectors, P, wants_x, *arrays, shares.numpy(), *scratch)
    d_weight.copy_(shares.sum(dim=0).view(n.terms, -1)[: weight.shape[1], : n.outputs].T)
    d_x.copy_(exact_d_x)


def _plan(x: Tensor, weight: Tensor, neighbours: Tensor) -> tuple[_Sizes, tuple[Lanes, ...]]:
    """The sizes, and the lengths of a ring and of the vectors over channels, outputs and a panel."""
    (batch, nodes, channels), outputs = x.shape, len(weight)
    shares = max(1, min(thread_count(), batch * nodes * weight.numel() // _GRAIN))
    P = panel_lanes(outputs)
    rows = round_up(weight.shape[1], ROWS), round_up(outputs, len(P))
    vectors = lanes(neighbours.shape[1]), lanes_for(channels, _WIDEST), lanes_for(outputs, _WIDEST), P
    return _Sizes(shares, batch * nodes, nodes, channels, outputs, *rows), vectors


# fmt: off
@kernel
def _fill(
    first: int, count: int, nodes: int, channels: int, K: Lanes, W: Lanes, x: Flat, up: Flat, axes: Flat,
    neighbours: Flat, jet: Flat, terms: Flat, signs: Flat, uphill: Flat,
) -> None:
    """The terms of `count` tokens, with what the backward pass needs: the dropped signs, and u."""
    picture, node = divmod(first, nodes)
    for row in range(count):
        e, v = axes[9 * node :], up[3 * picture :]
        ux, uy = e[0] * v[0] + e[1] * v[1] + e[2] * v[2], e[3] * v[0] + e[4] * v[1] + e[5] * v[2]
        inverse = np.float32(1) / np.sqrt(ux * ux + uy * uy + jet.dtype.type(NEAR_POLE))
        ux, uy = ux * inverse, uy * inverse
        uphill[np.uintp(2 * row)], uphill[np.uintp(2 * row + 1)] = ux, uy
        to, origin = row * (len(terms) // _TILE), picture * nodes
        terms[np.uintp(to + 5 * channels)] = e[6] * v[0] + e[7] * v[1] + e[8] * v[2]
        terms[np.uintp(to + 5 * channels + 1)] = 1
        ring, w = neighbours[len(K) * node :], jet[5 * len(K) * node :]
        for part in range(0, channels, len(W)):
            laplacian = gx = gy = hx = hy = zeros(terms, W)
            for k in range(len(K)):
                value = load(x, (origin + max(ring[k], 0)) * channels + part, W)
                laplacian, gx = laplacian + value * w[5 * k], gx + value * w[5 * k + 1]
                gy, hx, hy = gy + value * w[5 * k + 2], hx + value * w[5 * k + 3], hy + value * w[5 * k + 4]
            across = gy * ux - gx * uy
            store(terms, to + part, load(x, (origin + node) * channels + part, W))
            store(terms, to + part + channels, laplacian)
            store(terms, to + part + 2 * channels, gx * ux + gy * uy)
            store(terms, to + part + 3 * channels, hx * (ux * ux - uy * uy) + hy * (ux * uy + ux * uy))
            store(terms, to + part + 4 * channels, across * sign(across))
            store(signs, row * channels + part, sign(across))
        picture, node = (picture, node + 1) if node + 1 < nodes else (picture + 1, 0)


@kernel
def _forward(
    start: int, stop: int, shares: int, tokens: int, nodes: int, channels: int, outputs: int, width: int,
    columns: int, K: Lanes, W: Lanes, V: Lanes, P: Lanes, x: Flat, up: Flat, axes: Flat, neighbours: Flat,
    jet: Flat, weight: Flat, out: Flat, all_terms: Flat, signs: Flat, uphill: Flat, results: Flat,
) -> None:
    for share in range(start, stop):
        terms, result, end = all_terms[share], results[share], (share + 1) * tokens // shares
        for first in range(share * tokens // shares, end, _TILE):
            count, depth = min(_TILE, end - first), 5 * channels + 2
            _fill(
                first, count, nodes, channels, K, W, x, up, axes, neighbours, jet, terms, signs[share],
                uphill[share],
            )
            multiply(count, depth, columns, P, terms, width, 1, weight, depth * len(P), len(P), result, False)
            for row in range(count):
                for part in range(0, outputs, len(V)):
                    store(out, (first + row) * outputs + part, load(result, row * columns + part, V))


@kernel
def _reaches(token: int, begin: int, end: int, nodes: int, K: Lanes, neighbours: Flat) -> bool:
    """Whether a token reads one of those from `begin` to `end`."""
    node, found = token % nodes, False
    for k in range(len(K)):
        found |= begin <= token - node + max(neighbours[np.uintp(node * len(K) + k)], 0) < end
    return found


@kernel
def _scatter(
    first: int, count: int, begin: int, end: int, nodes: int, channels: int, K: Lanes, W: Lanes,
    neighbours: Flat, jet: Flat, d_terms: Flat, signs: Flat, uphill: Flat, d_x: Flat,
) -> None:
    """Add the gradients of a tile's terms to those of the tokens from `begin` to `end` that they read."""
    picture, node = divmod(first, nodes)
    for row in range(count):
        ux, uy = uphill[np.uintp(2 * row)], uphill[np.uintp(2 * row + 1)]
        ring, w = neighbours[len(K) * node :], jet[5 * len(K) * node :]
        for part in range(0, channels, len(W)):
            at = row * (len(d_terms) // _TILE) + part
            laplacian, along = load(d_terms, at + channels, W), load(d_terms, at + 2 * channels, W)
            bend = load(d_terms, at + 3 * channels, W)
            across = load(d_terms, at + 4 * channels, W) * load(signs, row * channels + part, W)
            gx, gy = along * ux - across * uy, along * uy + across * ux
            hx, hy = bend * (ux * ux - uy * uy), bend * (ux * uy + ux * uy)
            if begin <= first + row < end:
                to = (first + row) * channels + part
                store(d_x, to, load(d_x, to, W) + load(d_terms, at, W))
            for k in range(len(K)):
                other = picture * nodes + max(ring[k], 0)
                if begin <= other < end:
                    total = laplacian * w[5 * k] + gx * w[5 * k + 1] + gy * w[5 * k + 2]
                    total = total + hx * w[5 * k + 3] + hy * w[5 * k + 4]
                    store(d_x, other * channels + part, load(d_x, other * channels + part, W) + total)
        picture, node = (picture, node + 1) if node + 1 < nodes else (picture + 1, 0)


@kernel
def _backward(
    start: int, stop: int, shares: int, tokens: int, nodes: int, channels: int, outputs: int, width: int,
    columns: int, K: Lanes, W: Lanes, V: Lanes, P: Lanes, Q: Lanes, wants_x: bool, x: Flat, up: Flat,
    axes: Flat, neighbours: Flat, jet: Flat, weight: Flat, d_out: Flat, d_x: Flat, d_weights: Flat,
    all_terms: Flat, all_signs: Flat, all_uphill: Flat, d_results: Flat, all_d_terms: Flat,
) -> None:
    """A share writes only its own tokens' gradients, so it also visits the others' tokens that read them."""
    for share in range(start, stop):
        terms, signs, uphill = all_terms[share], all_signs[share], all_uphill[share]
        d_result, d_terms = d_results[share], all_d_terms[share]
        begin, end = share * tokens // shares, (share + 1) * tokens // shares
        first, last = (begin - begin % nodes, end + -end % nodes) if wants_x else (begin, end)
        while first < last:
            is_own = begin <= first < end
            if not (is_own or _reaches(first, begin, end, nodes, K, neighbours)):
                first += 1
                continue
            count = min(_TILE, end - first) if is_own else min(ROWS, (begin if first < end else last) - first)
            _fill(first, count, nodes, channels, K, W, x, up, axes, neighbours, jet, terms, signs, uphill)
            for row in range(count):
                for part in range(0, outputs, len(V)):
                    store(d_result, row * columns + part, load(d_out, (first + row) * outputs + part, V))
            if is_own:
                d_weight = d_weights[share]
                multiply(width, count, columns, P, terms, 1, width, d_result, len(P), columns, d_weight, True)
            if wants_x:
                wide, panel = len(d_terms) // _TILE, outputs * len(Q)
                multiply(count, outputs, wide, Q, d_result, columns, 1, weight, panel, len(Q), d_terms, False)
                _scatter(
                    first, count, begin, end, nodes, channels, K, W, neighbours, jet, d_terms, signs, uphill,
                    d_x,
                )
            first += count
# fmt: on
