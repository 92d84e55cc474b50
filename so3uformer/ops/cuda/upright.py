"""The upright convolution on CUDA: one kernel makes all its terms, and cuBLAS multiplies them.

A thread block takes a few nodes, with all their channels. The backward pass makes the terms again.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..reference import NEAR_POLE
from .tiles import LAUNCH, read, tile

_ALIGNED = 8  # tensor cores want rows of a multiple of this length
_NEAR_POLE = tl.constexpr(NEAR_POLE)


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
    terms = _make_terms(x, up, axes, neighbours, jet)[0]
    torch.mm(terms, _padded(weight, terms).T, out=out.view(len(terms), -1))


def upright_convolution_backward(
    x: Tensor,
    up: Tensor,
    weight: Tensor,
    axes: Tensor,
    neighbours: Tensor,
    jet: Tensor,
    returning: Tensor,
    d_out: Tensor,
    wants_x: bool,
    d_x: Tensor,
    d_weight: Tensor,
) -> None:
    terms, signs, uphill = _make_terms(x, up, axes, neighbours, jet)
    d_rows = d_out.view(len(terms), -1)
    d_weight.copy_((d_rows.T @ terms)[:, : weight.shape[1]])
    if wants_x:
        d_terms = torch.mm(d_rows, _padded(weight, terms), out=terms)
        _over_nodes(_gradients, d_x, neighbours, returning, d_terms, signs, uphill)


def _make_terms(x: Tensor, up: Tensor, axes: Tensor, neighbours: Tensor, jet: Tensor) -> tuple[Tensor, ...]:
    """For each node: a row of terms, the signs that |Im(conj(u)·g¹)| has dropped, and u."""
    batch, nodes, channels = x.shape
    terms = x.new_empty(batch * nodes, triton.cdiv(5 * channels + 2, _ALIGNED) * _ALIGNED)
    signs, uphill = torch.empty_like(x), up.new_empty(batch, nodes, 2)
    _over_nodes(_terms, x, neighbours, jet, terms, signs, uphill, up, axes)
    return terms, signs, uphill


def _padded(weight: Tensor, terms: Tensor) -> Tensor:
    return torch.nn.functional.pad(weight.to(terms.dtype), (0, terms.shape[1] - weight.shape[1]))


def _over_nodes(
    kernel: Any, field: Tensor, neighbours: Tensor, jet: Tensor, terms: Tensor, *more: Tensor
) -> None:
    batch, nodes, channels = field.shape
    rows, columns = tile(field, channels)
    sizes = nodes, neighbours.shape[1], channels, terms.shape[1], rows, columns
    kernel[triton.cdiv(nodes, rows), batch](field, neighbours, jet, terms, *more, *sizes, **LAUNCH)


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.load(a) * tl.load(b) + tl.load(a + 1) * tl.load(b + 1) + tl.load(a + 2) * tl.load(b + 2)


# fmt: off
@triton.jit(do_not_specialize=["nodes"])
def _terms(
    x: tl.tensor, neighbours: tl.tensor, jet: tl.tensor, all_terms: tl.tensor, signs: tl.tensor,
    uphill: tl.tensor, up: tl.tensor, axes: tl.tensor, nodes: tl.tensor, K: tl.constexpr, C: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    first = tl.program_id(1).to(tl.int64) * nodes
    row, column = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    node, inside = tl.minimum(row, nodes - 1), (row < nodes) & (column < C)
    laplacian = tl.zeros((ROWS, COLUMNS), tl.float32)
    gx, gy, hx, hy = laplacian, laplacian, laplacian, laplacian
    for k in range(K):
        other, w = first + tl.maximum(tl.load(neighbours + node * K + k), 0), jet + (node * K + k) * 5
        value = read(x + other * C + column, inside)
        laplacian += value * tl.load(w)
        gx += value * tl.load(w + 1)
        gy += value * tl.load(w + 2)
        hx += value * tl.load(w + 3)
        hy += value * tl.load(w + 4)
    token = first + node
    up, axes = up + 3 * tl.program_id(1), axes + 9 * node
    ux, uy, height = _dot(up, axes), _dot(up, axes + 3), _dot(up, axes + 6)
    scale = tl.rsqrt(ux * ux + uy * uy + _NEAR_POLE)
    ux, uy = ux * scale, uy * scale
    tl.store(uphill + 2 * token, ux, row < nodes)
    tl.store(uphill + 2 * token + 1, uy, row < nodes)
    last = 5 * C + tl.arange(0, 16)[None, :]  # the height, then ones for the bias and the padding
    tail = tl.where(last == 5 * C, height, 1.0)
    tl.store(all_terms + token * WIDTH + last, tail, (row < nodes) & (last < WIDTH))
    to, across = all_terms + token * WIDTH + column, gy * ux - gx * uy
    tl.store(to, read(x + token * C + column, inside), inside)
    tl.store(to + C, laplacian, inside)
    tl.store(to + 2 * C, gx * ux + gy * uy, inside)
    tl.store(to + 3 * C, hx * (ux * ux - uy * uy) + hy * (2 * ux * uy), inside)
    tl.store(to + 4 * C, tl.abs(across), inside)
    tl.store(signs + token * C + column, tl.where(across > 0, 1.0, tl.where(across < 0, -1.0, 0.0)), inside)


@triton.jit(do_not_specialize=["nodes"])
def _gradients(
    d_x: tl.tensor, neighbours: tl.tensor, returning: tl.tensor, d_terms: tl.tensor, signs: tl.tensor,
    uphill: tl.tensor, nodes: tl.tensor, K: tl.constexpr, C: tl.constexpr, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    """Each node gathers from those that read it, which are its own neighbours."""
    first = tl.program_id(1).to(tl.int64) * nodes
    row, column = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    node, inside = tl.minimum(row, nodes - 1), (row < nodes) & (column < C)
    total = read(d_terms + (first + node) * WIDTH + column, inside)
    for k in range(K):
        other, w = first + tl.maximum(tl.load(neighbours + node * K + k), 0), returning + (node * K + k) * 5
        ux, uy = tl.load(uphill + 2 * other), tl.load(uphill + 2 * other + 1)
        at = d_terms + other * WIDTH + column
        wx, wy = tl.load(w + 1), tl.load(w + 2)
        bend = (ux * ux - uy * uy) * tl.load(w + 3) + 2 * ux * uy * tl.load(w + 4)
        total += read(at + C, inside) * tl.load(w) + read(at + 2 * C, inside) * (ux * wx + uy * wy)
        total += read(at + 3 * C, inside) * bend
        total += read(at + 4 * C, inside) * read(signs + other * C + column, inside) * (ux * wy - uy * wx)
    tl.store(d_x + (first + node) * C + column, total, inside)
# fmt: on
