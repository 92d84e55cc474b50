"""Linear and LayerNorm on this package's operators, with the paper's initialisation."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import ops


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, std: float = 0.02) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.trunc_normal_(torch.empty(outputs, inputs), std=std))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(
        self, x: Float[Tensor, "*rows inputs"], *, gelu: bool = False, add: Tensor | None = None
    ) -> Float[Tensor, "*rows outputs"]:
        return ops.linear(x, self.weight, self.bias, gelu=gelu, add=add)

    def extra_repr(self) -> str:
        return f"{self.weight.shape[1]} -> {self.weight.shape[0]}"


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Float[Tensor, "*rows width"]) -> Float[Tensor, "*rows width"]:
        return ops.layer_norm(x, self.weight, self.bias)
