"""Write a Pose35 copy of a dataset."""

import json
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from ..atomic import write_whole
from ..geometry import rotate_equirect
from .batch import map_files
from .files import Entry, FileDataset
from .folder import LabelledFolder
from .images import StrPath, decode, encode, open_photo
from .masks import read_mask
from .pose35 import FORMAT, RECORD, pose35_rotation, read_record
from .sampling import turn_photo
from .stanford import LABELS_FILE, Stanford2D3D, is_stanford2d3d


def write_pose35(source: StrPath, destination: StrPath, seed: int = 0) -> int:
    """Copy Stanford2D3D or a labelled folder with colour, labels and depth tilted by the authors' rotations.

    Calling it again finishes a copy that was cut short, and renews the panoramas whose source has changed.
    `pose35.json` in the copy records every rotation. Returns how many panoramas this call wrote.
    """
    dataset: FileDataset
    if is_stanford2d3d(source):
        dataset = Stanford2D3D(source, split=None, pose35_seed=seed)
    else:
        dataset = LabelledFolder(source, pose35_seed=seed)
    root, out = dataset.root, Path(destination).expanduser().resolve()
    _check_destination(root, out, seed)

    rotations = {_png(entry.photo): pose35_rotation(entry.photo, seed).tolist() for entry in dataset.entries}

    def write_record(complete: bool) -> None:
        record = {
            "format": FORMAT,
            "source": str(root),
            "seed": seed,
            "complete": complete,
            "rotations": rotations,
        }
        write_whole(out / RECORD, json.dumps(record).encode())

    write_record(complete=False)
    for partial in out.rglob(".*.partial"):
        partial.unlink()
    for text in root / "classes.txt", root / LABELS_FILE, *root.glob("stanford2d3d_*.txt"):
        if text.is_file():
            write_whole(out / text.relative_to(root), text.read_bytes())
    written = map_files(lambda entry: _tilt(dataset, entry, out, seed), dataset.entries, "Tilting")
    write_record(complete=True)
    return sum(written)


def _check_destination(root: Path, out: Path, seed: int) -> None:
    if out.is_relative_to(root):
        raise ValueError(f"{out} is inside the dataset; write the copy beside it")
    if record := read_record(out):
        if (record["source"], record["seed"]) != (str(root), seed):
            raise ValueError(
                f"{out} is a copy of {record['source']} with seed {record['seed']}; use a new folder"
            )
    elif out.exists() and any(not path.name.startswith(".") for path in out.iterdir()):
        raise ValueError(f"{out} holds other files; use a new folder")


def _tilt(dataset: FileDataset, entry: Entry, out: Path, seed: int) -> bool:
    """Write one panorama's files, unless they are all there and newer than their sources."""
    root = dataset.root
    names = [name for name in entry if name and (root / name).is_file()]  # depth is optional
    changed = max((root / name).stat().st_ctime_ns for name in names)
    if all(
        (out / _png(name)).is_file() and (out / _png(name)).stat().st_mtime_ns >= changed for name in names
    ):
        return False

    rotation = pose35_rotation(entry.photo, seed)
    if isinstance(dataset, Stanford2D3D):
        photo, _ = dataset.read(entry)  # marks the black caps invalid while they are still at the poles
        mask = np.asarray(decode(root / entry.mask).convert("RGB"))
    else:
        photo = open_photo(root / entry.photo)
        mask = read_mask(root / entry.mask, photo)
        if mask.min() < 0 or mask.max() > 65535:
            raise ValueError(f"{root / entry.mask} holds ids outside 0 to 65535, which a PNG cannot store")
        mask = mask.astype(np.uint8 if mask.max() < 256 else np.uint16)
    pictures = {entry.photo: turn_photo(photo, rotation), entry.mask: _moved(mask, rotation)}
    if entry.depth in names:  # distance along the ray, which a rotation leaves as it is
        pictures[entry.depth] = _moved(np.asarray(decode(root / entry.depth)), rotation)
    for name, picture in pictures.items():
        write_whole(out / _png(name), encode(picture, "PNG"))
    return True


def _moved(ids: np.ndarray, rotation: np.ndarray) -> Image.Image:
    return Image.fromarray(rotate_equirect(ids, rotation))


def _png(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(".png"))
