"""Write a Pose35 copy of a dataset."""

import hashlib
import json
import os
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from ..atomic import real_path, write_whole
from ..geometry import rotate_equirect
from ..images.files import SUFFIXES, StrPath, decode, encode
from ..images.masks import on_sphere
from ..images.panoramas import open_photo, origin_of
from ..images.sampling import turn_photo
from .batch import map_files
from .files import Entry
from .folder import LabelledFolder
from .pose35 import FORMAT, RECORD, pose35_rotation, read_record
from .stanford import LABELS_FILE, Stanford2D3D, is_stanford2d3d, sibling

_MADE_FROM = "so3uformer pose35"  # a PNG's text chunk: the checksum of the files that it was made from


def write_pose35(source: StrPath, destination: StrPath, seed: int = 0) -> int:
    """Copy Stanford2D3D or a labelled folder with colour, labels and depth tilted by the authors' rotations.

    Calling it again finishes a copy that was cut short, and follows what has changed, moved or gone in the
    source. `pose35.json` in the copy records every rotation. Returns how many panoramas this call wrote.
    """
    dataset: Stanford2D3D | LabelledFolder
    if is_stanford2d3d(source):
        dataset = Stanford2D3D(source, split=None, pose35_seed=seed)
    else:
        dataset = LabelledFolder(source, pose35_seed=seed)
    root, out = dataset.root, real_path(destination)
    earlier = _earlier_record(root, out, seed)
    outdated = _outdated(dataset, out, earlier["rotations"]) if earlier else []
    rotations = {_png(entry.photo): pose35_rotation(entry.photo, seed).tolist() for entry in dataset.entries}

    def write_record(complete: bool, rotations: dict[str, Any]) -> None:
        about = {"format": FORMAT, "source": root.name, "source_hash": _place(root), "seed": int(seed)}
        write_whole(out / RECORD, json.dumps(about | {"complete": complete, "rotations": rotations}).encode())

    write_record(False, (earlier["rotations"] if earlier else {}) | rotations)
    for path in *outdated, *out.rglob(".*.partial"):
        _remove(path, out)
    for text in root / "classes.txt", root / LABELS_FILE, *root.glob("stanford2d3d_*.txt"):
        if text.is_file():
            write_whole(out / text.relative_to(root), text.read_bytes())
    written = map_files(lambda entry: _tilt(dataset, entry, out, seed), dataset.entries, "Tilting")
    write_record(True, rotations)
    return sum(written)


def _place(root: Path) -> str:
    """Tells one source from another, without a path that would travel with the copy."""
    return hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


def _earlier_record(root: Path, out: Path, seed: int) -> dict[str, Any] | None:
    if out.is_relative_to(root):
        raise ValueError(f"{out} is inside the dataset; write the copy beside it")
    if record := read_record(out):
        place = record.get("source_hash") or _place(record["source"])  # the first release stored the path
        if (place, record["seed"]) != (_place(root), seed):
            which = record["source"] if place == _place(root) else f"another folder, {record['source']},"
            raise ValueError(f"{out} is a copy of {which} with seed {record['seed']}; use a new folder")
    elif out.exists() and any(not path.name.startswith(".") for path in out.iterdir()):
        raise ValueError(f"{out} holds other files; use a new folder")
    return record


def _outdated(dataset: Stanford2D3D | LabelledFolder, out: Path, recorded: dict[str, Any]) -> list[Path]:
    """The copy's pictures whose source has moved or gone. One that was never copied is not ours to delete."""
    wanted = {_png(name) for entry in dataset.entries for name in entry if name}
    ours = {
        name
        for photo in recorded
        for name in (
            photo,
            photo.replace("images/", "masks/", 1),
            sibling(photo, "semantic"),
            sibling(photo, "depth"),
        )
    }
    outdated = []
    for pattern in "images/**/*", "masks/**/*", "*/images/**/*", "*/masks/**/*", "area_*/pano/*/*":
        for path in sorted(out.glob(pattern)):
            name = path.relative_to(out).as_posix()
            if name in wanted or path.suffix.lower() not in SUFFIXES or "/." in name or path in outdated:
                continue
            if name not in ours and not _made_from(path):
                raise ValueError(f"{path} is not from {dataset.root}; move it out of the copy")
            outdated.append(path)
    return outdated


def _remove(path: Path, out: Path) -> None:
    """With the folders that this leaves empty: an empty split would be an error."""
    path.unlink()
    for folder in path.parents:
        if folder == out or any(folder.iterdir()):
            break
        folder.rmdir()


def _tilt(dataset: Stanford2D3D | LabelledFolder, entry: Entry, out: Path, seed: int) -> bool:
    """Write one panorama's files, unless they are all there and made from these very sources."""
    root = dataset.root
    names = [name for name in entry if name and (root / name).is_file()]  # depth is optional
    digest = hashlib.sha256(dataset.label_settings.encode())
    for name in names:
        digest.update((root / name).read_bytes())
    statuses = [(root / name).stat() for name in names]  # on Windows, ctime is that of the file's creation
    changed = max(max(status.st_ctime_ns, status.st_mtime_ns) for status in statuses)
    if all(_is_current(out / _png(name), digest.hexdigest(), changed) for name in names):
        return False

    rotation = pose35_rotation(entry.photo, seed)
    if isinstance(dataset, Stanford2D3D):
        photo, _ = dataset.read(entry)  # marks the black caps invalid while they are still at the poles
        mask = _moved(np.asarray(decode(root / entry.mask).convert("RGB")), rotation)
    else:
        photo = open_photo(root / entry.photo)
        mask = _moved_mask(dataset, root / entry.mask, photo, rotation)
    pictures = {entry.photo: turn_photo(photo, rotation), entry.mask: mask}
    if entry.depth in names:  # distance along the ray, which a rotation leaves as it is
        pictures[entry.depth] = _moved(np.asarray(decode(root / entry.depth)), rotation)
    text = PngInfo()
    text.add_text(_MADE_FROM, digest.hexdigest())
    if (tags := origin_of(photo).tags).tilt:  # so that the copy does not pass for level either
        text.add_itxt("XML:com.adobe.xmp", tags.pose)
    for name, picture in pictures.items():
        write_whole(out / _png(name), encode(picture, "PNG", pnginfo=text))
    return True


def _is_current(path: Path, digest: str, changed: int) -> bool:
    """A file with no checksum was edited since, or is from the first release. Its time has to do."""
    if made_from := _made_from(path):
        return made_from == digest
    return path.is_file() and path.stat().st_mtime_ns >= changed


def _made_from(path: Path) -> str | None:
    try:
        with PngImageFile(path) as image:
            return image.info.get(_MADE_FROM)
    except (OSError, SyntaxError):
        return None


def _moved_mask(dataset: LabelledFolder, path: Path, photo: Image.Image, rotation: np.ndarray) -> Image.Image:
    """Plain ids. Which of them mean no label is said when the copy is read, as it is for the source."""
    ids, clear = dataset.masks.ids(path)
    if ids.min() < 0 or ids.max() > 65535:
        raise ValueError(f"{path} holds ids outside 0 to 65535, which a PNG cannot store")
    mask = _moved(on_sphere(ids, photo, path).astype(np.uint8 if ids.max() < 256 else np.uint16), rotation)
    if clear:
        mask.info["transparency"] = clear[0]
    return mask


def _moved(ids: np.ndarray, rotation: np.ndarray) -> Image.Image:
    return Image.fromarray(rotate_equirect(ids, rotation))


def _png(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(".png"))
