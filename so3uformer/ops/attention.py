"""Cosine attention over fixed, symmetric neighbourhoods."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from . import reference
from .backend import accumulator, define, has_kernel


def neighbourhood_attention(
    qkv: Float[Tensor, "batch nodes 3 heads d"],
    scale: Float[Tensor, " heads"],
    bias: Float[Tensor, "heads nodes K"],
    neighbours: Int[Tensor, "nodes K"],
    slots: Int[Tensor, "nodes K"],
    direction: Float[Tensor, "batch nodes 2 heads"] | None = None,
    offsets: Float[Tensor, "2 nodes K"] | None = None,
) -> Float[Tensor, "batch nodes heads d"]:
    """Eqs. 2, 3, 5 and 6 in one pass; `reference.neighbourhood_attention` is the definition.

    Args:
        qkv: Queries, keys and values, before normalisation.
        scale: τ of Eq. 4.
        bias: What every sample adds to the logit of an edge: b_ij + log ω_j.
        neighbours: N(i), with a real node in the first column and -1 as padding.
        slots: `return_slots(neighbours)`.
        direction: Where each head looks, in the frame of `offsets`.
        offsets: Each neighbour's position in the tangent plane. A constant: it gets no gradient.
    """
    _check_shapes(qkv, scale, bias, neighbours, slots, direction, offsets)
    exact = accumulator(qkv)
    scale, bias = scale.to(exact), bias.to(exact)
    if direction is not None and offsets is not None:
        direction, offsets = direction.to(exact), offsets.to(exact)
    if not has_kernel(qkv):
        return reference.neighbourhood_attention(qkv, scale, bias, neighbours, direction, offsets)
    return _forward(qkv, scale, bias, neighbours.int(), slots.int(), direction, offsets)[0]


def return_slots(neighbours: Int[np.ndarray, "nodes K"]) -> Int[np.ndarray, "nodes K"]:
    """For each edge from i to j, the column that holds i in row j, and 0 for padding.

    With these the backward pass gathers what each key receives, instead of scattering what each query sends.
    """
    nodes = np.arange(len(neighbours), dtype=neighbours.dtype)[:, None]
    slots = np.stack([(neighbours.take(j, axis=0) == nodes).argmax(axis=1) for j in neighbours.T], axis=1)
    if ((neighbours[neighbours, slots] != nodes) & (neighbours >= 0)).any():
        raise ValueError("Neighbourhoods must be symmetric: i is a neighbour of each of its neighbours.")
    return np.where(neighbours >= 0, slots, 0).astype(np.int32)


def _check_shapes(
    qkv: Tensor,
    scale: Tensor,
    bias: Tensor,
    neighbours: Tensor,
    slots: Tensor,
    direction: Tensor | None,
    offsets: Tensor | None,
) -> None:
    """The kernels do not check bounds, so a wrong shape must stop here."""
    if qkv.ndim != 5 or qkv.shape[2] != 3:
        raise ValueError(f"qkv must have shape (batch, nodes, 3, heads, d), not {tuple(qkv.shape)}.")
    if (direction is None) != (offsets is None):
        raise ValueError("Give both direction and offsets, or neither.")
    batch, nodes, _, heads, _ = qkv.shape
    edges = (nodes, neighbours.shape[-1])
    for name, tensor, shape in (
        ("scale", scale, (heads,)),
        ("bias", bias, (heads, *edges)),
        ("neighbours", neighbours, edges),
        ("slots", slots, edges),
        ("direction", direction, (batch, nodes, 2, heads)),
        ("offsets", offsets, (2, *edges)),
    ):
        if tensor is not None and tensor.shape != shape:
            raise ValueError(f"{name} must have shape {shape}, not {tuple(tensor.shape)}.")


def _empty_outputs(qkv: Tensor, scale: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    """The output, and each softmax's largest logit and reciprocal sum for the backward pass."""
    batch, nodes, _three, heads, d = qkv.shape
    return qkv.new_empty(batch, nodes, heads, d), scale.new_empty(batch, nodes, heads, 2)


def _empty_gradients(qkv: Tensor, scale: Tensor, bias: Tensor, *_: Any) -> tuple[Tensor, ...]:
    batch, nodes, _three, heads, _d = qkv.shape
    return *(x.new_empty(x.shape) for x in (qkv, scale, bias)), scale.new_empty(batch, nodes, 2, heads)


_INPUTS = (
    "Tensor qkv, Tensor scale, Tensor bias, Tensor neighbours, Tensor slots, "
    "Tensor? direction, Tensor? offsets"
)
_forward = define("attention", f"({_INPUTS}) -> (Tensor, Tensor)", "attention", _empty_outputs)
_backward = define(
    "attention_backward",
    f"({_INPUTS}, Tensor out, Tensor softmax, Tensor d_out) -> (Tensor, Tensor, Tensor, Tensor)",
    "attention",
    _empty_gradients,
)


def _save(ctx: Any, inputs: tuple[Tensor | None, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs, *output)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.steered = inputs[-1] is not None


def _gradients(ctx: Any, d_out: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if d_out is None:
        return (None,) * 7
    d_qkv, d_scale, d_bias, d_direction = _backward(*ctx.saved_tensors, d_out)
    return d_qkv, d_scale, d_bias, None, None, d_direction if ctx.steered else None, None


torch.library.register_autograd(_forward, _gradients, setup_context=_save)
