"""Spherical MNIST (Cohen et al. 2018): handwritten digits, projected onto the sphere."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, UInt8
from torch import Tensor

from .. import limits
from ..bundled import DATA
from ..classes import DIGIT_CLASSES
from ..geometry import RotationLike, icosphere, node_count, pixel_directions, random_rotations
from ..geometry.arrays import upload
from ..images.files import StrPath
from .base import Picture, Redrawn, Sample, turned_further
from .idx import read_pair

SPLITS = ("train", "val", "test")
_VALIDATION = 12  # the last twelfth of the training file: 5,000 of MNIST's 60,000
_BOX, _PEN = 20, 2.5  # pixels
_STRETCH, _WOBBLE = 0.07, 0.045  # standard deviations, in half widths of the picture


class Digits(Redrawn):
    """Pictures of 28×28 round the south pole, each with one of ten classes and one channel in [0, 1].

    Args:
        folder: It holds the four IDX files of MNIST or Fashion-MNIST, plain or as .gz. By default, the 5,000
            digits that come with the library.
        split: "train", "val" (the last twelfth of the training file) or "test".
        rotated: Give each picture a uniformly random rotation of its own, which `seed` sets.
        warp: Stretch, shear and bend each picture a little, anew in each batch, for training. It adds no
            rotation or shift.
    """

    classes = DIGIT_CLASSES

    def __init__(
        self,
        folder: StrPath | None = None,
        split: str = "train",
        *,
        rotated: bool = False,
        warp: bool = False,
        seed: int = 0,
        rank: int = 4,
    ) -> None:
        if split not in SPLITS:
            raise ValueError(f"the split must be one of {', '.join(SPLITS)}, not {split!r}")
        node_count(rank)
        self.folder = DATA / "digits" if folder is None else Path(folder).expanduser()
        images, labels = read_pair(self.folder, "t10k" if split == "test" else "train")
        cut = len(labels) - len(labels) // _VALIDATION
        part = {"train": slice(cut), "val": slice(cut, None), "test": slice(None)}[split]
        self.images: UInt8[np.ndarray, "n 28 28"] = images[part]
        self.labels: UInt8[np.ndarray, " n"] = labels[part]
        self.split, self.rotated, self.warp, self.rank = split, bool(rotated), bool(warp), rank
        self.seed = limits.whole_number("seed", seed, 0, 2**63 - 1)
        rng = np.random.default_rng([self.seed, SPLITS.index(split)])
        self._poses = random_rotations(len(self), rng).as_matrix() if rotated and len(self) else None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        return Sample(*(field[0] for field in self.batch([index])))

    @property
    def fingerprint(self) -> str:
        content = hashlib.sha256(self.images.tobytes() + self.labels.tobytes()).hexdigest()[:16]
        digits = f"{len(self)} digits, {content}, rotated={self.rotated}, warp={self.warp}, seed {self.seed}"
        return digits if self.keeps("fingerprint") else f"{digits}, as {super().fingerprint}"

    def batch(
        self,
        indices: Iterable[int],
        rotations: Iterable[RotationLike] | None = None,
        device: torch.device | str = "cpu",
    ) -> Sample:
        """Several pictures, projected afresh after one rotation each if given. They have no up."""
        indices, device = list(indices), torch.device(device)
        x = self._draw(indices, rotations, _points(self.rank, device))
        return Sample(x[..., None], upload(self.labels[indices], device), x.new_zeros(len(x), 3))

    def image(self, index: int, height: int = 512, rotation: RotationLike | None = None) -> Picture:
        directions = torch.tensor(pixel_directions(height), dtype=torch.float32)
        x = self._draw([index], None if rotation is None else [rotation], directions.flatten(0, 1))
        return x.view(height, -1, 1).numpy(), self.labels[index], np.zeros(3, np.float32)

    def _draw(
        self, indices: list[int], rotations: Iterable[RotationLike] | None, points: Float[Tensor, "n 3"]
    ) -> Float[Tensor, "batch n"]:
        images = upload(self.images[indices], points.device)
        poses = np.tile(np.eye(3), (len(indices), 1, 1)) if self._poses is None else self._poses[indices]
        poses = turned_further(poses, rotations, "picture")
        with torch.autocast(points.device.type, enabled=False):
            places = on_the_plane(points @ upload(poses, points.device))
            if self.warp:
                places = _warp(places, np.random.default_rng([self.seed, *(i % len(self) for i in indices)]))
            return read_pictures(images, places)


def on_the_plane(directions: Float[Tensor, "*shape 3"]) -> Float[Tensor, "*shape 2"]:
    """The column and row that each direction shows, from −1 to 1 across the picture.

    The benchmark projects from just above the north pole: q = 2.001·(x, y)/(1.001 − z) is at row and column
    28·(q + 1.5)/3, where the centres of pixels are whole numbers.
    """
    q = 2.001 * directions[..., :2] / (1.001 - directions[..., 2:])
    return (q / 1.5 + 1 / 28).flip(-1)


def read_pictures(images: Tensor, places: Float[Tensor, "batch n 2"]) -> Float[Tensor, "batch n"]:
    """Bilinear, with 0 outside, and then scaled to a maximum of 1."""
    values = F.grid_sample(images[:, None].float(), places[:, None], align_corners=False)[:, 0, 0]
    return values / values.amax(dim=1, keepdim=True).clamp(min=1e-6)


def draw_strokes(segments: Float[Tensor, "n 2 2"]) -> Float[Tensor, "28 28"]:
    """A picture of pen strokes as MNIST has them: 20 pixels across at most, about their centre of mass.

    Each segment runs between two places (column, row), in any unit.
    """
    ends = segments.flatten(0, 1)
    segments = segments * (_BOX - _PEN) / (ends.amax(dim=0) - ends.amin(dim=0)).max().clamp(min=1e-3)
    starts, steps = segments[:, 0], segments[:, 1] - segments[:, 0]
    lengths = (steps.square().sum(dim=1, keepdim=True) + 1e-6).sqrt()
    centre = (lengths * (starts + steps / 2)).sum(dim=0) / lengths.sum()
    across = torch.arange(28.0) - 14
    offsets = torch.stack(torch.meshgrid(across, across, indexing="xy"), dim=2)[:, :, None] + centre - starts
    parts = ((offsets * steps).sum(dim=3, keepdim=True) / lengths.square()).clamp(0, 1)
    distances = (offsets - parts * steps).square().sum(dim=3).amin(dim=2).sqrt()
    return (_PEN / 2 + 0.5 - distances).clamp(0, 1)


def _warp(places: Float[Tensor, "batch n 2"], rng: np.random.Generator) -> Float[Tensor, "batch n 2"]:
    noise, wobble = (
        rng.normal(0, _STRETCH, (len(places), 2, 2)),
        rng.normal(0, _WOBBLE, (len(places), 2, 5, 5)),
    )
    stretch = np.eye(2) + (noise + noise.mT) / 2  # a symmetric matrix has no rotation in it
    field = upload(wobble - wobble.mean(axis=(2, 3), keepdims=True), places.device)
    field = F.interpolate(field, size=16, mode="bicubic", align_corners=True)
    moves = F.grid_sample(field, places[:, None], padding_mode="border", align_corners=False)[:, :, 0]
    return places @ upload(stretch, places.device) + moves.mT


@cache
def _points(rank: int, device: torch.device) -> Float[Tensor, "nodes 3"]:
    return torch.tensor(icosphere(rank).points, dtype=torch.float32, device=device)
