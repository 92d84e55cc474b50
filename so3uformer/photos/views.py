"""Flat pictures of the sphere for an image backbone, and the way back from its patches to the nodes.

There are two views, front and back: overlapping halves of the equirectangular picture. Each runs from pole to
pole, so a blank ceiling is seen together with the walls below it, which a cube's top face is not.
"""

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array, hstack
from torch import Tensor

from .. import geometry, ops
from ..nn.bias import tents
from ..ops.reference import resample
from .dinov2 import PATCH

HEADINGS = np.radians([0, 180])
HALF_WIDTH = np.radians(110)
GRID = (28, 35)
"""A view's rows and columns of patches. At the horizon a pixel is 0.45°, near rank 7's node spacing."""


class Views(ops.Tables):
    """Samples the views from the nodes of one rank."""

    index: Tensor
    weight: Tensor

    def __init__(self, rank: int) -> None:
        down, across = ((np.arange(PATCH * n) + 0.5) / (PATCH * n) for n in GRID)
        phi = np.pi * down[:, None]
        theta = HEADINGS[:, None, None] + HALF_WIDTH * (2 * across - 1)
        x, y, z = np.broadcast_arrays(np.sin(phi) * np.cos(theta), np.sin(phi) * np.sin(theta), np.cos(phi))
        index, weight = geometry.icosphere(rank).barycentric(np.stack([x, y, z], axis=-1).reshape(-1, 3))
        super().__init__(ops.Arrays(index=index, weight=weight))
        self.rank = rank

    def check(self, x: Tensor) -> None:
        """Refuse anything but a batch of colours at this rank."""
        if x.shape[1:] != (nodes := geometry.node_count(self.rank), 3):
            raise ValueError(
                f"Expected (batch, {nodes}, 3), which is rank {self.rank}, not {tuple(x.shape)}."
            )

    def forward(self, x: Float[Tensor, "batch nodes 3"]) -> Float[Tensor, "batch*2 height width 3"]:
        self.check(x)
        # Not a SparseMap: its transpose would pad every node to the thousand pixels that read a pole.
        return resample(x, self.index, self.weight).reshape(-1, PATCH * GRID[0], PATCH * GRID[1], 3)


def patch_lift(rank: int) -> csr_array:
    """(nodes × patches of both views): bilinear in a view, and fading from one view to the other."""
    phi, theta = geometry.spherical_angles(geometry.icosphere(rank).points)
    parts = []
    for heading in HEADINGS:
        turn = (theta - heading + np.pi) % (2 * np.pi) - np.pi
        share = ((HALF_WIDTH - abs(turn)) / (2 * HALF_WIDTH - np.pi)).clip(0, 1)
        rows, columns = _tents(phi / np.pi, GRID[0]), _tents((turn / HALF_WIDTH + 1) / 2, GRID[1])
        weights = (share[:, None] * rows)[:, :, None] * columns[:, None]
        parts.append(csr_array(weights.reshape(len(phi), -1)))
    return hstack(parts, format="csr")


def _tents(fraction: Float[np.ndarray, " nodes"], cells: int) -> Float[np.ndarray, "nodes cells"]:
    """The weights of linear interpolation between the centres of a row of cells."""
    return tents((fraction * cells - 0.5).clip(0, cells - 1), cells).T
