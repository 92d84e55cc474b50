"""The Earth and its climate zones: real labels on a sphere where latitude is a true cue."""

from functools import cache
from typing import Self

import numpy as np
import torch
from jaxtyping import UInt8
from PIL import Image, ImageChops

from .. import limits
from ..bundled import DATA
from ..classes import UNLABELLED
from ..geometry import node_count
from ..images.masks import read_mask
from ..images.panoramas import open_photo
from ..images.sampling import labelled_image, labelled_nodes
from .base import Picture, Sample, SphereDataset

EARTH_CLASSES = ("ocean", "continental", "temperate", "tropical", "polar", "arid")

HELD_OUT = {"val": (90, 120), "test": (-120, -60)}
"""Degrees east, from pole to pole: East Asia, and most of the Americas. Each holds all six classes."""


class Earth(SphereDataset):
    """NASA's Blue Marble, labelled with the ocean and the five main Köppen-Geiger groups.

    There is one Earth, so the splits are regions: every sample shows the whole globe, and has labels only in
    its split's longitudes. Sample 0 is the map as it is; the others are spun about the axis. `up` is north.

    Args:
        split: "train", "val" or "test", or None for labels everywhere.
        count: How many spins: 64 for "train", and otherwise 4.
    """

    classes = EARTH_CLASSES
    ignore_index = None

    def __init__(
        self, split: str | None = "train", *, count: int | None = None, seed: int = 0, rank: int = 5
    ) -> None:
        if split not in ("train", *HELD_OUT, None):
            raise ValueError(f"the Earth's splits are train, val and test, not {split!r}")
        count = (64 if split == "train" else 4) if count is None else count
        count = limits.whole_number("the count of spins", count, 1, limits.SPINS)
        node_count(rank)  # refuses a rank out of range
        self.split, self.seed, self.rank = split, seed, rank
        self._turns = np.append(0, np.random.default_rng(seed).random(count - 1))
        self._samples: dict[float, tuple[np.ndarray, np.ndarray]] = {}

    def __len__(self) -> int:
        return len(self._turns)

    def __getitem__(self, index: int) -> Sample:
        turn = self._turns[index]
        if turn not in self._samples:
            self._samples[turn] = labelled_nodes(*self._spun(turn), self.rank)
        rgb, labels = self._samples[turn]
        return Sample(torch.tensor(rgb), torch.tensor(labels), torch.tensor([0.0, 0.0, 1.0]))

    def image(self, index: int = 0, height: int = 512) -> Picture:
        """Colour, labels and up of one sample as an equirectangular image."""
        return *labelled_image(*self._spun(self._turns[index]), height), np.array([0, 0, 1], np.float32)

    def at_rank(self, rank: int) -> Self:
        return (
            self if rank == self.rank else type(self)(self.split, count=len(self), seed=self.seed, rank=rank)
        )

    @property
    def fingerprint(self) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return f"Earth({self.split!r}, count={len(self)}, seed={self.seed}, rank={self.rank})"

    def _spun(self, turn: float) -> tuple[Image.Image, UInt8[np.ndarray, "H W"]]:
        photo, labels = _maps(self.split)
        columns = int(turn * photo.width)
        return ImageChops.offset(photo, columns, 0), np.roll(labels, columns, axis=1)


@cache
def _maps(split: str | None) -> tuple[Image.Image, UInt8[np.ndarray, "H W"]]:
    photo = open_photo(DATA / "earth" / "earth.jpg")
    labels = read_mask(DATA / "earth" / "climate.png").values
    if split is None:
        return photo, labels
    longitude = (np.arange(photo.width) + 0.5) * 360 / photo.width - 180
    regions = {name: (west <= longitude) & (longitude < east) for name, (west, east) in HELD_OUT.items()}
    regions["train"] = ~(regions["val"] | regions["test"])
    return photo, np.where(regions[split], labels, np.uint8(UNLABELLED))
