"""What every dataset gives to training and evaluation."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

from jaxtyping import Float32, UInt8
from torch import Tensor
from torch.utils.data import Dataset

from ..classes import UNLABELLED


class Sample(NamedTuple):
    """One panorama on the nodes of an icosphere. A DataLoader stacks each field into a batch."""

    rgb: Float32[Tensor, "*batch nodes 3"]
    """Colour in [0, 1]; black where the picture is invalid."""
    labels: UInt8[Tensor, "*batch nodes"]
    """Indices into the dataset's `classes`, or `UNLABELLED`."""
    up: Float32[Tensor, "*batch 3"]
    """The unit vector against gravity, or zero where the scene has none or it is not known."""


class SphereDataset(Dataset[Sample], ABC):
    """Labelled panoramas, sampled at one rank. An index past the end raises `IndexError`."""

    rank: int
    classes: tuple[str, ...]
    ignore_index: int | None
    """The class that only stands for "no label" and is never predicted, if the class list has one."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> Sample: ...

    @abstractmethod
    def at_rank(self, rank: int) -> Self:
        """The same panoramas, sampled at another rank."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Text that differs whenever the panoramas do, so that a run is never resumed on other data."""

    def check_labelled(self) -> None:
        """Refuse a dataset in which no node has a label: it would teach nothing, and have no score."""
        if not any((self[index].labels != UNLABELLED).any() for index in range(len(self))):
            raise ValueError(f"no node of {self!r} has a label; check which id is ignored")
