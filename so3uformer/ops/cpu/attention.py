"""Neighbourhood attention on the CPU. A thread takes a range of (sample, node) pairs.

In the kernels `D` and `K` are the vector lengths of a head and of a neighbourhood, and `token` counts nodes
through the whole batch.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from numpy import ndarray as Flat
from torch import Tensor

from ...parallel import parallel_for
from .gathers import dots, edge_numbers, mix, pick, prefetch, row_numbers
from .simd import Lanes, exp, flat, kernel, lanes, largest, load, store, total, where_real

_GRAIN = 512  # (node, head) pairs that are worth waking a thread for
_TILE = 32  # such pairs in one pass of the forward kernel
_AHEAD = 8  # nodes between a prefetch and its use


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
    _run(_attend, qkv, neighbours, *_operands(qkv, scale, bias, neighbours, direction, offsets), out, softmax)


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
    operands = _operands(qkv, scale, bias, neighbours, direction, offsets)
    weights, d_logits = bias.new_empty(2, len(qkv), *bias.shape)
    d_scales = scale.new_empty(len(qkv), *bias.shape[:2])
    edges = (d_out, weights, d_logits, d_qkv)
    _run(_query_gradients, qkv, neighbours, *operands, softmax, *edges, d_scales, d_direction)
    _run(_key_gradients, qkv, neighbours, *operands[:2], slots, *edges)
    torch.sum(d_scales, dim=(0, 2), out=d_scale)
    torch.sum(d_logits, dim=0, out=d_bias)


def _operands(
    qkv: Tensor,
    scale: Tensor,
    bias: Tensor,
    neighbours: Tensor,
    direction: Tensor | None,
    offsets: Tensor | None,
) -> tuple[Tensor, ...]:
    inverse_norms = scale.new_empty(*qkv.shape[:2], 2, len(scale))
    _run(_inverse_norms, qkv, neighbours, inverse_norms)
    steering = (scale[:0], scale[:0]) if direction is None or offsets is None else (direction, offsets)
    return inverse_norms, scale, bias, *steering


def _run(function: Any, qkv: Tensor, neighbours: Tensor, *tensors: Tensor) -> None:
    batch, nodes, _, heads, d = qkv.shape
    sizes = (nodes, heads, lanes(d), lanes(neighbours.shape[1]))
    arrays = map(flat, (qkv, neighbours, *tensors))
    parallel_for(function, batch * nodes, *sizes, *arrays, grain=max(1, _GRAIN // heads))


@kernel
def _inverse_norms(
    start: int, stop: int, nodes: int, heads: int, D: Lanes, K: Lanes, qkv: Flat, neighbours: Flat, out: Flat
) -> None:
    """1/|q| and 1/|k|, with the floor of `torch.nn.functional.normalize`."""
    for token in range(start, stop):
        for head in range(2 * heads):
            x = load(qkv, (token * 3 * heads + head) * len(D), D)
            out[token * 2 * heads + head] = total(x * x)
    part = out[start * 2 * heads : stop * 2 * heads]
    for n in range(len(part)):
        part[n] = np.float32(1) / np.sqrt(max(part[n], np.float32(1e-24)))


def _attend(start: int, stop: int, nodes: int, heads: int, D: Lanes, K: Lanes, *arrays: Flat) -> None:
    scratch = np.empty(max(_TILE, heads) * len(K), arrays[-1].dtype)
    _attend_in_tiles(start, stop, nodes, heads, D, K, *arrays, scratch)


# fmt: off
@njit(inline="always")
def _edge_terms(
    token: int, node: int, head: int, nodes: int, heads: int, K: Lanes,
    bias: Flat, direction: Flat, offsets: Flat,
) -> Any:
    """What each logit has besides its content: bias_ij + ⟨d_i, z_ij⟩."""
    terms = load(bias, (head * nodes + node) * len(K), K)
    if len(direction):
        for axis in range(2):
            along = direction[(token * 2 + axis) * heads + head]
            terms = terms + load(offsets, (axis * nodes + node) * len(K), K) * along
    return terms


@kernel
def _attend_in_tiles(
    start: int, stop: int, nodes: int, heads: int, D: Lanes, K: Lanes, qkv: Flat, neighbours: Flat,
    inverse_norms: Flat, scale: Flat, bias: Flat, direction: Flat, offsets: Flat, out: Flat, softmax: Flat,
    scratch: Flat,
) -> None:
    """Logits, softmax and mixing are separate loops over a few rows, so that the CPU can overlap rows."""
    d, stride, tile = len(D), 3 * heads * len(D), max(1, _TILE // heads)
    for begin in range(start, stop, tile):
        end = min(begin + tile, stop)
        for token in range(begin, end):
            node = token % nodes
            first = token - node
            if node + _AHEAD < nodes:  # a node's last neighbour is the one least likely to be in the cache
                last = first + max(row_numbers(neighbours, (node + _AHEAD) * len(K), K))
                for channel in range(heads * d, stride, 64 // qkv.itemsize):
                    prefetch(qkv, last * stride + channel)
            index = load(neighbours, node * len(K), K)
            for head in range(heads):
                rows = row_numbers(neighbours, node * len(K), K)
                key_inverses = pick(inverse_norms, rows, 2 * heads, (first * 2 + 1) * heads + head)
                q = load(qkv, token * stride + head * d, D) * inverse_norms[token * 2 * heads + head]
                cosines = dots(qkv, rows, stride, first * stride + (heads + head) * d, q) * key_inverses
                terms = _edge_terms(token, node, head, nodes, heads, K, bias, direction, offsets)
                logits = where_real(index, cosines * scale[head] + terms, -1e30)
                store(scratch, ((token - begin) * heads + head) * len(K), logits)

        for row in range(begin * heads, end * heads):
            at = (row - begin * heads) * len(K)
            logits = load(scratch, at, K)
            top = largest(logits)
            weights = exp(logits - top)
            share = np.float32(1) / total(weights)
            store(scratch, at, weights * share)
            softmax[2 * row], softmax[2 * row + 1] = top, share

        for token in range(begin, end):
            node = token % nodes
            for head in range(heads):
                rows = row_numbers(neighbours, node * len(K), K)
                weights = load(scratch, ((token - begin) * heads + head) * len(K), K)
                values = (token - node) * stride + (2 * heads + head) * d
                store(out, (token * heads + head) * d, mix(qkv, rows, stride, values, weights, D))


@kernel
def _query_gradients(
    start: int, stop: int, nodes: int, heads: int, D: Lanes, K: Lanes, qkv: Flat, neighbours: Flat,
    inverse_norms: Flat, scale: Flat, bias: Flat, direction: Flat, offsets: Flat, softmax: Flat,
    d_out: Flat, weights: Flat, d_logits: Flat, d_qkv: Flat, d_scales: Flat, d_direction: Flat,
) -> None:
    """Everything that belongs to a query, and each edge's weight and logit gradient for the second pass."""
    d, stride = len(D), 3 * heads * len(D)
    for token in range(start, stop):
        node = token % nodes
        first = token - node
        rows, index = row_numbers(neighbours, node * len(K), K), load(neighbours, node * len(K), K)
        for head in range(heads):
            keys, row = first * stride + (heads + head) * d, token * heads + head
            inverse = inverse_norms[token * 2 * heads + head]
            key_inverses = pick(inverse_norms, rows, 2 * heads, (first * 2 + 1) * heads + head)
            q = load(qkv, token * stride + head * d, D) * inverse
            cosines = dots(qkv, rows, stride, keys, q) * key_inverses
            terms = _edge_terms(token, node, head, nodes, heads, K, bias, direction, offsets)
            logits = where_real(index, cosines * scale[head] + terms, -1e30)
            weight = exp(logits - softmax[2 * row]) * softmax[2 * row + 1]
            d_weight = dots(qkv, rows, stride, keys + heads * d, load(d_out, row * d, D))
            d_logit = weight * (d_weight - total(weight * d_weight))

            edge_row = first * heads + head * nodes + node
            store(weights, edge_row * len(K), weight)
            store(d_logits, edge_row * len(K), d_logit)
            d_scales[edge_row] = radial = total(d_logit * cosines)
            d_unit = mix(qkv, rows, stride, keys, d_logit * key_inverses, D)
            store(d_qkv, token * stride + head * d, (d_unit - q * radial) * (inverse * scale[head]))
            for axis in range(2):
                at = (token * 2 + axis) * heads + head
                d_direction[at] = 0
                if len(direction):
                    d_direction[at] = total(d_logit * load(offsets, (axis * nodes + node) * len(K), K))


@kernel
def _key_gradients(
    start: int, stop: int, nodes: int, heads: int, D: Lanes, K: Lanes, qkv: Flat, neighbours: Flat,
    inverse_norms: Flat, scale: Flat, slots: Flat, d_out: Flat, weights: Flat, d_logits: Flat, d_qkv: Flat,
) -> None:
    """Each key and value gathers from the queries that saw it, which are its own neighbours."""
    d, stride = len(D), 3 * heads * len(D)
    for token in range(start, stop):
        node = token % nodes
        first = token - node
        rows, index = row_numbers(neighbours, node * len(K), K), load(neighbours, node * len(K), K)
        edges = edge_numbers(rows, row_numbers(slots, node * len(K), K))
        for head in range(heads):
            key, first_edge = token * stride + (heads + head) * d, (first * heads + head * nodes) * len(K)
            weight = where_real(index, pick(weights, edges, 1, first_edge), 0)
            store(d_qkv, key + heads * d, mix(d_out, rows, heads * d, (first * heads + head) * d, weight, D))

            d_logit = where_real(index, pick(d_logits, edges, 1, first_edge), 0)
            query_inverses = pick(inverse_norms, rows, 2 * heads, first * 2 * heads + head)
            d_unit = mix(qkv, rows, stride, first * stride + head * d, d_logit * query_inverses, D)
            inverse = inverse_norms[(token * 2 + 1) * heads + head]
            k = load(qkv, key, D) * inverse
            store(d_qkv, key, (d_unit - k * total(d_unit * k)) * (inverse * scale[head]))
# fmt: on
