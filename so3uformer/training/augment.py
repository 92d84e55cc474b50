"""Random rotations, mirrors and colour changes, applied on the device that trains."""

from functools import cache

import numpy as np
import torch
from jaxtyping import Float, Int64
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..datasets.base import Sample
from ..geometry import icosphere, pixel_directions, random_rotations, random_tilt, rank_of, rotation_map
from ..geometry.arrays import upload
from ..tasks.base import Task, Turn
from .config import TrainConfig


def draw_rotations(
    rng: np.random.Generator, config: TrainConfig, mirrors: bool = True
) -> Float[np.ndarray, "batch 3 3"]:
    """One orthogonal matrix for each panorama of a batch: a mirror, then a yaw, then a tilt."""
    count = config.batch_size
    if config.rotate == "any":
        matrices = random_rotations(count, rng).as_matrix()
    else:
        yaw = rng.uniform(0, 2 * np.pi, (count, 1)) * (config.rotate != "none")
        matrices = Rotation.from_rotvec(yaw * [0, 0, 1]).as_matrix()
    if config.rotate == "tilt":
        matrices = np.stack([random_tilt(rng, config.max_tilt).as_matrix() for _ in range(count)]) @ matrices
    if config.flip and mirrors:
        matrices[:, :, 1] *= rng.choice([-1, 1], (count, 1))
    return matrices


def node_maps(
    rank: int, matrices: Float[np.ndarray, "batch 3 3"], device: torch.device
) -> Int64[Tensor, "batch nodes"]:
    """The `rotation_map` of each matrix, computed on the device."""
    if device.type == "cpu":
        return torch.from_numpy(np.stack([rotation_map(rank, matrix) for matrix in matrices]))
    return look_up_node_maps(rank, upload(matrices, device))


def look_up_node_maps(rank: int, matrices: Float[Tensor, "batch 3 3"]) -> Int64[Tensor, "batch nodes"]:
    """`rotation_map` in a few tensor operations, the same but for float32's choice in a near tie.

    A picture of the nodes' cells, with pixels far smaller than a cell, gives the nearest node or one of its
    neighbours. Comparing those seven settles it.
    """
    points, cells, ring = _cell_picture(rank, matrices.device)
    sources = (points[None, :, :, None] * matrices[:, None]).sum(2)  # R⁻¹·p; a matmul might run in TF32
    x, y, z = sources.unbind(-1)
    height, width = cells.shape
    row = (torch.atan2(torch.hypot(x, y), z) * (height / np.pi)).long().clamp_(0, height - 1)
    column = (torch.atan2(y, x) * (height / np.pi) + height).long().clamp_(0, width - 1)
    candidates = ring[cells[row, column]]
    distances = (points[candidates] - sources[:, :, None]).square_().sum(-1)
    return candidates.gather(-1, distances.argmin(-1, keepdim=True)).squeeze(-1)


@cache
def _cell_picture(rank: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    sphere = icosphere(rank)
    ring = sphere.neighbours(rings=1)
    return (
        torch.tensor(sphere.points, dtype=torch.float32, device=device),
        torch.tensor(sphere.nearest(pixel_directions(6 * 2**rank)), dtype=torch.int64, device=device),
        torch.tensor(np.where(ring < 0, ring[:, :1], ring), dtype=torch.int64, device=device),
    )


def make_turn(rank: int, matrices: Float[np.ndarray, "#batch 3 3"], device: torch.device) -> Turn:
    return Turn(node_maps(rank, matrices, device), upload(matrices, device))


def turn_batch(batch: Sample, matrices: Float[np.ndarray, "#batch 3 3"], task: Task) -> Sample:
    """Turn each panorama by nearest nodes, with its targets and its up. One matrix turns them all."""
    turn = make_turn(rank_of(batch.rgb.shape[1]), matrices, batch.rgb.device)
    return Sample(turn.move(batch.rgb), task.turn(batch.labels, turn), turn.vectors(batch.up))


def draw_jitter(rng: np.random.Generator, config: TrainConfig) -> Float[np.ndarray, "batch 5"]:
    """For each panorama: the gains of red, green and blue, a saturation and a gamma."""
    red, green, blue, exposure, saturation, gamma = rng.uniform(-1, 1, (6, config.batch_size))
    gains = [0.15 * channel + 0.4 * exposure for channel in (red, green, blue)]
    return np.exp(config.jitter * np.stack([*gains, 0.6 * saturation, 0.35 * gamma], axis=-1))


def jitter_colours(rgb: Float[Tensor, "batch nodes 3"], jitter: Float[np.ndarray, "batch 5"]) -> Tensor:
    """Apply the draws of `draw_jitter`. Black, which marks invalid regions, stays black."""
    gains, saturation, gamma = upload(jitter, rgb.device)[:, None].split([3, 1, 1], dim=-1)
    grey = rgb.mean(-1, keepdim=True)
    return ((grey + saturation * (rgb - grey)) * gains).clamp_(0, 1).pow_(gamma)
