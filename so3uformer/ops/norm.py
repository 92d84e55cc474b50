"""LayerNorm for very many, very short rows."""

from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from . import reference
from .backend import accumulator, define, has_kernel

_WIDEST = {"cpu": 128, "cuda": 1024}  # PyTorch's own kernels are as fast on longer rows


def layer_norm(
    x: Float[Tensor, "*rows width"],
    weight: Float[Tensor, " width"],
    bias: Float[Tensor, " width"],
    *,
    gelu: bool = False,
) -> Float[Tensor, "*rows width"]:
    """LayerNorm over the last axis, then GELU if `gelu`. It keeps the dtype of `x`, also under autocast."""
    width, exact = x.shape[-1], accumulator(x)
    fits = has_kernel(x) and weight.shape == bias.shape == (width,)
    if gelu and fits and exact == torch.float32 and (x.is_cpu or width <= _WIDEST["cuda"]):
        return _with_gelu(x.reshape(-1, width), weight.to(exact), bias.to(exact)).view(x.shape)
    if fits and width <= _WIDEST[x.device.type]:
        y = _forward(x.reshape(-1, width), weight.to(exact), bias.to(exact)).view(x.shape)
    else:
        y = reference.layer_norm(x, weight, bias)
    return F.gelu(y) if gelu else y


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
_with_gelu = define(
    "norm_gelu",
    "(Tensor x, Tensor weight, Tensor bias) -> Tensor",
    "norm_gelu",
    lambda x, *_: x.new_empty(x.shape),
)
_with_gelu_backward = define(
    "norm_gelu_backward",
    "(Tensor x, Tensor weight, Tensor bias, Tensor d_out) -> (Tensor, Tensor)",
    "norm_gelu",
    lambda x, weight, *_: (x.new_empty(x.shape), weight.new_empty(2, len(weight))),
)


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _gradients(ctx: Any, d_out: Tensor) -> tuple[Tensor, ...]:
    d_x, d_parameters = _backward(*ctx.saved_tensors[:2], d_out)
    return d_x, *d_parameters.unbind()


def _gelu_gradients(ctx: Any, d_out: Tensor) -> tuple[Tensor, ...]:
    d_x, d_parameters = _with_gelu_backward(*ctx.saved_tensors, d_out)
    return d_x, *d_parameters.unbind()


torch.library.register_autograd(_forward, _gradients, setup_context=_save)
torch.library.register_autograd(_with_gelu, _gelu_gradients, setup_context=_save)
