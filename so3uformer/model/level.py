"""The fixed geometry that the blocks of one rank share.

Inside the network, nodes follow a space-filling curve instead of the mesh's order, so that neighbours on the
sphere are close in memory. The stem and the head convert between the two.
"""

from functools import cache

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.sparse import csr_array
from torch import Tensor

from .. import geometry, ops
from .bias import chart_basis, gauge_basis
from .config import POOLED_ROTATIONS, ModelConfig

LATITUDE_FEATURES = 32


@cache
def curve_order(rank: int) -> Int[np.ndarray, " nodes"]:
    """The mesh's node numbers along a Morton curve."""
    cells = ((geometry.icosphere(rank).points + 1) * 511.5).astype(np.int32)
    spread = sum((np.arange(1024) >> bit & 1) << 3 * bit for bit in range(10))
    return np.argsort(np.take(spread, cells) @ [1, 2, 4], kind="stable")


@cache
def curve_position(rank: int) -> Int[np.ndarray, " nodes"]:
    """Where each node of the mesh is along the curve."""
    return np.argsort(curve_order(rank))


class Level(ops.Tables):
    """Neighbourhoods, bias basis and tangent planes of one rank, in curve order."""

    order: Int[Tensor, " nodes"]
    position: Int[Tensor, " nodes"]
    points: Float[Tensor, "nodes 3"]
    area: Float[Tensor, " nodes"]
    neighbours: Int[Tensor, "nodes K"]
    slots: Int[Tensor, "nodes K"]
    log_area: Float[Tensor, "nodes K"]
    basis: Float[Tensor, "terms bins nodes K"]
    latitude: Float[Tensor, "nodes 32"]
    frames: Float[Tensor, "nodes 2 3"]
    offsets: Float[Tensor, "2 nodes K"]

    def __init__(
        self, config: ModelConfig, rank: int, frames: Float[np.ndarray, "nodes 2 3"] | None = None
    ) -> None:
        """`frames` are tangent frames in mesh order. No output depends on them."""
        sphere, order = geometry.icosphere(rank), curve_order(rank)
        neighbours, slots = _neighbourhoods(rank, config.rings)
        points, area = sphere.points[order], sphere.area_weights[order]
        tables = {
            "order": order,
            "position": curve_position(rank),
            "points": points,
            "area": area,
            "neighbours": neighbours,
            "slots": slots,
            "log_area": np.log(area)[neighbours] * config.quadrature,
            "basis": _bias_basis(config, rank, points, neighbours),
        }
        if config.latitude_encoding:
            tables["latitude"] = latitude_code(points)
        if config.steering or config.infer_up:
            tables["frames"] = geometry.tangent_frames(points) if frames is None else frames[order]
            tables["offsets"] = geometry.tangent_offsets(sphere, config.rings, frames)[order].transpose(
                2, 0, 1
            )
        super().__init__(**tables)
        self.rank = rank
        if config.steering:
            self.moments = ops.SparseMap(moment_matrix(tables["offsets"], area, neighbours))

    def edge_bias(self, coefficients: Float[Tensor, "heads terms _"]) -> Float[Tensor, "heads nodes K"]:
        """b_ij + log ω_j of Eq. 5."""
        used = coefficients[..., : self.basis.shape[1]].flatten(1).to(self.basis.dtype)
        with torch.autocast(used.device.type, enabled=False):
            bias = torch.addmm(self.log_area.flatten(), used, self.basis.view(used.shape[1], -1))
        return bias.view(-1, *self.neighbours.shape)


def latitude_code(points: Float[np.ndarray, "nodes 3"]) -> Float[np.ndarray, "nodes 32"]:
    """SphereUFormer's absolute position: sines and cosines of the angle from the north pole."""
    u = 2 * geometry.spherical_angles(points)[0] / np.pi - 1
    phases = np.pi * u[:, None] * np.geomspace(1, 10, LATITUDE_FEATURES // 2)
    return np.concatenate([np.sin(phases), np.cos(phases)], axis=1)


def moment_matrix(
    offsets: Float[np.ndarray, "2 nodes K"],
    area: Float[np.ndarray, " nodes"],
    neighbours: Int[np.ndarray, "nodes K"],
) -> csr_array:
    """g_i^m = Σ_j w_ij (z_ij^m - Σ_k w_ik z_ik^m) s_j, with w_ij ∝ ω_j exp(-|z_ij|²/2).

    Each node has four rows: the real parts for m = 1 and 2, then the imaginary parts.
    """
    x, y = offsets
    real = neighbours >= 0
    w = area[neighbours] * np.exp(-(x * x + y * y) / 2) * real
    w = (w / w.sum(axis=1, keepdims=True))[:, None]
    powers = np.stack([x, x * x - y * y, y, 2 * x * y], axis=1)
    values = w * (powers - (w * powers).sum(axis=2, keepdims=True))
    filled, columns = np.repeat(real, 4, axis=0), np.repeat(neighbours, 4, axis=0)
    starts = np.append(0, np.cumsum(filled.sum(axis=1)))
    return csr_array(
        (values.reshape(filled.shape)[filled], columns[filled], starts), (len(filled), len(area))
    )


@cache
def _neighbourhoods(rank: int, rings: int) -> tuple[np.ndarray, np.ndarray]:
    in_mesh = geometry.icosphere(rank).neighbours(rings)[curve_order(rank)]
    neighbours = np.append(curve_position(rank), -1).astype(np.int32)[in_mesh]
    return neighbours, ops.return_slots(neighbours)


def _bias_basis(config: ModelConfig, rank: int, points: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    sphere, order = geometry.icosphere(rank), curve_order(rank)
    if config.bias == "chart":
        return chart_basis(geometry.chart_offsets(sphere, config.rings)[order])
    others = points.take(np.where(neighbours < 0, neighbours[:, :1], neighbours), axis=0)
    if config.sampling == "symmetric":  # the bins span the neighbourhood
        distances = geometry.geodesic_distance(points[:, None], others)
        fraction = distances / distances.max()
    else:  # Eqs. 7 and 10, with the clamp of the published model
        fraction = np.arccos(np.einsum("ic,ikc->ik", points, others).clip(-1 + 1e-6, 1 - 1e-6)) / np.pi
    modes = range(0, config.fourier_order + 1, POOLED_ROTATIONS)
    angles = geometry.tangent_angles(sphere, config.rings, config.anchors)[order] if len(modes) > 1 else None
    return gauge_basis(fraction * (config.bins - 1), angles, modes)
