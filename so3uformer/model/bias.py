"""Relative position biases.

Both are linear in their parameters, so each is a fixed basis over the edges times a row of coefficients for
each head. The basis belongs to the level, and the coefficients to the block.
"""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from .config import CHART_GRID as GRID
from .config import POOLED_ROTATIONS


def tents(position: Float[np.ndarray, "*edges"], count: int) -> Float[np.ndarray, "count *edges"]:
    """Eqs. 11 and 12: the weight of each bin in a linear interpolation at `position`."""
    centres = np.arange(count).reshape(-1, *[1] * position.ndim)
    return np.maximum(1 - np.abs(position - centres), 0)


def gauge_basis(
    position: Float[np.ndarray, "*edges"], angles: Float[np.ndarray, "*edges F"] | None, modes: range
) -> Float[np.ndarray, "terms bins *edges"]:
    """What multiplies A_m of each of `modes`, then B_m of each but mode 0, in Eq. 13.

    The mean of cos m(α - 2πr/n) over n rotations is cos mα if n divides m, and 0 otherwise; likewise the
    sine. So only `modes` = 0, n, 2n, ... remain. Bins beyond the largest `position` are left out too.
    """
    radial = tents(position, int(np.ceil(position.max())) + 1)
    if angles is None:
        return radial[None]
    waves = [np.cos(m * angles) for m in modes] + [np.sin(m * angles) for m in modes[1:]]
    return np.mean(waves, axis=-1)[:, None] * radial


def gauge_coefficients(
    A: Float[Tensor, "heads M+1 B"], B: Float[Tensor, "heads M+1 B"], pooled: int = POOLED_ROTATIONS
) -> Float[Tensor, "heads terms B"]:
    """The coefficients that survive pooling, in the order of `gauge_basis`."""
    return torch.cat([A[:, ::pooled], B[:, pooled::pooled]], dim=1)


def gauge_bias(
    A: np.ndarray | Tensor,
    B: np.ndarray | Tensor,
    distances: Float[np.ndarray, "*edges"],
    angles: Float[np.ndarray, "*edges F"],
    pooled: int = POOLED_ROTATIONS,
) -> np.ndarray | Tensor:
    """Eq. 13, the gauge-pooled Fourier bias, with shape (*edges, heads) and of the same kind as `A`.

    Args:
        A: Cosine coefficients, (heads, M + 1, bins).
        B: Sine coefficients, likewise.
        distances: δ_ij in radians, from 0 to π.
        angles: α_ij,f in radians, against each anchor.
        pooled: The number of in-plane rotations that are averaged.
    """
    coefficients = gauge_coefficients(torch.as_tensor(A), torch.as_tensor(B), pooled)
    position = np.asarray(distances) / np.pi * (A.shape[2] - 1)  # Eqs. 10 and 11
    basis = gauge_basis(position, np.asarray(angles), range(0, A.shape[1], pooled))
    bias = torch.einsum(
        "htb,tb...->...h", coefficients[..., : basis.shape[1]], torch.from_numpy(basis).to(coefficients)
    )
    return bias if isinstance(A, Tensor) else bias.numpy()


def chart_basis(offsets: Float[np.ndarray, "*edges 2"]) -> Float[np.ndarray, "7 7 *edges"]:
    """Bilinear weights on SphereUFormer's grid, whose rows follow the θ offset and columns the φ offset."""
    phi, theta = (
        tents((offsets[..., axis] + 1) * (GRID - 1) / 2, GRID).astype(np.float32) for axis in (0, 1)
    )
    return theta[:, None] * phi[None]


class GaugeBias(nn.Module):
    """A and B of Eq. 13."""

    def __init__(self, heads: int, order: int, bins: int) -> None:
        super().__init__()
        self.A = nn.Parameter(torch.zeros(heads, order + 1, bins))
        self.B = nn.Parameter(torch.zeros(heads, order + 1, bins))

    def forward(self) -> Float[Tensor, "heads terms bins"]:
        return gauge_coefficients(self.A, self.B)


class ChartBias(nn.Module):
    """SphereUFormer's table over offsets towards north and east, which tells the network where north is."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.grid = nn.Parameter(torch.randn(1, heads, GRID, GRID))

    def forward(self) -> Float[Tensor, "heads 7 7"]:
        return self.grid[0]
