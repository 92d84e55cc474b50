"""One rank down, and one rank up."""

import numpy as np
import torch
from jaxtyping import Float
from scipy.sparse import csr_array
from torch import Tensor

from .. import geometry, ops
from . import mesh
from .dense import Linear
from .layer import Layer, along_the_curve

_KEYS = 8


class Pool(Layer):
    """From `rank` to the rank below: each coarse node takes the mean of its children, by area (Eq. 15).

        y_c = Σ_i s_ci·ω_i·x_i / Σ_i s_ci·ω_i

    Args:
        sampling: The share s_ci of a midpoint. "symmetric" gives half to each end of its edge, which keeps
            the mesh's symmetries. "geodesic" is the paper's: all to one end. "midpoint" is SphereUFormer's:
            none.

    >>> Pool(2)(torch.rand(1, 162, 8)).shape
    torch.Size([1, 42, 8])
    """

    def __init__(self, rank: int, sampling: geometry.SamplingName = "symmetric") -> None:
        tables = _pooling(rank, sampling)
        super().__init__(rank, step=-1)
        self.sampling, self.matrix = sampling, ops.SparseMap(tables)

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch fine channels"]) -> Float[Tensor, "batch coarse channels"]:
        return self.matrix(x)

    def extra_repr(self) -> str:
        return f"rank={self.rank}, sampling={self.sampling}"


class Lift(Layer):
    """From `rank` to the rank above: a coarse node keeps its value, and a midpoint takes the mean of two.

        y_i = (x_a + x_b) / 2, for the ends a and b of its edge

    Args:
        sampling: "geodesic" is instead the paper's Eq. 16, over the parent of i and the ring round it:
            y_i = Σ_c exp(−δ_ic²/2σ²)·x_c / Σ_c exp(−δ_ic²/2σ²), with `sigma` in radians.

    >>> Lift(1)(torch.rand(1, 42, 8)).shape
    torch.Size([1, 162, 8])
    """

    def __init__(self, rank: int, sampling: geometry.SamplingName = "symmetric", sigma: float = 0.4) -> None:
        super().__init__(rank, step=1)
        self.sampling, self.sigma, self.matrix = (
            sampling,
            sigma,
            ops.SparseMap(_lifting(rank + 1, sampling, sigma)),
        )

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch coarse channels"]) -> Float[Tensor, "batch fine channels"]:
        return self.matrix(x)

    def extra_repr(self) -> str:
        return f"rank={self.rank}, sampling={self.sampling}, sigma={self.sigma}"


class GuidedLift(Layer):
    """`Lift`, called as `layer(x, guide)`: a midpoint follows the end that it resembles in a finer field g.

        y_i = Σ_e softmax_e(−|K·(g_i − g_e)|²)·x_e, for the two ends e of its edge

    So a border between two classes falls where the picture changes, and not half way between two nodes.

    >>> GuidedLift(1, guide=3)(torch.rand(1, 42, 8), torch.rand(1, 162, 3)).shape
    torch.Size([1, 162, 8])
    """

    def __init__(self, rank: int, guide: int) -> None:
        super().__init__(rank, step=1)
        self.key = Linear(guide, min(guide, _KEYS), bias=False, std=guide**-0.5)
        self.mean = ops.SparseMap(_lifting(rank + 1, "symmetric", 0.4))
        self.half_step = ops.SparseMap(_along_edges(rank + 1, False, 0, 0.5, -0.5))
        self.step, self.offset = (
            ops.SparseMap(_along_edges(rank + 1, True, *w)) for w in ((0, 1, -1), (2, -1, -1))
        )

    @along_the_curve
    def forward(
        self, x: Float[Tensor, "batch coarse channels"], guide: Float[Tensor, "batch fine guide"]
    ) -> Float[Tensor, "batch fine channels"]:
        k = self.key(guide)
        # |k_i − k_b|² − |k_i − k_a|² = (k_a − k_b)·(2k_i − k_a − k_b), and a softmax over two is a tanh.
        lean = ((self.step(k) * self.offset(k)) @ k.new_full((k.shape[2], 1), 0.5)).tanh()
        return torch.addcmul(self.mean(x), lean.to(x.dtype), self.half_step(x))


@ops.shared
def _along_edges(rank: int, reads_fine: bool, own: float, first: float, second: float) -> ops.Arrays:
    """For each midpoint, a weighted sum of itself and the two ends of its edge. Other nodes get 0."""
    fine = geometry.icosphere(rank)
    midpoints = np.arange(len(fine.coarser), len(fine))
    terms = [
        (weight, nodes)
        for weight, nodes in zip((own, first, second), (midpoints, *fine.midpoint_ends.T), strict=True)
        if weight
    ]
    shape = len(fine), len(fine if reads_fine else fine.coarser)
    parts = [
        csr_array((np.full(len(nodes), float(weight)), (midpoints, nodes)), shape) for weight, nodes in terms
    ]
    return mesh.along_curves(sum(parts[1:], parts[0]))


@ops.shared
def _pooling(rank: int, sampling: str) -> ops.Arrays:
    return mesh.along_curves(geometry.sampling_named(sampling).pool(rank))


@ops.shared
def _lifting(rank: int, sampling: str, sigma: float) -> ops.Arrays:
    return mesh.along_curves(geometry.sampling_named(sampling).lift(rank, sigma))
