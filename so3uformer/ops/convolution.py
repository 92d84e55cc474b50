"""The terms of the two convolutions, each in one pass. `reference` has their definitions."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from . import reference
from .attention import return_slots
from .backend import accumulator, define, has_kernel


def upright_terms(
    x: Float[Tensor, "batch nodes channels"],
    uphill: Float[Tensor, "batch nodes 2"],
    neighbours: Int[Tensor, "nodes K"],
    weights: Float[Tensor, "nodes K 5"],
    returning: Float[Tensor, "nodes K 5"],
) -> tuple[Float[Tensor, "batch nodes 4*channels"], Float[Tensor, "batch nodes channels"]]:
    """`reference.upright_terms`. `returning` is `returning_weights(neighbours, weights)`."""
    edges = (*neighbours.shape, 5)
    if (
        x.ndim != 3
        or uphill.shape != (*x.shape[:2], 2)
        or not (x.shape[1], *edges[1:]) == edges == weights.shape == returning.shape
    ):
        raise ValueError(
            f"these do not fit a field of shape {tuple(x.shape)}: uphill {tuple(uphill.shape)}, weights "
            f"{tuple(weights.shape)}"
        )
    if not has_kernel(x) or not x.numel():
        return reference.upright_terms(x, uphill, neighbours, weights)
    exact = accumulator(x)
    return _upright(x, uphill.to(exact), neighbours.int(), weights.to(exact), returning.to(exact))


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


_TABLES = "Tensor uphill, Tensor neighbours, Tensor weights, Tensor returning"
_upright = define(
    "upright_terms",
    f"(Tensor x, {_TABLES}) -> (Tensor, Tensor)",
    "convolution",
    lambda x, *_: (x.new_empty(*x.shape[:2], 4 * x.shape[2]), x.new_empty(x.shape)),
)
_upright_backward = define(
    "upright_terms_backward",
    "(Tensor d_terms, Tensor d_across, Tensor uphill, Tensor neighbours, Tensor returning) -> Tensor",
    "convolution",
    lambda _terms, d_across, *_: d_across.new_empty(d_across.shape),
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


def _save_upright(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    x, uphill, *tables = inputs
    ctx.save_for_backward(x if uphill.requires_grad else None, uphill, *tables)


def _upright_gradients(ctx: Any, d_terms: Tensor, d_across: Tensor) -> tuple[Tensor | None, ...]:
    x, uphill, neighbours, weights, returning = ctx.saved_tensors
    d_x = (
        _upright_backward(d_terms, d_across, uphill, neighbours, returning)
        if ctx.needs_input_grad[0]
        else None
    )
    if x is None:
        return d_x, None, None, None, None

    # Looking along the first axis gives gx, hx and gy, and looking along the diagonal gives hy.
    along_x, gy = _upright(
        x,
        torch.stack([torch.ones_like(uphill[..., 0]), 0 * uphill[..., 0]], dim=2),
        neighbours,
        weights,
        returning,
    )
    diagonal, _ = _upright(x, torch.full_like(uphill, 0.5**0.5), neighbours, weights, returning)
    (*_, gx, hx), (*_, hy), (*_, d_along, d_bend) = (
        t.to(uphill.dtype).chunk(4, dim=2) for t in (along_x, diagonal, d_terms)
    )
    ux, uy = uphill.split(1, dim=2)
    d_ux = d_along * gx + d_across * gy.to(ux) + 2 * d_bend * (ux * hx + uy * hy)
    d_uy = d_along * gy - d_across * gx + 2 * d_bend * (ux * hy - uy * hx)
    return d_x, torch.stack([d_ux.sum(dim=2), d_uy.sum(dim=2)], dim=2), None, None, None


def _save_products(ctx: Any, inputs: tuple[Tensor, Tensor, bool], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.mirror = inputs[2]


def _products_gradients(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
    return *_products_backward(*ctx.saved_tensors, ctx.mirror, d_out), None


torch.library.register_autograd(_upright, _upright_gradients, setup_context=_save_upright)
torch.library.register_autograd(_products, _products_gradients, setup_context=_save_products)
