"""LayerNorm for very many, very short rows."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from . import reference
from .backend import accumulator, define, has_kernel

_WIDEST = {"cpu": 128, "cuda": 1024}  # PyTorch's own kernels are as fast on longer rows


def layer_norm(
    x: Float[Tensor, "*rows width"], weight: Float[Tensor, " width"], bias: Float[Tensor, " width"]
) -> Float[Tensor, "*rows width"]:
    """LayerNorm over the last axis. The result keeps the dtype of `x`, also under autocast."""
    width, exact = x.shape[-1], accumulator(x)
    if not has_kernel(x) or width > _WIDEST[x.device.type] or not weight.shape == bias.shape == (width,):
        return reference.layer_norm(x, weight, bias)
    return _forward(x.reshape(-1, width), weight.to(exact), bias.to(exact)).view(x.shape)


_forward = define(
    "layer_norm",
    "(Tensor x, Tensor weight, Tensor bias) -> Tensor",
    "norm",
    lambda x, *_: x.new_empty(x.shape),
)
_backward = define(
    "layer_norm_backward",
    "(Tensor x, Tensor weight, Tensor d_out) -> (Tensor, Tensor)",
    "norm",
    lambda x, weight, _: (x.new_empty(x.shape), weight.new_empty(2, len(weight))),
)


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])


def _gradients(ctx: Any, d_out: Tensor) -> tuple[Tensor, ...]:
    d_x, d_parameters = _backward(*ctx.saved_tensors, d_out)
    return d_x, *d_parameters.unbind()


torch.library.register_autograd(_forward, _gradients, setup_context=_save)
