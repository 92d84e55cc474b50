"""Linear layers over very many rows, with the GELU that follows them.

On the CPU they go to oneDNN, which ships inside PyTorch: it uses AVX-512 on AMD processors too, where the MKL
behind `torch.mm` does not, and it applies the GELU while a tile is still in registers. On CUDA in half
precision, one kernel gives both parameters' gradients: PyTorch's sum for the bias is slower than the product.
"""

from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from .. import hooks
from . import reference
from .backend import define, has_kernel

_CUDA_DTYPES = (torch.bfloat16, torch.float16)


def linear(
    x: Float[Tensor, "*rows inputs"],
    weight: Float[Tensor, "outputs inputs"],
    bias: Float[Tensor, " outputs"] | None = None,
    *,
    gelu: bool = False,
) -> Float[Tensor, "*rows outputs"]:
    """x·Wᵀ + b, then the exact GELU if `gelu`."""
    device = x.device.type
    if torch.compiler.is_compiling() or not has_kernel(x) or x.dtype == torch.float64 or not x.numel():
        return reference.linear(x, weight, bias, gelu)
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
    if dtype not in (hooks.onednn_dtypes() if x.is_cpu else _CUDA_DTYPES):
        return reference.linear(x, weight, bias, gelu)
    x = x.to(dtype).contiguous()

    if torch.is_grad_enabled() or not x.is_cpu:
        y = _Linear.apply(x, weight, bias)
        return F.gelu(y) if gelu else y
    return _product(x, *_like(x, weight, bias), gelu=gelu)


def _like(x: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor | None]:
    return weight.to(x.dtype), None if bias is None else bias.to(x.dtype)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    if not x.is_cpu:
        return reference.linear(x, weight, bias, gelu)
    return hooks.onednn_linear(x, weight.contiguous(), bias, gelu)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        weight, bias = _like(x, weight, bias)
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        wants_x, wants_weight, wants_bias = ctx.needs_input_grad
        rows, d_rows = x.view(-1, weight.shape[1]), d_out.reshape(-1, len(weight))
        d_x = _product(d_rows, weight.T).view(x.shape) if wants_x else None
        if not (wants_weight or wants_bias):
            return d_x, None, None
        if x.is_cpu:
            return d_x, d_rows.T @ rows, d_rows.sum(dim=0) if wants_bias else None
        d_weight, d_bias = _gradients(rows, d_rows).split([weight.numel(), len(weight)])
        return d_x, d_weight.view(weight.shape), d_bias if wants_bias else None


_gradients = define(
    "linear_gradients",
    "(Tensor x, Tensor d_out) -> Tensor",
    "linear",
    lambda x, d_out: x.new_empty(d_out.shape[1] * (x.shape[1] + 1), dtype=torch.float32),
)
