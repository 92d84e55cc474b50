"""Direction and up, taken from the picture instead of from the coordinates."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import ops
from .layers import LayerNorm, Linear
from .level import Level

SCALARS = 8
PRODUCTS = 16
UP_FREQUENCIES = 8
UP_SOFTNESS = 0.05
"""ε in û = m/√(|m|² + ε²): far above rounding, so that a symmetric picture gives no direction."""


class Steering(nn.Module):
    """Turns the angular moments g¹ and g² of a few learned scalars into terms that need no frame.

    Turning a node's frame by γ multiplies g^m by e^(-imγ), and so it does any real, bias-free mix of them.
    That cancels in Re(conj(A·g^m)·(B·g^m)), and in a head's logit Re(conj(d)·z_ij) with d a mix of g¹.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        # The products are quadratic, so with the usual small weights they would hardly start to learn.
        self.scalars = Linear(width, SCALARS, bias=False, std=width**-0.5)
        self.factors = nn.Parameter(torch.randn(2, 2, PRODUCTS, SCALARS) * SCALARS**-0.5)
        self.direction = nn.Parameter(torch.randn(heads, SCALARS) * SCALARS**-0.5)
        self.out = Linear(2 * PRODUCTS, width, bias=False)

    def forward(
        self, normed: Float[Tensor, "batch nodes width"], level: Level, x: Float[Tensor, "batch nodes width"]
    ) -> tuple[Float[Tensor, "batch nodes width"], Float[Tensor, "batch nodes 2 heads"]]:
        """`x` plus the invariant products, and each head's direction."""
        g = level.moments(self.scalars(normed)).view(
            *x.shape[:2], 2, 2 * SCALARS
        )  # (real, imaginary) × (g¹, g²)
        left, right = (ops.linear(g, torch.block_diag(*factor)) for factor in self.factors)
        # Repeating the weights adds each product's real·real and imaginary·imaginary halves.
        x = ops.linear((left * right).flatten(2), self.out.weight.repeat(1, 2), add=x)
        return x, ops.linear(g, nn.functional.pad(self.direction, (0, SCALARS)))


class UpVote(nn.Module):
    """Each node votes for its own direction being up. The area-weighted mean turns with the picture."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = LayerNorm(width)
        self.vote = Linear(width, 1, bias=False)

    def forward(self, x: Float[Tensor, "batch nodes width"], level: Level) -> Float[Tensor, "batch 3"]:
        with torch.autocast(x.device.type, enabled=False):
            votes = self.vote(self.norm(x.to(self.vote.weight.dtype)))
        mean = (votes * level.area[:, None] * level.points).mean(dim=1)
        return mean / (mean.square().sum(dim=1, keepdim=True) + UP_SOFTNESS**2).sqrt()


class LocalUp(NamedTuple):
    """The inferred up as each node sees it."""

    code: Float[Tensor, "batch nodes 16"]
    """Sines and cosines of û·p_i: a latitude encoding about the picture's own axis."""
    uphill: Float[Tensor, "batch nodes 2"]
    """û in the node's tangent frame."""


def local_up(up: Float[Tensor, "batch 3"], level: Level) -> LocalUp:
    with torch.autocast(up.device.type, enabled=False):
        height = up @ level.points.T
        uphill = (up @ level.frames.view(-1, 3).T).view(*height.shape, 2)
    frequencies = torch.arange(1, UP_FREQUENCIES + 1, device=up.device, dtype=up.dtype) * (math.pi / 2)
    phases = height[..., None] * frequencies
    return LocalUp(torch.cat([phases.sin(), phases.cos()], dim=-1), uphill)
