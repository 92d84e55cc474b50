"""What every dataset gives to training and evaluation."""

import copy
import hashlib
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Float, Float32, Shaped
from torch import Tensor
from torch.utils.data import Dataset

from ..classes import UNLABELLED
from ..geometry import RotationLike, as_matrices, node_count, to_equirect
from ..geometry.arrays import as_numpy, is_masked
from ..integrity import checksum

Picture = tuple[Float32[np.ndarray, "H W 3"], Shaped[np.ndarray, "H W"], Float32[np.ndarray, "3"]]
_FINGERPRINTED = 256  # samples


class Sample(NamedTuple):
    """One panorama on the nodes of an icosphere. A DataLoader stacks each field into a batch."""

    rgb: Float32[Tensor, "*batch nodes channels"]
    """The input: colour in [0, 1], black where the picture is invalid, or any other channels."""
    labels: Shaped[Tensor, "..."]
    """The task's targets: for a segmentation, an index into `classes` for each node, or `UNLABELLED`."""
    up: Float32[Tensor, "*batch 3"] = torch.zeros(3)
    """The unit vector against gravity, or zero where the scene has none or it is not known."""


def as_sample(item: Any) -> Sample:
    """From what a dataset gives: a `Sample`, or a pair (x, y) of arrays or numbers."""
    if not isinstance(item, tuple | list) or len(item) not in (2, 3):
        raise ValueError(f"a dataset's item is a pair (x, y) or a so3.Sample, not {type(item).__name__}")
    if is_masked(item[1]) and item[1].dtype.kind in "iub":
        item = item[0], item[1].astype(np.int64).filled(UNLABELLED), *item[2:]
    try:
        x, y, up = Sample(
            *(one if isinstance(one, Tensor) else torch.tensor(np.array(as_numpy(one))) for one in item)
        )
    except TypeError:
        raise ValueError("a dataset's item holds arrays and numbers; give a class as its index") from None
    if x.ndim not in (1, 2) or not x.is_floating_point() or up.shape != (3,):
        raise ValueError(
            f"a dataset's x is floats of shape (nodes, channels), and its up is (3,), not {x.dtype} of shape "
            f"{tuple(x.shape)} and {tuple(up.shape)}; so3.to_sphere samples a picture"
        )
    return Sample(x.float().reshape(len(x), -1), y, up.float())


class SphereDataset(Dataset[Sample], ABC):
    """Panoramas with their targets, sampled at one rank. An index past the end raises `IndexError`.

    A subclass sets `rank`, and writes `__len__` and `__getitem__`. That is the truth: if a subclass overrides
    it, the shortcuts that its parent had, `batch` and `image`, are no longer taken.
    """

    rank: int
    classes: tuple[str, ...] = ()
    """The names of the targets, if they are classes."""
    ignore_index: int | None = None
    """The class that only stands for "no label" and is never predicted, if the class list has one."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> Sample: ...

    def at_rank(self, rank: int) -> Self:
        """The same panoramas, sampled at another rank."""
        if rank != self.rank:
            raise ValueError(
                f"{self.name} is at rank {self.rank}, and cannot be sampled at the model's rank {rank}"
            )
        return self

    def with_depth(self) -> "SphereDataset":
        """The same panoramas with metres for targets, and NaN where there is no depth."""
        if self.classes:
            raise ValueError(f"{self.name} has classes, and no depths")
        return self

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def fingerprint(self) -> str:
        """Text that differs whenever the panoramas do, so that a run is never resumed on other data.

        By default it is a checksum of up to 256 samples, evenly spaced and drawn under fixed random seeds.
        """
        digest = hashlib.sha256()
        with _seeded():
            for index in np.unique(
                np.linspace(0, len(self) - 1, _FINGERPRINTED).round().astype(int)
            ).tolist():
                digest.update(checksum(as_sample(self[index])).encode())
        return f"{self.name} of {len(self)}, {digest.hexdigest()[:16]}"

    def image(self, index: int, height: int = 512) -> Picture:
        """Colour, labels and up of one sample as an equirectangular image."""
        rgb, labels, up = map(as_numpy, as_sample(self[index]))
        return to_equirect(rgb, height), to_equirect(labels, height), up

    def true_image(self, index: int, height: int, rotation: RotationLike | None = None) -> Picture:
        """`image`, or the default one if that is a parent's, which knows nothing of this `__getitem__`.

        Only a dataset with a `drawer` applies a `rotation`.
        """
        if rotation is not None and (drawer := self.drawer()):
            return drawer.image(index, height, rotation)
        return self.image(index, height) if self.keeps("image") else SphereDataset.image(self, index, height)

    def keeps(self, shortcut: str) -> bool:
        """Whether a method was written with this dataset's samples in mind, and not only its parent's."""
        writers = (vars(kind) for kind in type(self).__mro__)
        return shortcut in next(names for names in writers if names.keys() & {shortcut, *self.sampled_by})

    sampled_by: tuple[str, ...] = ("__getitem__",)
    """The methods that make a sample."""

    def drawer(self) -> "Redrawn | None":
        """What can draw these panoramas afresh under a rotation, if anything can."""
        return None


class Redrawn(SphereDataset):
    """A dataset that draws its scenes, and so can turn them with no resampling."""

    @abstractmethod
    def batch(
        self,
        indices: Iterable[int],
        rotations: Iterable[RotationLike] | None = None,
        device: torch.device | str = "cpu",
    ) -> Sample:
        """Several panoramas, stacked, with one rotation each if given."""

    @abstractmethod
    def image(self, index: int, height: int = 512, rotation: RotationLike | None = None) -> Picture: ...

    def drawer(self) -> "Redrawn | None":
        return self if self.keeps("batch") else None

    def at_rank(self, rank: int) -> Self:
        node_count(rank)
        other = copy.copy(self)
        other.rank = rank
        return other


def turned_further(
    poses: Float[np.ndarray, "n 3 3"], rotations: Iterable[RotationLike] | None, item: str
) -> Float[np.ndarray, "n 3 3"]:
    """Each pose, and then its rotation if any are given. `item` is what a pose belongs to, for the error."""
    if rotations is None:
        return poses
    if len(matrices := as_matrices(rotations)) != len(poses):
        raise ValueError(f"give one rotation for each {item}, not {len(matrices)} for {len(poses)}")
    return matrices @ poses


@contextmanager
def _seeded() -> Iterator[None]:
    """So that a dataset which augments its own samples gives the same ones."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        np.random.seed(0)  # noqa: NPY002
        random.seed(0)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
