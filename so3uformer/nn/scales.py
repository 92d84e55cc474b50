"""One rank down, and one rank up."""

from jaxtyping import Float
from torch import Tensor

from .. import geometry, ops
from . import mesh
from .layer import Layer, along_the_curve


class Pool(Layer):
    """From `rank` to the rank below: each coarse node takes the mean of its children, by area (Eq. 15).

        y_c = Σ_i s_ci·ω_i·x_i / Σ_i s_ci·ω_i

    Args:
        sampling: The share s_ci of a midpoint. "symmetric" gives half to each end of its edge, which keeps
            the mesh's symmetries. "geodesic" is the paper's: all to one end. "midpoint" is SphereUFormer's:
            none.

    >>> import torch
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

    >>> import torch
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


@ops.shared
def _pooling(rank: int, sampling: str) -> ops.Arrays:
    return mesh.along_curves(geometry.sampling_named(sampling).pool(rank))


@ops.shared
def _lifting(rank: int, sampling: str, sigma: float) -> ops.Arrays:
    return mesh.along_curves(geometry.sampling_named(sampling).lift(rank, sigma))
