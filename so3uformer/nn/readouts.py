"""From a field to one answer for the whole sphere."""

import torch
from jaxtyping import Float
from torch import Tensor

from . import mesh
from .dense import LayerNorm, Linear
from .layer import Layer, along_the_curve

SOFTNESS = 0.05
"""ε of `Direction`: far above rounding, so that a symmetric picture gives no direction."""


class AreaMean(Layer):
    """The mean over the sphere, which no rotation changes: y = Σ_i ω_i·x_i / L, with ω of Eq. 1.

    >>> AreaMean(2)(torch.ones(3, 162, 8)).shape
    torch.Size([3, 8])
    """

    area: Float[Tensor, " nodes"]

    def __init__(self, rank: int) -> None:
        super().__init__(rank, mesh.surface(rank), step=None)

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch nodes channels"]) -> Float[Tensor, "batch channels"]:
        return (x * self.area[:, None]).mean(dim=1).to(x.dtype)


class Direction(Layer):
    """A vector that turns with the picture. Each node votes for its own position p_i:

        m = Σ_i ω_i·vote(norm(x_i))·p_i / L
        y = m / √(|m|² + ε²)

    So y is at most 1 long, and short where the picture has no clear direction.

    >>> Direction(2, width=8)(torch.rand(3, 162, 8)).shape
    torch.Size([3, 3])
    """

    area: Float[Tensor, " nodes"]
    points: Float[Tensor, "nodes 3"]

    def __init__(self, rank: int, width: int) -> None:
        super().__init__(rank, mesh.surface(rank), inputs=width, step=None)
        if width < 2:
            raise ValueError("a Direction needs 2 or more channels, since it normalises over them")
        self.norm = LayerNorm(width)
        self.vote = Linear(width, 1, bias=False)

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch nodes width"]) -> Float[Tensor, "batch 3"]:
        with torch.autocast(x.device.type, enabled=False):  # the votes nearly cancel
            votes = self.vote(self.norm(x.to(self.vote.weight.dtype)))
        m = (votes * self.area[:, None] * self.points).mean(dim=1)
        return m / (m.square().sum(dim=1, keepdim=True) + SOFTNESS**2).sqrt()
