"""Any torch dataset of pairs as a `SphereDataset`."""

import bisect
from collections.abc import Iterable, Sequence, Sized
from itertools import accumulate
from typing import Any, Self

import torch
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset

from ..geometry import RotationLike, rank_of
from ..integrity import checksum
from .base import Picture, Redrawn, Sample, SphereDataset, as_sample

_MIXED_RANKS = -1  # no model's, so the parts are sampled again


def as_dataset(dataset: Any) -> SphereDataset:
    """A `Subset` or `ConcatDataset` keeps what its parts know: their classes, and how to change rank."""
    if isinstance(dataset, DataLoader | IterableDataset | str) or not isinstance(dataset, Sized):
        raise ValueError(
            "expected a dataset with a length, such as Rooms or a list of pairs, not "
            f"{type(dataset).__name__}"
        )
    if not len(dataset):
        raise ValueError("the dataset is empty")
    if isinstance(dataset, SphereDataset):
        return dataset
    if isinstance(dataset, Subset) and type(dataset).__getitem__ is Subset.__getitem__:
        return Selection(as_dataset(dataset.dataset), [int(index) for index in dataset.indices])
    if isinstance(dataset, ConcatDataset) and type(dataset).__getitem__ is ConcatDataset.__getitem__:
        return Joined([as_dataset(part) for part in dataset.datasets])
    return Pairs(dataset)


class Pairs(SphereDataset):
    """Anything with a length whose items are (x, y), at the rank of its first x."""

    def __init__(self, pairs: Any) -> None:
        self.pairs = pairs
        self.rank = rank_of(len(self[0].rgb))

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> Sample:
        return as_sample(self.pairs[index])

    @property
    def name(self) -> str:
        return type(self.pairs).__name__


class Selection(Redrawn):
    """Some of a dataset's panoramas."""

    def __init__(self, whole: SphereDataset, indices: Sequence[int]) -> None:
        self.whole, self.indices = whole, indices
        self.rank, self.classes, self.ignore_index = whole.rank, whole.classes, whole.ignore_index

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Sample:
        return self.whole[self.indices[index]]

    def at_rank(self, rank: int) -> Self:
        return type(self)(self.whole.at_rank(rank), self.indices)

    def with_depth(self) -> Self:
        return type(self)(self.whole.with_depth(), self.indices)

    @property
    def name(self) -> str:
        return f"part of {self.whole.name}"

    @property
    def fingerprint(self) -> str:
        return f"{len(self)} of {self.whole.fingerprint}, {checksum(self.indices)[:16]}"

    def drawer(self) -> Redrawn | None:
        return self if self.whole.drawer() else None

    def batch(
        self,
        indices: Iterable[int],
        rotations: Iterable[RotationLike] | None = None,
        device: torch.device | str = "cpu",
    ) -> Sample:
        drawer = self.whole.drawer()
        assert drawer is not None
        return drawer.batch([self.indices[index] for index in indices], rotations, device)

    def image(self, index: int, height: int = 512, rotation: RotationLike | None = None) -> Picture:
        return self.whole.true_image(self.indices[index], height, rotation)


class Joined(SphereDataset):
    """One dataset after another."""

    def __init__(self, parts: Sequence[SphereDataset]) -> None:
        if len({(tuple(part.classes), part.ignore_index) for part in parts if part.classes}) > 1:
            raise ValueError("datasets that are joined must have the same classes, and ignore the same one")
        first = next((part for part in parts if part.classes), parts[0])
        self.classes, self.ignore_index = first.classes, first.ignore_index
        self.rank = first.rank if all(part.rank == first.rank for part in parts) else _MIXED_RANKS
        self.parts, self._starts = parts, [0, *accumulate(map(len, parts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Sample:
        part, within = self._find(index)
        return part[within]

    def at_rank(self, rank: int) -> Self:
        return type(self)([part if part.rank == rank else part.at_rank(rank) for part in self.parts])

    def with_depth(self) -> Self:
        return type(self)([part.with_depth() for part in self.parts])

    @property
    def name(self) -> str:
        return " and ".join(part.name for part in self.parts)

    @property
    def fingerprint(self) -> str:
        return "; ".join(part.fingerprint for part in self.parts)

    def image(self, index: int, height: int = 512) -> Picture:
        part, within = self._find(index)
        return part.true_image(within, height)

    def _find(self, index: int) -> tuple[SphereDataset, int]:
        index = range(len(self))[index]
        number = bisect.bisect_right(self._starts, index) - 1
        return self.parts[number], index - self._starts[number]
