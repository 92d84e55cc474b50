"""The operators of the two convolutions. `reference` has their definitions."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from . import reference
from .attention import return_slots
from .backend import accumulator, define, has_kernel


def upright_convolution(
    x: Float[Tensor, "batch nodes channels"],
    up: Float[Tensor, "batch 3"],
    weight: Float[Tensor, "outputs 5*channels+2"],
    axes: Float[Tensor, "nodes 3 3"],
    neighbours: Int[Tensor, "nodes K"],
    jet: Float[Tensor, "nodes K 5"],
    returning: Float[Tensor, "nodes K 5"],
) -> Float[Tensor, "batch nodes outputs"]:
    """`reference.upright_convolution`. `returning` is `returning_weights(neighbours, jet)`.

    The kernels give no gradient for `up`, so an `up` that needs one takes the plain path.
    """
    batch, nodes, channels = x.shape
    edges = nodes, neighbours.shape[1]
    shapes = up.shape, weight.shape[1:], axes.shape, neighbours.shape, jet.shape, returning.shape
    if shapes != ((batch, 3), (5 * channels + 2,), (nodes, 3, 3), edges, (*edges, 5), (*edges, 5)):
        raise ValueError(f"these do not fit a field of shape {tuple(x.shape)}: {[*map(tuple, shapes)]}")
    if torch.is_autocast_enabled(x.device.type) and x.dtype != torch.float64:
        x = x.to(torch.get_autocast_dtype(x.device.type))
    up, weight, axes, jet, returning = (t.to(accumulator(x)) for t in (up, weight, axes, jet, returning))
    if not has_kernel(x) or not x.numel() or (up.requires_grad and torch.is_grad_enabled()):
        return reference.upright_convolution(x, up, weight, axes, neighbours, jet)
    return _upright(x, up, weight, axes, neighbours.int(), jet, returning)


def returning_weights(
    neighbours: Int[np.ndarray, "nodes K"], weights: Float[np.ndarray, "nodes K n"]
) -> Float[np.ndarray, "nodes K n"]:
    """The weights with which each neighbour reads this node, so that the backward pass can gather too."""
    return weights[neighbours, return_slots(neighbours)] * (neighbours >= 0)[..., None]


def steered_products(
    first: Float[Tensor, "*rows 2 2*mixes"], second: Float[Tensor, "*rows 2 2*mixes"], mirror: bool
) -> Float[Tensor, "*rows _"]:
    """`reference.steered_products`."""
    if (
        first.shape != second.shape
        or first.dtype != second.dtype
        or first.shape[-2] != 2
        or first.shape[-1] % 2
    ):
        raise ValueError(
            f"expected two tensors of shape (..., 2, 2·mixes), not {tuple(first.shape)} and "
            f"{tuple(second.shape)}"
        )
    if not has_kernel(first) or not first.numel():
        return reference.steered_products(first, second, mirror)
    return _products(first, second, mirror)


_UPRIGHT = "Tensor x, Tensor up, Tensor weight, Tensor axes, Tensor neighbours, Tensor jet, Tensor returning"
_upright = define(
    "upright_convolution",
    f"({_UPRIGHT}) -> Tensor",
    "upright",
    lambda x, _, weight, *__: x.new_empty(*x.shape[:2], weight.shape[0]),
)
_upright_backward = define(
    "upright_convolution_backward",
    f"({_UPRIGHT}, Tensor d_out, bool wants_x) -> (Tensor, Tensor)",
    "upright",
    lambda x, _, weight, *more: (x.new_empty(x.shape if more[-1] else 0), weight.new_empty(weight.shape)),
)
_products = define(
    "steered_products",
    "(Tensor first, Tensor second, bool mirror) -> Tensor",
    "convolution",
    lambda first, _, mirror: first.new_empty(*first.shape[:-2], first.shape[-1] // 2 * (2 if mirror else 5)),
)
_products_backward = define(
    "steered_products_backward",
    "(Tensor first, Tensor second, bool mirror, Tensor d_out) -> (Tensor, Tensor)",
    "convolution",
    lambda first, *_: (first.new_empty(first.shape), first.new_empty(first.shape)),
)


def _save_upright(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _upright_gradients(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
    wants_x = ctx.needs_input_grad[0]
    d_x, d_weight = _upright_backward(*ctx.saved_tensors, d_out, wants_x)
    return d_x if wants_x else None, None, d_weight, None, None, None, None


def _save_products(ctx: Any, inputs: tuple[Tensor, Tensor, bool], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.mirror = inputs[2]


def _products_gradients(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
    return *_products_backward(*ctx.saved_tensors, ctx.mirror, d_out), None


torch.library.register_autograd(_upright, _upright_gradients, setup_context=_save_upright)
torch.library.register_autograd(_products, _products_gradients, setup_context=_save_products)
