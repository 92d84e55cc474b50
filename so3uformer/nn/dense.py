"""Layers that need no mesh, on this package's operators."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from .. import ops


class Linear(nn.Module):
    """y = x·Wᵀ + b, faster than torch's on very many short rows, and with the paper's initialisation.

    >>> Linear(3, 8)(torch.rand(2, 42, 3), gelu=True).shape
    torch.Size([2, 42, 8])
    """

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, std: float = 0.02) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.trunc_normal_(torch.empty(outputs, inputs), std=std))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(
        self, x: Float[Tensor, "*rows inputs"], *, gelu: bool = False
    ) -> Float[Tensor, "*rows outputs"]:
        return ops.linear(x, self.weight, self.bias, gelu=gelu)

    def extra_repr(self) -> str:
        return f"{self.weight.shape[1]} -> {self.weight.shape[0]}"


class LayerNorm(nn.LayerNorm):
    """y = γ·(x − mean)/√(variance + ε) + β, over the channels of each node.

    >>> LayerNorm(8)(torch.rand(2, 42, 8)).shape
    torch.Size([2, 42, 8])
    """

    def __init__(self, width: int) -> None:
        super().__init__(width)

    def forward(self, x: Float[Tensor, "*rows width"], *, gelu: bool = False) -> Float[Tensor, "*rows width"]:
        return ops.layer_norm(x, self.weight, self.bias, gelu=gelu)


class SphereNorm(nn.GroupNorm):
    """y = γ·(x − mean)/√(variance + ε) + β, over all the nodes of a picture and a quarter of the channels.

    >>> bool(SphereNorm(8)(5 + torch.rand(2, 42, 8)).mean().abs() < 1e-4)
    True
    """

    def __init__(self, width: int) -> None:
        super().__init__(math.gcd(width, 4), width)

    def forward(
        self, x: Float[Tensor, "batch nodes width"], *, gelu: bool = False
    ) -> Float[Tensor, "batch nodes width"]:
        picture = x.unflatten(1, (-1, 2)).permute(0, 3, 1, 2)  # torch keeps the channels of this one last
        with torch.autocast(x.device.type, enabled=False):
            y = F.group_norm(
                picture, self.num_groups, self.weight.to(x.dtype), self.bias.to(x.dtype), self.eps
            )
        y = y.permute(0, 2, 3, 1).flatten(1, 2)
        return F.gelu(y) if gelu else y
