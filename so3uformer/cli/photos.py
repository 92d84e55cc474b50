"""The photographs that a command line names: files, folders, and wildcards that no shell has expanded."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..atomic import real_path
from ..images.files import EXPLAINED, SUFFIXES

_RESULT = re.compile(r"(.*)_(labels\.png|overlay\.jpg|levelled\.jpg|legend\.jpg|confidence\.png)")


def find_photos(names: Iterable[Path]) -> tuple[list[Path], list[ValueError]]:
    """Each photograph once, and an error for each folder or wildcard that has none."""
    photos, errors = dict[Path, Path](), []
    for name in map(Path.expanduser, names):
        if name.is_dir():
            found, where = (
                _pictures(name.iterdir()),
                f'in {name}; for the folders inside it, give "{name / "**"}"',
            )
        elif not os.path.lexists(name) and re.search(r"[*?]|\[.+\]", str(name)):
            found, where = _pictures(map(Path, glob.glob(str(name), recursive=True))), f"that match {name}"  # noqa: PTH207
        else:
            found, where = [name], ""
        if not found:
            errors.append(ValueError(f"there are no photographs {where}"))
        photos |= {real_path(photo): photo for photo in found}
    return list(photos.values()), errors


def _pictures(paths: Iterable[Path]) -> list[Path]:
    """Without hidden files, or the results of an earlier run."""
    return sorted(
        path
        for path in paths
        if path.suffix.lower() in SUFFIXES + EXPLAINED and path.is_file() and path.name[0] != "."
        if not (
            (result := _RESULT.fullmatch(path.name)) and path.with_name(f"{result[1]}_labels.png").exists()
        )
    )
