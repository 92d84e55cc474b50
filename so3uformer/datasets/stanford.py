"""Stanford2D3D (Armeni et al. 2017), read from the tree that its archives unpack to."""

import hashlib
import re
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from jaxtyping import Bool, Float, Float32, UInt8
from PIL import Image

from ..atomic import real_path
from ..classes import INDOOR_CLASSES, UNLABELLED
from ..geometry import rotate_equirect, to_sphere
from ..images.colour import invalidate
from ..images.files import StrPath, decode
from ..images.panoramas import open_photo
from ..images.sampling import photo_nodes, resize_labels
from ..jsonfiles import read_json
from .base import Sample, SphereDataset
from .batch import map_files
from .files import Entry, FileDataset
from .pose35 import AUTHORS_RECORD, pose35_rotation, read_record
from .text import read_lines

AREAS = ("1", "2", "3", "4", "5a", "5b", "6")
TEST_AREAS = {1: ("5a", "5b"), 2: ("2", "4"), 3: ("1", "3", "6")}
LABELS_FILE = "assets/semantic_labels.json"
AUTHORS_MASK = "stanford2d3d_mask_pretty.png"
AUTHORS_REPOSITORY = "the zhuqinfeng1999/SO3UFormer repository on GitHub"
NO_DATA = 0x0D0D0D
FARTHEST = 10.0
"""Metres. Published depth scores on this dataset leave out what is further away."""
_PER_METRE, _NO_DEPTH = 512, 65535


class Stanford2D3D(FileDataset):
    """The panoramas of Stanford2D3D, sampled as in the paper: colour bilinearly, labels by nearest pixel.

    Args:
        root: The folder that holds `area_1/` to `area_6/` and `assets/semantic_labels.json`.
        split: "train" or "test", and with `lists` also "val". None gives every panorama there is.
        fold: The official fold, 1 unless `lists` is given. They test on areas 5, 2+4 and 1+3+6.
        lists: The folder that holds the paper's `stanford2d3d_{train,val,test}.txt`.
        pose35_seed: If given, each panorama is tilted by its Pose35 rotation for this seed.
        mask: A black and white picture that marks the invalid region of every panorama, after any tilt, as
            in the authors' code. By default each one's own black caps are invalid, and turn with it.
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
        mask: StrPath | None = None,
        rank: int = 7,
    ) -> None:
        super().__init__(root, rank=rank, level=True, antialias=False, pose35_seed=pose35_seed)
        if fold is not None and lists is not None:
            raise ValueError("give a fold or list files, not both")
        self._class_of = _class_table(self.root / LABELS_FILE)
        self._shown = None if mask is None else _read_fixed_mask(Path(mask).expanduser())
        masking = b"" if self._shown is None else self._shown.tobytes()
        self._settings = hashlib.sha256(self._class_of.tobytes() + masking).hexdigest()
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

    @classmethod
    def as_published(cls, root: StrPath, repository: StrPath, split: str = "val", rank: int = 7) -> Self:
        """Pose35 as the authors read it. `repository` holds their list files and their mask, at any depth.

        `root` may be Stanford2D3D itself, or a Pose35 copy with seed 0, theirs or ours.
        """
        listed, mask = (_find(repository, name) for name in (f"stanford2d3d_{split}.txt", AUTHORS_MASK))
        record = read_record(place := real_path(root))
        if record and record["seed"]:
            raise ValueError(f"{root} was tilted with seed {record['seed']}, and the paper's Pose35 with 0")
        is_tilted = record or (place / AUTHORS_RECORD).is_file()
        return cls(
            root, split, lists=listed.parent, pose35_seed=None if is_tilted else 0, mask=mask, rank=rank
        )

    @property
    def label_settings(self) -> str:
        return self._settings

    def read(self, entry: Entry) -> tuple[Image.Image, UInt8[np.ndarray, "height width"]]:
        path, source = self.root / entry.mask, self.root / entry.photo
        photo = open_photo(source) if self._shown is None else decode(source).convert("RGB")
        semantic = decode(path)
        if semantic.size != photo.size or semantic.mode not in ("RGB", "RGBA", "P"):
            raise ValueError(f"{path} is not a colour picture of the size of its photograph")
        # Read as one little-endian word, the bytes B, G, R, 0 are the index R·65536 + G·256 + B.
        packed = (semantic if semantic.mode == "RGB" else semantic.convert("RGB")).tobytes("raw", "BGRX")
        index = np.frombuffer(packed, "<u4").reshape(photo.height, photo.width)
        past = index[index >= len(self._class_of) - 1]
        if (past != NO_DATA).any():
            raise ValueError(f"{path} holds index {past[past != NO_DATA][0]}, past the end of {LABELS_FILE}")
        if self._shown is None:
            photo = _without_caps(photo, pose35_rotation(entry.photo) if self._is_authors_pose35 else None)
        return photo, self._class_of.take(index, mode="clip")

    def _tilted(self, entry: Entry) -> tuple[Image.Image, UInt8[np.ndarray, "height width"]]:
        photo, labels = super()._tilted(entry)
        if self._shown is None:
            return photo, labels
        shown = resize_labels(self._shown, photo.size)
        return Image.fromarray(np.asarray(photo) * shown[..., None]), np.where(shown, labels, UNLABELLED)

    def with_depth(self, farthest: float = FARTHEST) -> "StanfordDepth":
        """With the depths of pano/depth/, up to `farthest` metres."""
        return StanfordDepth(self, farthest)

    def depth_nodes(self, entry: Entry) -> Float32[np.ndarray, " L"]:
        """Metres from the nearest pixel, turned with the picture. NaN where either has no data."""
        path = self.root / str(entry.depth)

        def read() -> np.ndarray:
            if (picture := decode(path)).mode not in ("I;16", "I") or picture.width != 2 * picture.height:
                raise ValueError(f"{path} is not a 16-bit depth panorama")
            steps, rotation = np.asarray(picture), self._rotation(entry)
            steps = to_sphere(steps if rotation is None else rotate_equirect(steps, rotation), self.rank)
            known = (
                photo_nodes(self._tilted(entry)[0], self.rank, False)[1] & (steps > 0) & (steps != _NO_DEPTH)
            )
            if self._shown is not None:
                known &= to_sphere(self._shown, self.rank) > 0
            return np.where(known, steps / _PER_METRE, np.nan).astype("<f4")[:, None].view(np.uint8)

        return self._cached(entry, path, read).view("<f4")[:, 0]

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


class StanfordDepth(SphereDataset):
    """What `Stanford2D3D.with_depth` gives."""

    def __init__(self, labelled: Stanford2D3D, farthest: float) -> None:
        if not farthest > 0:
            raise ValueError(f"farthest is a distance in metres, above 0, not {farthest!r}")
        self.labelled, self.farthest, self.rank = labelled, float(farthest), labelled.rank
        for entry in labelled.entries:
            if not (path := labelled.root / str(entry.depth)).is_file():
                raise FileNotFoundError(f"{path} is missing, and its photograph is there")

    def __len__(self) -> int:
        return len(self.labelled)

    def __getitem__(self, index: int) -> Sample:
        self.fingerprint  # noqa: B018 (names any bad file now)
        metres = torch.tensor(self.labelled.depth_nodes(self.labelled.entries[index]))
        return self.labelled[index]._replace(labels=metres.where(metres <= self.farthest, torch.nan))

    def at_rank(self, rank: int) -> Self:
        return self if rank == self.rank else type(self)(self.labelled.at_rank(rank), self.farthest)

    @property
    def name(self) -> str:
        return f"Stanford2D3D to {self.farthest:g} m"

    @cached_property
    def fingerprint(self) -> str:
        def digest(entry: Entry) -> bytes:
            return hashlib.sha256(self.labelled.depth_nodes(entry).tobytes()).digest()

        depths = b"".join(map_files(digest, self.labelled.entries, "Decoding depth"))
        return f"{self.name}, {hashlib.sha256(depths + self.labelled.fingerprint.encode()).hexdigest()[:16]}"


def is_stanford2d3d(root: StrPath) -> bool:
    return any(Path(root).expanduser().glob("area_*/pano"))


def sibling(photo: str, kind: str) -> str:
    """The path of the "semantic" or "depth" picture that goes with a photograph."""
    return photo.replace("/pano/rgb/", f"/pano/{kind}/").removesuffix("rgb.png") + f"{kind}.png"


def _find(repository: StrPath, name: str) -> Path:
    found = sorted(Path(repository).expanduser().rglob(name))
    if not found:
        raise FileNotFoundError(f"there is no {name} in {repository}; it is in {AUTHORS_REPOSITORY}")
    if len({path.read_bytes() for path in found}) > 1:
        raise ValueError(f"{repository} holds several {name} that differ: {', '.join(map(str, found))}")
    return found[0]


def _read_fixed_mask(path: Path) -> UInt8[np.ndarray, "H W"]:
    """1 where panoramas are valid, which is whichever colour covers the equator."""
    lit = np.asarray(decode(path).convert("L")) > 0
    if lit.shape[1] != 2 * len(lit):
        raise ValueError(
            f"{path} is {lit.shape[1]}×{len(lit)}, and a panorama's mask is twice as wide as high"
        )
    return (lit if lit[len(lit) // 2].mean() >= 0.5 else ~lit).astype(np.uint8)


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
    pixels = np.frombuffer(photo.tobytes("raw", photo.mode.ljust(4, "X")), "<u4").reshape(
        photo.height, photo.width
    )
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
