"""Where the files of a labelled folder are. Nothing that looks like data is passed over in silence."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ..images.files import EXPLAINED, KINDS, SUFFIXES
from .files import Entry

_SPLIT_OF = {
    "train": "train", "training": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
_KINDS = ("images", "masks")
_CLUTTER = {"thumbs.db", "desktop.ini"}
_SIDECARS = {".txt", ".json", ".xmp", ".xml", ".csv", ".md"}


def holds_panoramas(root: Path) -> bool:
    """Whether a folder looks like someone's data, complete or not, rather than like a folder of runs."""
    marks = {"classes.txt", *_KINDS}
    return root.is_dir() and any(
        path.name in marks or path.suffix.lower() in SUFFIXES or (path / "images").is_dir()
        for path in root.iterdir()
    )


def split_folders(root: Path) -> dict[str, Path]:
    """The folders of those of train, val and test that are there. With none, the pictures are at the top."""
    folders = [path for path in sorted(root.glob("[!.]*")) if path.is_dir() and path.name not in _KINDS]
    named = [path for path in folders if path.name.lower() in _SPLIT_OF]
    if not any((path / kind).is_dir() for path in named for kind in _KINDS):
        named = []
    splits: dict[str, Path] = {}
    for path in named:
        if any(path.iterdir()) and splits.setdefault(split := _SPLIT_OF[path.name.lower()], path) != path:
            raise ValueError(f"{splits[split]} and {path} are both the {split} split; merge them")
    for path in folders:
        is_data = all((path / kind).is_dir() for kind in _KINDS) and not (path / "classes.txt").exists()
        if is_data and path not in named:
            raise ValueError(
                f"{path} holds images and masks, and is not train, val or test; rename or move it"
            )
    if splits and any(next((root / kind).glob("[!.]*"), None) for kind in _KINDS):
        other = next(iter(splits.values())).name
        raise ValueError(
            f"{root} has both images/ and {other}/; move images/ and masks/ into a split, such as train/"
        )
    return {split: splits[split] for split in ("train", "val", "test") if split in splits}


def pairs(root: Path, folder: Path) -> list[Entry]:
    """Each picture under `folder`/images, with the mask of the same name."""
    photos, masks = (pictures(folder / kind) for kind in _KINDS)
    for kind, found in zip(_KINDS, (photos, masks), strict=True):
        if not found:
            raise ValueError(f"there are no pictures in {folder / kind}")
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


def pictures(folder: Path) -> dict[str, Path]:
    """The pictures in a folder and below it, by their path without its suffix."""
    found: dict[str, Path] = {}
    for path in _files(folder, ()) if folder.is_dir() else ():
        suffix = path.suffix.lower()
        if path.name.lower() in _CLUTTER or suffix in _SIDECARS:
            continue
        if not path.exists():
            raise ValueError(f"{path} is a link that leads nowhere")
        if suffix not in SUFFIXES + EXPLAINED:
            raise ValueError(f"{path} is not a {KINDS} file; convert it or move it out")
        inside = path.relative_to(folder).with_suffix("").as_posix()
        name = unicodedata.normalize("NFC", inside)  # macOS splits accents off
        if found.setdefault(name, path) != path:
            raise ValueError(f"{found[name]} and {path} have the same name; keep one")
    return found


def _files(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Every file that is not hidden, through links too."""
    if any(path.is_relative_to(folder.resolve()) for path in above):
        raise ValueError(f"{folder} is a link to a folder that holds it")
    for path in sorted(folder.iterdir()):
        if not path.name.startswith("."):
            yield from _files(path, (*above, folder.resolve())) if path.is_dir() else [path]
