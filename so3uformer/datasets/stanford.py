"""Stanford2D3D (Armeni et al. 2017), read from the tree that its archives unpack to."""

import hashlib
import re
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, UInt8
from PIL import Image

from ..classes import INDOOR_CLASSES, UNLABELLED
from ..geometry import rotate_equirect
from ..images.panoramas import StrPath, decode, invalidate, open_photo
from ..jsonfiles import read_json
from .files import Entry, FileDataset
from .pose35 import pose35_rotation
from .text import read_lines

AREAS = ("1", "2", "3", "4", "5a", "5b", "6")
TEST_AREAS = {1: ("5a", "5b"), 2: ("2", "4"), 3: ("1", "3", "6")}
LABELS_FILE = "assets/semantic_labels.json"
NO_DATA = 0x0D0D0D


class Stanford2D3D(FileDataset):
    """The panoramas of Stanford2D3D, sampled as in the paper: colour bilinearly, labels by nearest pixel.

    Args:
        root: The folder that holds `area_1/` to `area_6/` and `assets/semantic_labels.json`.
        split: "train" or "test", and with `lists` also "val". None gives every panorama there is.
        fold: The official fold, 1 unless `lists` is given. They test on areas 5, 2+4 and 1+3+6.
        lists: The folder that holds the paper's `stanford2d3d_{train,val,test}.txt`.
        pose35_seed: If given, each panorama is tilted by its Pose35 rotation for this seed.
    """

    classes = INDOOR_CLASSES
    ignore_index = 0

    def __init__(
        self,
        root: StrPath,
        split: str | None = "train",
        *,
        fold: int | None = None,
        lists: StrPath | None = None,
        pose35_seed: int | None = None,
        rank: int = 7,
    ) -> None:
        super().__init__(root, rank=rank, level=True, antialias=False, pose35_seed=pose35_seed)
        if fold is not None and lists is not None:
            raise ValueError("give a fold or list files, not both")
        self._class_of = _class_table(self.root / LABELS_FILE)
        self._settings = hashlib.sha256(self._class_of.tobytes()).hexdigest()
        if split is None:
            photos = [photo for area in AREAS for photo in self._area(area)]
        elif lists is None:
            photos = self._fold(1 if fold is None else fold, split)
        else:
            photos = _listed(Path(lists).expanduser() / f"stanford2d3d_{split}.txt", self.root)
        if not photos:
            raise ValueError(f"found no {split or 'Stanford2D3D'} panoramas for {root}")
        self.entries = [Entry(photo, sibling(photo, "semantic"), sibling(photo, "depth")) for photo in photos]
        for entry in self.entries:
            if not (self.root / entry.mask).is_file():
                raise FileNotFoundError(f"{self.root / entry.mask} is missing, and its photograph is there")

    @property
    def label_settings(self) -> str:
        return self._settings

    def read(self, entry: Entry) -> tuple[Image.Image, UInt8[np.ndarray, "height width"]]:
        photo, path = open_photo(self.root / entry.photo), self.root / entry.mask
        semantic = decode(path)
        if semantic.size != photo.size or semantic.mode not in ("RGB", "RGBA", "P"):
            raise ValueError(f"{path} is not a colour picture of the size of its photograph")
        # Read as one little-endian word, the bytes B, G, R, 0 are the index R·65536 + G·256 + B.
        packed = (semantic if semantic.mode == "RGB" else semantic.convert("RGB")).tobytes("raw", "BGRX")
        index = np.frombuffer(packed, "<u4").reshape(photo.height, photo.width)
        past = index[index >= len(self._class_of) - 1]
        if (past != NO_DATA).any():
            raise ValueError(f"{path} holds index {past[past != NO_DATA][0]}, past the end of {LABELS_FILE}")
        tilt = pose35_rotation(entry.photo) if self._is_authors_pose35 else None
        return _without_caps(photo, tilt), self._class_of.take(index, mode="clip")

    def _area(self, area: str) -> list[str]:
        photos = (self.root / f"area_{area}/pano/rgb").glob("camera_*_rgb.png")
        return sorted(photo.relative_to(self.root).as_posix() for photo in photos)

    def _fold(self, fold: int, split: str) -> list[str]:
        if fold not in TEST_AREAS:
            raise ValueError(f"the official folds are 1, 2 and 3, not {fold!r}")
        if split not in ("train", "test"):
            raise ValueError(f"an official fold has a train and a test split, and no {split!r}")
        areas = {area: self._area(area) for area in AREAS if (area in TEST_AREAS[fold]) == (split == "test")}
        if missing := [f"area_{area}" for area, photos in areas.items() if not photos]:
            raise ValueError(
                f"fold {fold}'s {split} split needs {', '.join(missing)}, with pano/rgb/, in {self.root}"
            )
        return [photo for photos in areas.values() for photo in photos]


def is_stanford2d3d(root: StrPath) -> bool:
    return any(Path(root).expanduser().glob("area_*/pano"))


def sibling(photo: str, kind: str) -> str:
    """The path of the "semantic" or "depth" picture that goes with a photograph."""
    return photo.replace("/pano/rgb/", f"/pano/{kind}/").removesuffix("rgb.png") + f"{kind}.png"


def _listed(path: Path, root: Path) -> list[str]:
    """The photographs in a list file, each line of which holds an RGB path and then a depth path."""
    photos = []
    for number, line in read_lines(path):
        match = re.search(r"area_\w+/pano/rgb/[^/]+_rgb\.png", line.replace("\\", "/"))
        if not match:
            raise ValueError(
                f"{path}, line {number}: expected a path like area_1/pano/rgb/camera_..._rgb.png"
            )
        if not (root / match[0]).is_file():
            raise FileNotFoundError(f"{path}, line {number}: there is no {root / match[0]}")
        photos.append(match[0])
    return photos


def _class_table(path: Path) -> UInt8[np.ndarray, " instances+1"]:
    """The class of each instance, and last that of the pixels with no data."""
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is missing; it is in the alexsax/2D-3D-Semantics repository on GitHub"
        )
    names = read_json(path)
    if not isinstance(names, list) or not names:
        raise ValueError(f"{path} does not hold a list of names such as bookcase_103_office_24_5")
    ids = {name: index for index, name in enumerate(INDOOR_CLASSES) if index} | {"<UNK>": UNLABELLED}
    words = [str(name).partition("_")[0] for name in names]
    if unknown := [name for name, word in zip(names, words, strict=True) if word not in ids]:
        raise ValueError(
            f"{path} holds {unknown[0]!r}, which does not start with one of Stanford2D3D's classes"
        )
    return np.array([ids[word] for word in words] + [UNLABELLED], np.uint8)


def _without_caps(photo: Image.Image, tilt: Float[np.ndarray, "3 3"] | None) -> Image.Image:
    """Make the black round the poles invalid, in a picture that is level or has been turned by `tilt`."""
    pixels = np.frombuffer(photo.tobytes("raw", photo.mode.ljust(4, "X")), "<u4")
    pixels = pixels.reshape(photo.height, photo.width)
    black = (pixels & 0xFFFFFF) == 0
    if tilt is None:
        caps = _caps(black)
    else:  # the margin covers what two resamplings may shift
        caps = black & rotate_equirect(_caps(rotate_equirect(black, tilt.T), margin=2), tilt)
    invalidate(photo, caps | (pixels >> 24 == 0) if photo.mode == "RGBA" else caps)
    return photo


def _caps(black: Bool[np.ndarray, "H W"], margin: int = 0) -> Bool[np.ndarray, "H W"]:
    """The black that reaches a pole along its column, and `margin` rows more. A black chair is no cap."""
    caps = np.zeros_like(black)
    for source, target in (black, caps), (black[::-1], caps[::-1]):
        cap = np.ones(black.shape[1], bool)
        for row in range(len(black)):
            cap &= source[row]
            if not cap.any():
                break
            target[row : row + 1 + margin] |= cap
    return caps
