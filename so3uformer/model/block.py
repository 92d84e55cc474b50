"""The transformer block."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import ops
from .bias import ChartBias, GaugeBias
from .config import ModelConfig
from .layers import LayerNorm, Linear
from .level import LATITUDE_FEATURES, Level
from .steering import Steering


class Attention(nn.Module):
    """Eqs. 2-6: cosine attention over a node's neighbourhood, at twice the block's width."""

    def __init__(self, config: ModelConfig, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = Linear(width, 6 * width)
        self.out = Linear(2 * width, width)
        self.log_scale = nn.Parameter(torch.full((heads,), math.log(10)))
        gauge = config.bias == "gauge"
        self.bias = GaugeBias(heads, config.fourier_order, config.bins) if gauge else ChartBias(heads)
        self.latitude = Linear(LATITUDE_FEATURES, 4 * width, bias=False) if config.latitude_encoding else None
        self._kept: tuple[Tensor, Tensor] | None = None

    def forward(
        self,
        normed: Float[Tensor, "batch nodes width"],
        level: Level,
        direction: Float[Tensor, "batch nodes 2 heads"] | None,
        x: Float[Tensor, "batch nodes width"],
    ) -> Float[Tensor, "batch nodes width"]:
        """`x` plus the attention's output."""
        offsets = None if direction is None else level.offsets
        y = ops.neighbourhood_attention(
            self.project(normed, level),
            self.scale(),
            self.edge_bias(level),
            level.neighbours,
            level.slots,
            direction,
            offsets,
        )
        return self.out(y.flatten(2), add=x)

    def project(
        self, x: Float[Tensor, "batch nodes width"], level: Level
    ) -> Float[Tensor, "batch nodes 3 heads d"]:
        """Queries, keys and values in one product. The latitude encoding reaches only the first two."""
        weight: Tensor = self.qkv.weight
        if self.latitude is not None:
            x = torch.cat([x, level.latitude.to(x.dtype).expand(len(x), -1, -1)], dim=2)
            weight = torch.cat(
                [weight, nn.functional.pad(self.latitude.weight, (0, 0, 0, len(weight) // 3))], dim=1
            )
        return ops.linear(x, weight, self.qkv.bias).unflatten(2, (3, self.heads, -1))

    def scale(self) -> Float[Tensor, " heads"]:
        """τ of Eq. 4."""
        return self.log_scale.clamp(max=math.log(100)).exp()

    def edge_bias(self, level: Level) -> Float[Tensor, "heads nodes K"]:
        """b_ij + log ω_j, kept between calls while the coefficients stay the same."""
        coefficients = self.bias()
        if torch.is_grad_enabled() or torch.compiler.is_compiling() or not coefficients.is_cpu:
            return level.edge_bias(coefficients)
        kept = self._kept
        if kept is None or kept[0].dtype != coefficients.dtype or not kept[0].equal(coefficients):
            kept = self._kept = coefficients.clone(), level.edge_bias(coefficients)
        return kept[1]


class Block(nn.Module):
    """x += attention(norm(x)); x += MLP(norm(x)), with the steered model's terms where they are on."""

    def __init__(self, config: ModelConfig, width: int, heads: int, sees_up: bool) -> None:
        super().__init__()
        self.norm1 = LayerNorm(width)
        self.attention = Attention(config, width, heads)
        self.norm2 = LayerNorm(width)
        self.expand = Linear(width, 4 * width)
        self.contract = Linear(4 * width, width)
        self.steering = Steering(width, heads) if config.steering else None
        # Heads start out looking in different directions, from downhill to uphill.
        self.uphill = nn.Parameter(torch.linspace(-1, 1, heads)) if sees_up else None

    def forward(
        self,
        x: Float[Tensor, "batch nodes width"],
        level: Level,
        uphill: Float[Tensor, "batch nodes 2"] | None,
    ) -> Float[Tensor, "batch nodes width"]:
        normed, direction = self.norm1(x), None
        if self.steering is not None:
            x, direction = self.steering(normed, level, x)
        if self.uphill is not None and uphill is not None:
            towards_up = uphill[..., None] * self.uphill
            direction = towards_up if direction is None else direction + towards_up
        x = self.attention(normed, level, direction, x)
        return self.contract(self.expand(self.norm2(x), gelu=True), add=x)
