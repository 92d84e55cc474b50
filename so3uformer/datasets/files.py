"""What the datasets made of image files share: decoding each panorama once, and Pose35 on the fly."""

import copy
import hashlib
import os
import random
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from jaxtyping import Float, Float32, UInt8
from PIL import Image

from ..atomic import real_path
from ..geometry import node_count, rotate_equirect
from ..images.files import StrPath
from ..images.sampling import labelled_image, labelled_nodes, turn_photo
from .base import Picture, Sample, SphereDataset
from .batch import map_files
from .cache import cached_nodes
from .pose35 import AUTHORS_RECORD, pose35_rotation, recorded_rotations


class Entry(NamedTuple):
    """The files of one panorama, as paths from the dataset's root with `/`."""

    photo: str
    mask: str
    depth: str | None = None


class FileDataset(SphereDataset):
    """Pairs of photograph and mask. The first use decodes them all into the cache, and names any bad file."""

    entries: Sequence[Entry]

    def __init__(
        self, root: StrPath, *, rank: int, level: bool, antialias: bool, pose35_seed: int | None
    ) -> None:
        node_count(rank)  # refuses a rank out of range
        self.root = real_path(root)
        if not self.root.is_dir():
            raise FileNotFoundError(f"there is no folder {root}")
        self.rank, self.level, self.antialias, self.pose35_seed = rank, level, antialias, pose35_seed
        self._recorded = recorded_rotations(self.root)
        self._is_authors_pose35 = (self.root / AUTHORS_RECORD).is_file()
        if (self._recorded or self._is_authors_pose35) and pose35_seed is not None:
            raise ValueError(f"{root} is a Pose35 copy already; tilting it again would go past 35°")

    @abstractmethod
    def read(self, entry: Entry) -> tuple[Image.Image, UInt8[np.ndarray, "height width"]]:
        """The photograph, as from `open_photo`, and its labels, which may have another size."""

    @property
    @abstractmethod
    def label_settings(self) -> str:
        """Text that differs whenever the same mask would give other labels."""

    @property
    def photo_settings(self) -> str:
        """The same for a photograph, and for whether it is accepted."""
        return ""

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Sample:
        entry = self.entries[index]
        self.fingerprint  # noqa: B018 (a bad file is named before the first sample, not hours into a run)
        nodes = self._nodes(entry)
        fields = np.divide(nodes[:, :3], 255, dtype=np.float32), nodes[:, 3].copy(), self._up(entry)
        return Sample(*map(torch.from_numpy, fields))

    def image(self, index: int, height: int = 512) -> Picture:
        """Colour, labels and up of one panorama as an equirectangular image, straight from its files."""
        entry = self.entries[index]
        return *labelled_image(*self._tilted(entry), height), self._up(entry)

    def at_rank(self, rank: int) -> Self:
        if rank == self.rank:
            return self
        node_count(rank)
        other = copy.copy(self)
        other.rank = rank
        vars(other).pop("fingerprint", None)
        return other

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the decoded panoramas, which a move or a copy of the folder leaves as it is."""

        def digest(entry: Entry) -> tuple[Entry, bytes]:
            return entry, hashlib.sha256(self._nodes(entry).tobytes() + self._up(entry).tobytes()).digest()

        # The processes of one torchrun go in different orders, and so share the decoding.
        order = random.Random(os.environ.get("RANK", "0")).sample(self.entries, len(self))
        digests = dict(map_files(digest, order, "Decoding"))
        content = b"".join(digests[entry] for entry in self.entries) + ascii(self.classes).encode()
        return f"{type(self).__name__} of {len(self)}, {hashlib.sha256(content).hexdigest()[:16]}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} panoramas in {self.root}, at rank {self.rank}>"

    def _nodes(self, entry: Entry) -> UInt8[np.ndarray, "L 4"]:
        def decode() -> np.ndarray:
            rgb, labels = labelled_nodes(*self._tilted(entry), self.rank, self.antialias)
            return np.column_stack([np.rint(rgb * 255).astype(np.uint8), labels])

        return self._cached(entry, self.root / entry.mask, decode)

    def _cached(
        self, entry: Entry, targets: Path, make: Callable[[], np.ndarray]
    ) -> UInt8[np.ndarray, "L 4"]:
        """What `make` gives for the photograph and a file of its `targets`, under this dataset's settings."""
        tilt = None if self.pose35_seed is None else (self.pose35_seed, entry.photo)
        settings = ascii(
            (
                type(self).__name__,
                self.label_settings,
                self.photo_settings,
                self.antialias,
                tilt,
                self._is_authors_pose35,
            )
        )
        return cached_nodes((self.root / entry.photo, targets), settings, node_count(self.rank), make)

    def _tilted(self, entry: Entry) -> tuple[Image.Image, UInt8[np.ndarray, "height width"]]:
        """Tilting the pictures, not the nodes, gives exactly the samples of a written Pose35 copy."""
        (photo, labels), rotation = self.read(entry), self._rotation(entry)
        if rotation is None:
            return photo, labels
        return turn_photo(photo, rotation), rotate_equirect(labels, rotation)

    def _rotation(self, entry: Entry) -> Float[np.ndarray, "3 3"] | None:
        return None if self.pose35_seed is None else pose35_rotation(entry.photo, self.pose35_seed)

    def _up(self, entry: Entry) -> Float32[np.ndarray, "3"]:
        rotation = self._recorded.get(entry.photo, self._rotation(entry))
        if self._is_authors_pose35:
            rotation = pose35_rotation(entry.photo)
        known = self.level and (entry.photo in self._recorded or not self._recorded)
        up = np.array([0, 0, known], np.float32)
        return up if rotation is None else (rotation @ up).astype(np.float32)
