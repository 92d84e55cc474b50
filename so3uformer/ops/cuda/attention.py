"""Neighbourhood attention on CUDA. A row is one head of one node; a program takes some rows of a sample.

Tables over edges are laid out as (K, rows) here, so that a tile reads and writes them in one piece.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .tiles import LAUNCH, tile


def attention(
    qkv: Tensor,
    scale: Tensor,
    bias: Tensor,
    neighbours: Tensor,
    slots: Tensor,
    direction: Tensor | None,
    offsets: Tensor | None,
    out: Tensor,
    softmax: Tensor,
) -> None:
    by_slot = bias.permute(2, 1, 0).contiguous()
    _launch(_attend, qkv, neighbours, scale, by_slot, direction, offsets, out, softmax)


def attention_backward(
    qkv: Tensor,
    scale: Tensor,
    bias: Tensor,
    neighbours: Tensor,
    slots: Tensor,
    direction: Tensor | None,
    offsets: Tensor | None,
    out: Tensor,
    softmax: Tensor,
    d_out: Tensor,
    d_qkv: Tensor,
    d_scale: Tensor,
    d_bias: Tensor,
    d_direction: Tensor,
) -> None:
    by_slot = bias.permute(2, 1, 0).contiguous()
    weights, d_logits = bias.new_empty(2, len(qkv), *by_slot.shape)
    query_factors, d_scales = scale.new_empty(2, *softmax.shape[:3])
    shared = (d_out, weights, d_logits, query_factors, d_qkv)
    inputs = (scale, by_slot, direction, offsets, out, softmax)
    _launch(_query_gradients, qkv, neighbours, *inputs, *shared, d_scales, d_direction)
    _launch(_key_gradients, qkv, neighbours, slots, *shared)
    torch.sum(d_scales.sum(dim=0).T.contiguous(), dim=1, out=d_scale)
    d_bias.copy_(d_logits.sum(dim=0).permute(2, 1, 0))


def _launch(kernel: triton.JITFunction, qkv: Tensor, neighbours: Tensor, *tensors: Tensor | None) -> None:
    batch, nodes, _, heads, d = qkv.shape
    rows, columns = tile(qkv, d)
    grid = (triton.cdiv(nodes * heads, rows), batch)
    kernel[grid](qkv, neighbours, *tensors, nodes, heads, d, neighbours.shape[1], rows, columns, **LAUNCH)


@triton.jit
def _tile(
    nodes: tl.tensor,
    H: tl.constexpr,
    D: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """This program's sample, rows and columns. The last row repeats past the end, so loads need no mask."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, COLUMNS)[None, :]
    return tl.program_id(1).to(tl.int64), tl.minimum(row, nodes * H - 1), row < nodes * H, column


@triton.jit
def _load(start: tl.tensor, column: tl.tensor, D: tl.constexpr) -> tl.tensor:
    if column.shape[1] == D:
        return tl.load(start + column).to(tl.float32)
    else:
        return tl.load(start + column, column < D, 0.0).to(tl.float32)


@triton.jit
def _dot(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return tl.sum(x * y, 1, keep_dims=True)


@triton.jit
def _inverse_norm(x: tl.tensor) -> tl.tensor:
    return tl.rsqrt(tl.maximum(_dot(x, x), 1e-24))


# fmt: off
@triton.jit(do_not_specialize=["nodes"])
def _attend(
    qkv: tl.tensor, neighbours: tl.tensor, scale: tl.tensor, bias: tl.tensor, direction: tl.tensor,
    offsets: tl.tensor, out: tl.tensor, softmax: tl.tensor, nodes: tl.tensor, H: tl.constexpr,
    D: tl.constexpr, K: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    sample, row, live, column = _tile(nodes, H, D, ROWS, COLUMNS)
    node, head, at = row // H, row % H, sample * nodes * H + row
    qkv += sample * nodes * (3 * H * D)
    q = _load(qkv + (node * 3 * H + head) * D, column, D)
    q *= _inverse_norm(q) * tl.load(scale + head)
    if direction is not None:
        along_x, along_y = tl.load(direction + 2 * at - head), tl.load(direction + 2 * at - head + H)

    top = tl.full((ROWS, 1), -1e30, tl.float32)
    total = tl.zeros((ROWS, 1), tl.float32)
    y = tl.zeros((ROWS, COLUMNS), tl.float32)
    for slot in range(K):
        j = tl.load(neighbours + node * K + slot)
        key = qkv + (tl.maximum(j, 0) * 3 * H + H + head) * D
        k, v = _load(key, column, D), _load(key + H * D, column, D)
        logit = _dot(q, k) * _inverse_norm(k) + tl.load(bias + slot * nodes * H + row)
        if direction is not None:
            logit += along_x * tl.load(offsets + node * K + slot)
            logit += along_y * tl.load(offsets + (nodes + node) * K + slot)
        logit = tl.where(j >= 0, logit, -1e30)
        new_top = tl.maximum(top, logit)
        fade, weight = tl.exp(top - new_top), tl.exp(logit - new_top)
        top, total, y = new_top, total * fade + weight, y * fade + weight * v

    tl.store(out + at * D + column, y * (1 / total), live & (column < D))
    tl.store(softmax + 2 * at, top, live)
    tl.store(softmax + 2 * at + 1, 1 / total, live)


@triton.jit(do_not_specialize=["nodes"])
def _query_gradients(
    qkv: tl.tensor, neighbours: tl.tensor, scale: tl.tensor, bias: tl.tensor, direction: tl.tensor,
    offsets: tl.tensor, out: tl.tensor, softmax: tl.tensor, d_out: tl.tensor, weights: tl.tensor,
    d_logits: tl.tensor, query_factors: tl.tensor, d_qkv: tl.tensor, d_scales: tl.tensor,
    d_direction: tl.tensor, nodes: tl.tensor, H: tl.constexpr, D: tl.constexpr, K: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    """Everything that belongs to a query, and each edge's weight and logit gradient for the second pass."""
    sample, row, live, column = _tile(nodes, H, D, ROWS, COLUMNS)
    node, head, at = row // H, row % H, sample * nodes * H + row
    qkv += sample * nodes * (3 * H * D)
    d_qkv += sample * nodes * (3 * H * D)
    weights += sample * nodes * (K * H)
    d_logits += sample * nodes * (K * H)
    q = _load(qkv + (node * 3 * H + head) * D, column, D)
    inverse, tau = _inverse_norm(q), tl.load(scale + head)
    q *= inverse
    d_y = _load(d_out + at * D, column, D)
    mean_d_weight = _dot(d_y, _load(out + at * D, column, D))
    top, share = tl.load(softmax + 2 * at), tl.load(softmax + 2 * at + 1)
    if direction is not None:
        along_x, along_y = tl.load(direction + 2 * at - head), tl.load(direction + 2 * at - head + H)

    d_along_x = tl.zeros((ROWS, 1), tl.float32)
    d_along_y = tl.zeros((ROWS, 1), tl.float32)
    d_unit = tl.zeros((ROWS, COLUMNS), tl.float32)
    for slot in range(K):
        j = tl.load(neighbours + node * K + slot)
        key = qkv + (tl.maximum(j, 0) * 3 * H + H + head) * D
        k, v = _load(key, column, D), _load(key + H * D, column, D)
        key_inverse, edge = _inverse_norm(k), slot * nodes * H + row
        logit = _dot(q, k) * key_inverse * tau + tl.load(bias + edge)
        if direction is not None:
            x, y = tl.load(offsets + node * K + slot), tl.load(offsets + (nodes + node) * K + slot)
            logit += along_x * x + along_y * y
        weight = tl.where(j >= 0, tl.exp(logit - top) * share, 0.0)
        d_logit = weight * (_dot(d_y, v) - mean_d_weight)
        tl.store(weights + edge, weight, live)
        tl.store(d_logits + edge, d_logit, live)
        d_unit += d_logit * key_inverse * k
        if direction is not None:
            d_along_x += d_logit * x
            d_along_y += d_logit * y

    radial = _dot(d_unit, q)
    d_q = (d_unit - q * radial) * (inverse * tau)
    tl.store(d_qkv + (node * 3 * H + head) * D + column, d_q, live & (column < D))
    tl.store(query_factors + at, inverse * tau, live)
    tl.store(d_scales + at, radial, live)
    tl.store(d_direction + 2 * at - head, d_along_x, live)
    tl.store(d_direction + 2 * at - head + H, d_along_y, live)


@triton.jit(do_not_specialize=["nodes"])
def _key_gradients(
    qkv: tl.tensor, neighbours: tl.tensor, slots: tl.tensor, d_out: tl.tensor, weights: tl.tensor,
    d_logits: tl.tensor, query_factors: tl.tensor, d_qkv: tl.tensor, nodes: tl.tensor, H: tl.constexpr,
    D: tl.constexpr, K: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    """Each key and value gathers from the queries that saw it, which are its own neighbours."""
    sample, row, live, column = _tile(nodes, H, D, ROWS, COLUMNS)
    node, head = row // H, row % H
    qkv += sample * nodes * (3 * H * D)
    d_qkv += sample * nodes * (3 * H * D)
    d_out += sample * nodes * (H * D)
    query_factors += sample * nodes * H
    weights += sample * nodes * (K * H)
    d_logits += sample * nodes * (K * H)

    d_unit = tl.zeros((ROWS, COLUMNS), tl.float32)
    d_v = tl.zeros((ROWS, COLUMNS), tl.float32)
    for slot in tl.range(K, loop_unroll_factor=2):
        i = tl.load(neighbours + node * K + slot)
        query = tl.maximum(i, 0) * H + head
        edge = tl.load(slots + node * K + slot) * nodes * H + query
        d_logit = tl.load(d_logits + edge, i >= 0, 0.0) * tl.load(query_factors + query)
        d_unit += d_logit * _load(qkv + (tl.maximum(i, 0) * 3 * H + head) * D, column, D)
        d_v += tl.load(weights + edge, i >= 0, 0.0) * _load(d_out + query * D, column, D)

    key = (node * 3 * H + H + head) * D
    k = _load(qkv + key, column, D)
    inverse = _inverse_norm(k)
    k *= inverse
    tl.store(d_qkv + key + column, (d_unit - k * _dot(d_unit, k)) * inverse, live & (column < D))
    tl.store(d_qkv + key + H * D + column, d_v, live & (column < D))
# fmt: on
