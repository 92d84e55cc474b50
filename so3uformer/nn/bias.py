"""Relative position biases.

Both are linear in their parameters, so each is a fixed basis over the edges times a row of coefficients for
each head.
"""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import geometry, limits, ops
from . import mesh

POOLED_ROTATIONS = 6
GRID = 7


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


class PositionBias(ops.Tables):
    """b_ij for each head and edge, as `coefficients()` times a fixed basis."""

    basis: Float[Tensor, "terms bins nodes K"]
    mesh_position: Tensor

    def __init__(self, rank: int, rings: int, basis: ops.Arrays) -> None:
        super().__init__(basis, mesh.curve(rank, "mesh"))
        self.rank, self.rings = int(rank), int(rings)
        self._kept: tuple[Tensor, Tensor, Tensor] | None = None

    def coefficients(self) -> Float[Tensor, "heads terms _"]:
        raise NotImplementedError

    def forward(self, plus: Float[Tensor, "nodes K"] | None = None) -> Float[Tensor, "heads nodes K"]:
        """The bias, in the mesh's order. Attention passes its log ω, and gets the sum in the curve's."""
        coefficients = self.coefficients()
        if plus is None:
            return self._sum(coefficients, self.basis.new_zeros(())).index_select(1, self.mesh_position[:, 0])
        if torch.is_grad_enabled() or torch.compiler.is_compiling() or not coefficients.is_cpu:
            return self._sum(coefficients, plus)
        kept = self._kept  # between predictions, for as long as the coefficients stay the same
        if kept is None or kept[1] is not plus or not kept[0].equal(coefficients):
            kept = self._kept = coefficients.clone(), plus, self._sum(coefficients, plus)
        return kept[2]

    def _sum(self, coefficients: Tensor, plus: Tensor) -> Tensor:
        used = coefficients[..., : self.basis.shape[1]].flatten(1).to(self.basis.dtype)
        with torch.autocast(used.device.type, enabled=False):
            bias = torch.addmm(plus.flatten(), used, self.basis.view(used.shape[1], -1))
        return bias.view(-1, *self.basis.shape[2:])


class GaugeBias(PositionBias):
    """The gauge-pooled Fourier bias, Eq. 13: a series in the angle α_ij, averaged over anchors and rotations.

        b_ij = mean over f and r of Σ_m A_m(δ_ij)·cos m(α_ijf − 2πr/n) + B_m(δ_ij)·sin m(α_ijf − 2πr/n)

    Only the modes that n = `pooled` divides survive. So with the paper's numbers it depends on the distance
    δ_ij alone; from `order` = `pooled` on it sees angles, and the anchors' ties break the exact symmetry.

    Args:
        order, anchors, bins: M, F and B. A_m and B_m are linear between `bins` distances (Eqs. 10 to 12).
        local: Spread those distances over a neighbourhood, instead of from 0 to π.

    >>> GaugeBias(2, heads=4, order=4, pooled=2)().shape  # heads, nodes, neighbours
    torch.Size([4, 162, 19])
    """

    def __init__(
        self,
        rank: int,
        heads: int,
        *,
        rings: int = 2,
        order: int = 2,
        pooled: int = POOLED_ROTATIONS,
        anchors: int = 3,
        bins: int = 32,
        local: bool = False,
    ) -> None:
        order = limits.whole_number("order", order, 0, limits.BINS)
        pooled, bins = (
            limits.whole_number(*named, 1, limits.BINS) for named in (("pooled", pooled), ("bins", bins))
        )
        anchors = limits.whole_number("anchors", anchors, 1, limits.ANCHORS)
        super().__init__(
            rank, rings, _gauge_basis(rank, rings, range(0, order + 1, pooled), anchors, bins, local)
        )
        self.pooled = pooled
        self.A = nn.Parameter(torch.zeros(heads, order + 1, bins))
        self.B = nn.Parameter(torch.zeros(heads, order + 1, bins))
        self._settings = f"{order=}, {pooled=}, {anchors=}, {bins=}, {local=}"

    def __setattr__(self, name: str, value: object) -> None:
        if name == "pooled" and "pooled" in vars(self):
            raise AttributeError("pooled is built into the bias: make another, GaugeBias(..., pooled=...)")
        super().__setattr__(name, value)  # type: ignore[arg-type]

    def coefficients(self) -> Float[Tensor, "heads terms bins"]:
        return gauge_coefficients(self.A, self.B, self.pooled)

    def extra_repr(self) -> str:
        return self._settings


class ChartBias(PositionBias):
    """SphereUFormer's bias: a table over offsets towards north and east, which gives north away.

        b_ij = the bilinear value of a learned 7×7 grid at (Δφ_ij, Δθ_ij)

    >>> ChartBias(2, heads=4)().shape
    torch.Size([4, 162, 19])
    """

    def __init__(self, rank: int, heads: int, *, rings: int = 2) -> None:
        super().__init__(rank, rings, _chart_basis(rank, rings))
        self.grid = nn.Parameter(torch.randn(1, heads, GRID, GRID))

    def coefficients(self) -> Float[Tensor, "heads 7 7"]:
        return self.grid[0]


@ops.shared
def _chart_basis(rank: int, rings: int) -> ops.Arrays:
    sphere = geometry.icosphere(rank)
    return ops.Arrays(basis=chart_basis(geometry.chart_offsets(sphere, rings)[sphere.curve_order]))


@ops.shared
def _gauge_basis(rank: int, rings: int, modes: range, anchors: int, bins: int, local: bool) -> ops.Arrays:
    sphere, neighbours = geometry.icosphere(rank), mesh.neighbours(rank, rings)
    points = sphere.shared_points[sphere.curve_order]
    others = points.take(np.where(neighbours < 0, neighbours[:, :1], neighbours), axis=0)
    if local:
        distances = geometry.geodesic_distance(points[:, None], others)
        fraction = distances / distances.max()
    else:  # Eqs. 7 and 10, with the clamp of the published model
        fraction = np.arccos(np.einsum("ic,ikc->ik", points, others).clip(-1 + 1e-6, 1 - 1e-6)) / np.pi
    if (2 * len(modes) - 1) * fraction.max() * bins * fraction.size > limits.BIAS_VALUES:
        raise ValueError(f"this bias is over the limit of {limits.BIAS_VALUES:,} values")
    angles = geometry.tangent_angles(sphere, rings, anchors)[sphere.curve_order] if len(modes) > 1 else None
    return ops.Arrays(basis=gauge_basis(fraction * (bins - 1), angles, modes))
