"""A user's own labelled panoramas."""

import unicodedata
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from ..classes import UNLABELLED
from .files import Entry, FileDataset
from .images import SUFFIXES, StrPath, open_photo
from .masks import read_mask
from .text import read_classes

_CLUTTER = {"thumbs.db", "desktop.ini"}
_SIDECARS = {".txt", ".json", ".xmp", ".xml", ".csv", ".md"}


class LabelledFolder(FileDataset):
    """A folder with `classes.txt`, `images/` and `masks/`, where a mask has the name of its image.

    Args:
        root: The folder. With splits, `images/` and `masks/` are in its `train/`, `val/` and `test/`.
        split: One of those, or None for every panorama.
        ignore: The id that means "no label". Without it, every id is a class, 0 too.
        level: Whether the panoramas are level. If so their up is +z, and otherwise it is not known.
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
        antialias: bool = True,
        pose35_seed: int | None = None,
        rank: int = 5,
    ) -> None:
        super().__init__(root, rank=rank, level=level, antialias=antialias, pose35_seed=pose35_seed)
        if not (self.root / "classes.txt").is_file():
            raise FileNotFoundError(
                f"{root} has no classes.txt, which names the classes, one a line from id 0"
            )
        self.classes = read_classes(self.root / "classes.txt")
        self.ignore = ignore
        self.ignore_index = ignore if ignore in range(len(self.classes)) else None

        splits = self.splits(self.root)
        if split is not None and split not in splits:
            raise ValueError(f"{root} has no {split}/images/; its splits are: {', '.join(splits) or 'none'}")
        parts = [split] if split else splits or [""]
        self.entries = [entry for part in parts for entry in _pairs(self.root, self.root / part)]

    @staticmethod
    def splits(root: StrPath) -> list[str]:
        """Which of train, val and test the folder has."""
        return [
            name for name in ("train", "val", "test") if (Path(root).expanduser() / name / "images").is_dir()
        ]

    @property
    def label_settings(self) -> str:
        return f"{len(self.classes)} {self.ignore}"

    def read(self, entry: Entry) -> tuple[Image.Image, UInt8[np.ndarray, "height width"]]:
        photo = open_photo(self.root / entry.photo)
        ids = read_mask(self.root / entry.mask, photo)
        ignored = ids == self.ignore if self.ignore is not None else np.False_
        wrong = ((ids < 0) | (ids >= len(self.classes))) & ~ignored
        if wrong.any():
            found = ids.flat[wrong.argmax()]
            raise ValueError(
                f"{self.root / entry.mask} holds id {found}, and classes.txt names 0 to "
                f"{len(self.classes) - 1}; if it means no label, set ignore to {found}"
            )
        return photo, np.where(ignored, np.uint8(UNLABELLED), ids.astype(np.uint8, copy=False))


def _pairs(root: Path, folder: Path) -> list[Entry]:
    photos, masks = _pictures(folder / "images"), _pictures(folder / "masks")
    for these, those, lacking in (photos, masks, "mask"), (masks, photos, "image"):
        if alone := sorted(these.keys() - those.keys()):
            others = f", nor have {len(alone) - 1} more" if len(alone) > 1 else ""
            raise ValueError(
                f"{these[alone[0]]} has no {lacking} of the same name in {folder / lacking}s{others}"
            )
    return [
        Entry(*(side[name].relative_to(root).as_posix() for side in (photos, masks)))
        for name in sorted(photos)
    ]


def _pictures(folder: Path) -> dict[str, Path]:
    """The pictures in a folder and below it, by their path without its suffix."""
    found: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        inside, suffix = path.relative_to(folder), path.suffix.lower()
        hidden = any(part.startswith(".") for part in inside.parts)
        if hidden or path.name.lower() in _CLUTTER or suffix in _SIDECARS or path.is_dir():
            continue
        if suffix not in SUFFIXES:
            raise ValueError(f"{path} is not a JPEG, PNG, WebP or TIFF file; convert it or move it out")
        name = unicodedata.normalize("NFC", inside.with_suffix("").as_posix())  # macOS splits accents off
        if found.setdefault(name, path) != path:
            raise ValueError(f"{found[name]} and {path} have the same name; keep one")
    if not found:
        raise ValueError(f"there are no pictures in {folder}")
    return found
