"""Linear layers, with the GELU or residual sum that follows them.

On the CPU they go to oneDNN, which ships inside PyTorch: it uses AVX-512 on AMD processors too, where the MKL
behind `torch.mm` does not, and it applies what follows while a tile is still in registers.
"""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from . import reference
from .backend import has_kernel

_ONEDNN_DTYPES: tuple[torch.dtype, ...] = ()
if torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX"):
    _ONEDNN_DTYPES = (torch.float32, *[torch.bfloat16] * torch.ops.mkldnn._is_mkldnn_bf16_supported())


def linear(
    x: Float[Tensor, "*rows inputs"],
    weight: Float[Tensor, "outputs inputs"],
    bias: Float[Tensor, " outputs"] | None = None,
    *,
    gelu: bool = False,
    add: Float[Tensor, "*rows outputs"] | None = None,
) -> Float[Tensor, "*rows outputs"]:
    """x·Wᵀ + b, then the exact GELU if `gelu`, then plus `add`."""
    if not (x.is_cpu and x.dtype in _ONEDNN_DTYPES and has_kernel(x)) or torch.compiler.is_compiling():
        return reference.linear(x, weight, bias, gelu, add)
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
    if dtype not in _ONEDNN_DTYPES or not x.numel():
        return reference.linear(x, weight, bias, gelu, add)
    x, weight, bias = x.to(dtype).contiguous(), weight.to(dtype), None if bias is None else bias.to(dtype)

    if torch.is_grad_enabled():
        y = _Linear.apply(x, weight, bias)
        y = torch.nn.functional.gelu(y) if gelu else y
    elif add is not None and not gelu and add.dtype == dtype:
        return torch.ops.mkldnn._linear_pointwise.binary(x, add, weight, bias, "add")
    else:
        y = _onednn(x, weight, bias, gelu)
    return y if add is None else add + y


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "gelu" if gelu else "none", [], "none")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _onednn(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        rows = d_out.reshape(-1, len(weight))
        return (
            _onednn(rows, weight.T.contiguous()).view(x.shape) if ctx.needs_input_grad[0] else None,
            rows.T @ x.view(len(rows), -1) if ctx.needs_input_grad[1] else None,
            rows.sum(dim=0) if ctx.needs_input_grad[2] else None,
        )
