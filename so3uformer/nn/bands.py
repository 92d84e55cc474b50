"""The coarse shape of a whole field, told to every node."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from .. import geometry, limits, ops
from . import mesh
from .layer import Layer, along_the_curve

_SOFT = 1e-6  # the mean square below which a band is taken for rounding


class Bands(Layer):
    """Each channel's part of each harmonic degree l from 1 to `degree`, scaled to a mean square of 1.

        y_l(p) ∝ Σ_j ω_j·P_l(p·p_j)·x_j

    Degree 1 tells a node where the field's centre of mass is, and degree 2 how the field is stretched, which
    a stack of convolutions would need many layers to find. It has no weights.

    >>> Bands(2, degree=3)(torch.rand(1, 162, 2)).shape
    torch.Size([1, 162, 6])
    """

    area: Float[Tensor, " nodes"]
    harmonics: Float[Tensor, "nodes harmonics"]
    members: Float[Tensor, "harmonics degree"]

    def __init__(self, rank: int, degree: int) -> None:
        self.degree = limits.whole_number("the degree", degree, 1, 2 ** (min(rank, 3) + 1))
        super().__init__(rank, mesh.surface(rank), _tables(rank, self.degree))

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch nodes C"]) -> Float[Tensor, "batch nodes C*degree"]:
        with torch.autocast(x.device.type, enabled=False):
            sums = (x.to(self.area.dtype).mT * self.area) @ self.harmonics / self.nodes
            parts = sums[:, :, None] * self.members.T
            parts = parts * (parts.square().sum(dim=3, keepdim=True) + _SOFT).rsqrt()
            return (parts.flatten(1, 2) @ self.harmonics.T).mT.to(x.dtype).contiguous()

    def extra_repr(self) -> str:
        return f"rank={self.rank}, degree={self.degree}"


@ops.shared
def _tables(rank: int, degree: int) -> ops.Arrays:
    harmonics = np.sqrt(4 * np.pi) * geometry.real_harmonics(mesh.surface(rank)["points"], degree)[:, 1:]
    members = geometry.harmonic_degrees(degree)[1:, None] == np.arange(1, degree + 1)
    return ops.Arrays(harmonics=harmonics, members=members.astype(float))
