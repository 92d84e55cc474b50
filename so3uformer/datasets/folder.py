"""A user's own labelled panoramas."""

from functools import partial
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from ..images.files import StrPath
from ..images.masks import on_sphere
from ..images.panoramas import open_photo, origin_of
from ..images.placing import check_fov
from .class_list import read_classes
from .files import Entry, FileDataset
from .layout import pairs, pictures, split_folders
from .mask_ids import MaskReader

_LEVEL_ENOUGH = 2.0  # degrees: a tripod misses by about one


class LabelledFolder(FileDataset):
    """A folder with `classes.txt`, `images/` and `masks/`, where a mask has the name of its image.

    Args:
        root: The folder. With splits, `images/` and `masks/` are in its `train/`, `val/` and `test/`.
        split: One of those, or None for every panorama.
        ignore: The id that means "no label", as 255 then does too. Without it, every id is a class, 0 too.
        level: Whether the panoramas are level. If so their up is +z, and otherwise it is not known. A
            picture whose own tags say that it is tilted is then an error.
        fov: The degrees from left to right of pictures that no tags place, as for `read_panorama`.
        antialias: Whether to filter a photograph that is finer than the sphere, as `segment` does.
        pose35_seed: If given, each panorama is tilted by its Pose35 rotation for this seed.
    """

    def __init__(
        self,
        root: StrPath,
        split: str | None = None,
        *,
        ignore: int | None = None,
        level: bool = False,
        fov: float | None = None,
        antialias: bool = True,
        pose35_seed: int | None = None,
        rank: int = 5,
    ) -> None:
        super().__init__(root, rank=rank, level=level, antialias=antialias, pose35_seed=pose35_seed)
        if not (self.root / "classes.txt").is_file():
            raise FileNotFoundError(
                f"{root} has no classes.txt, which names the classes, one a line from id 0"
            )
        check_fov(fov)
        self.fov, listed = fov, read_classes(self.root / "classes.txt")
        self.classes, self.ignore = listed.names, ignore
        self.ignore_index = ignore if ignore in range(len(self.classes)) else None

        splits = split_folders(self.root)
        if split is not None and split not in splits:
            raise ValueError(f"{root} has no {split}/images/; its splits are: {', '.join(splits) or 'none'}")
        folders = list(splits.values()) or [self.root]
        self.entries = [
            entry for part in ([splits[split]] if split else folders) for entry in pairs(self.root, part)
        ]
        self.masks = MaskReader(listed, ignore, partial(_masks_in, folders))

    @staticmethod
    def splits(root: StrPath) -> list[str]:
        """Which of train, val and test the folder has."""
        return list(split_folders(Path(root).expanduser()))

    @property
    def label_settings(self) -> str:
        return f"{len(self.classes)} {self.masks.void} {self.masks.classes.colours}"

    @property
    def photo_settings(self) -> str:
        return f"{self.fov} {self.level}"

    def read(self, entry: Entry) -> tuple[Image.Image, UInt8[np.ndarray, "height width"]]:
        photo, path = open_photo(self.root / entry.photo, self.fov), self.root / entry.mask
        if self.level and (tilt := origin_of(photo).tags.tilt) > _LEVEL_ENOUGH:
            raise ValueError(
                f"{self.root / entry.photo} is not level: its pose tags give a tilt of {tilt:.0f}°, which "
                "viewers undo. Export it with the horizon corrected, or do not call the folder level"
            )
        return photo, on_sphere(self.masks.labels(path), photo, path)


def _masks_in(folders: list[Path]) -> list[Path]:
    return [path for folder in folders for path in pictures(folder / "masks").values()]
