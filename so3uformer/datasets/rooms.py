"""The dataset: which room an index stands for, and how it is turned."""

import copy
import hashlib
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from numbers import Integral
from typing import Self

import numpy as np
import torch
from jaxtyping import Float, Float32

from .. import limits
from ..classes import INDOOR_CLASSES
from ..geometry import RotationLike, node_count
from ..geometry.arrays import upload
from ..rooms.catalogue import draw_catalogue
from ..rooms.render import build_scenes, cast, node_rays, pixel_rays
from .base import Picture, Redrawn, Sample, turned_further

VERSION = 1
"""Rises whenever an index comes to stand for another picture."""

SPLITS = ("train", "val", "test")
MAX_HEIGHT = 4096
CATALOGUES = 100  # each one that is used stays in memory, at 3 MB


@dataclass
class Rooms(Redrawn):
    """`count` procedural interiors with the 13 classes of Stanford2D3D, ray-cast when asked for.

    A room depends only on these fields and its index, and each split has its own furniture and finishes.
    Another `catalogue` gives a split another set of those. A room is given a random yaw, and then tilted as
    in Pose35: about a random axis by up to `max_tilt` degrees.
    """

    count: int
    seed: int = 0
    rank: int = 5
    max_tilt: float = 35.0
    split: str = "train"
    catalogue: int = 0
    sampled_by = ("__getitem__", "sample")
    _gives_depth = False

    def __post_init__(self) -> None:
        node_count(self.rank)
        self.count = limits.whole_number("the count of rooms", self.count, 1, limits.PANORAMAS)
        if not isinstance(self.seed, Integral):
            raise ValueError(f"the seed must be a whole number, not {self.seed!r}")
        if not 0 <= self.max_tilt <= 180:
            raise ValueError(f"max_tilt must be from 0 to 180 degrees, not {self.max_tilt!r}")
        if self.split not in SPLITS:
            raise ValueError(f"the split must be one of {', '.join(SPLITS)}, not {self.split!r}")
        self.catalogue = limits.whole_number("the catalogue", self.catalogue, 0, CATALOGUES - 1)
        self.classes, self.ignore_index = INDOOR_CLASSES, 0

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Sample:
        return self.sample(index)

    def with_depth(self) -> Self:
        """With the exact distance along each ray. A window's is that of its pane."""
        other = copy.copy(self)
        other._gives_depth, other.classes, other.ignore_index = True, (), None
        return other

    @property
    def fingerprint(self) -> str:
        rooms = f"rooms v{VERSION}: {self.count} {self.split}, seed {self.seed}, tilt {float(self.max_tilt)}"
        rooms += f", catalogue {self.catalogue}" if self.catalogue else ""
        rooms += ", depth" if self._gives_depth else ""
        return rooms if self.keeps("fingerprint") else f"{rooms}, as {super().fingerprint}"

    def sample(self, index: int, rotation: RotationLike | None = None) -> Sample:
        """The room cast afresh after `rotation`, which acts on top of its own tilt: no node is resampled."""
        rgb, labels, up = self.batch([index], None if rotation is None else [rotation])
        return Sample(rgb[0], labels[0], up[0])

    def image(self, index: int, height: int = 512, rotation: RotationLike | None = None) -> Picture:
        """Colour, labels and up, as an equirectangular panorama."""
        if not isinstance(height, Integral) or not 1 <= height <= MAX_HEIGHT:
            raise ValueError(f"the height must be a whole number from 1 to {MAX_HEIGHT}, not {height!r}")
        scenes, frames = self._stage([index], None if rotation is None else [rotation])
        rgb, labels = self._wanted(*cast(scenes, self._catalogue, frames, pixel_rays(height)))
        return rgb.reshape(height, -1, 3), labels.reshape(height, -1), frames[0, 2]

    def batch(
        self,
        indices: Iterable[int],
        rotations: Iterable[RotationLike] | None = None,
        device: torch.device | str = "cpu",
    ) -> Sample:
        """Several rooms, stacked, with one rotation each if given.

        On a CUDA device the rays are cast there if numba-cuda is installed, and otherwise on the CPU.
        """
        device = torch.device(device)
        scenes, frames = self._stage(indices, rotations)
        up = frames[:, 2].copy()
        if device.type == "cuda" and _has_numba_cuda():
            from ..rooms.cuda import cast_nodes

            fields = cast_nodes(scenes, self._catalogue_seed, frames, self.rank, device)
            return Sample(*self._wanted(*fields), upload(up, device))
        arrays = *self._wanted(*cast(scenes, self._catalogue, frames, node_rays(self.rank))), up
        return Sample(*(torch.from_numpy(array).to(device) for array in arrays))

    def _wanted[Array: (np.ndarray, torch.Tensor)](
        self, rgb: Array, labels: Array, depths: Array
    ) -> tuple[Array, Array]:
        return rgb, depths if self._gives_depth else labels

    @property
    def _catalogue_seed(self) -> int:
        return self.catalogue * len(SPLITS) + SPLITS.index(self.split)

    @property
    def _catalogue(self) -> np.ndarray:
        return draw_catalogue(self._catalogue_seed)

    def _stage(
        self, indices: Iterable[int], rotations: Iterable[RotationLike] | None
    ) -> tuple[np.ndarray, Float32[np.ndarray, "rooms 3 3"]]:
        """The scenes, and the matrices that take a direction of the picture into each scene's level axes."""
        bits = np.frombuffer(b"".join(map(self._digest, indices)), "<u8").reshape(-1, 5)
        if not len(bits):
            raise ValueError("a batch needs at least one index")
        poses = turned_further(_poses(bits[:, 1:] / 2.0**64, self.max_tilt), rotations, "room")
        return build_scenes(bits[:, 0], self._catalogue), np.ascontiguousarray(poses.mT, np.float32)

    def _digest(self, index: int) -> bytes:
        index = operator.index(index)
        if not -self.count <= index < self.count:
            raise IndexError(f"there is no room {index} among {self.count}")
        return hashlib.blake2b(
            f"{self.split} {int(self.seed)} {index % self.count}".encode(), digest_size=40
        ).digest()


def _poses(uniforms: Float[np.ndarray, "rooms 4"], max_tilt: float) -> Float[np.ndarray, "rooms 3 3"]:
    """A yaw, then a tilt with the distribution of `geometry.random_tilt`, for many rooms at once."""
    yaw, azimuth, z, angle = (uniforms * [2 * np.pi, 2 * np.pi, 2, np.radians(max_tilt)] - [0, 0, 1, 0]).T
    axis = np.stack([np.sqrt(1 - z * z) * np.cos(azimuth), np.sqrt(1 - z * z) * np.sin(azimuth), z], axis=1)
    return _rodrigues(axis, angle) @ _rodrigues(np.array([[0.0, 0, 1]]), yaw)


def _rodrigues(axis: Float[np.ndarray, "#n 3"], angle: Float[np.ndarray, " n"]) -> Float[np.ndarray, "n 3 3"]:
    cross, angle = np.cross(np.eye(3), axis[:, None]), angle[:, None, None]
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


@cache
def _has_numba_cuda() -> bool:
    return find_spec("numba_cuda") is not None
