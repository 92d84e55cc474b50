"""The files that `so3uformer segment` writes. It replaces only those that are still as it wrote them."""

import hashlib
import io
import json
import os
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import count
from pathlib import Path
from typing import Any

from PIL.PngImagePlugin import PngImageFile, putchunk

from ..atomic import real_path, write_whole
from ..images.masks import labels_image
from ..images.panoramas import encode
from .segmentation import Segmentation

_LABELS, _OVERLAY, _LEVELLED = _ENDINGS = "_labels.png", "_overlay.jpg", "_levelled.jpg"
_KEY = "so3uformer"
_FORMAT = 1
_PNG_HEADER = 33  # bytes: the signature and the IHDR chunk, after which the note goes


def write_results(result: Segmentation, photo: Path, out: Path, level: bool, pool: Executor) -> list[Path]:
    """Write the labels, the overlay and, with `level` and an up, the levelled picture; return the paths."""
    labels = pool.submit(encode, labels_image(result.labels, len(result.classes)), "PNG")
    overlay = encode(result.overlay(), "JPEG")
    files = {_LABELS: labels.result(), _OVERLAY: overlay}
    up = None if result.up is None else [round(float(x), 6) for x in result.up]
    if level and up:
        files[_LEVELLED] = encode(result.levelled_image().convert("RGB"), "JPEG", quality=92)

    source = _checksum(os.fsencode(real_path(photo)))
    stem, earlier = next(_usable_stems(out, photo.stem, source))
    checksums = {ending: _checksum(content) for ending, content in files.items()}
    if _LEVELLED not in files and up and earlier.get("up") == up:  # an earlier levelled picture still holds
        checksums = earlier["checksums"] | checksums
    else:
        (out / (stem + _LEVELLED)).unlink(missing_ok=True)
    about = {"format": _FORMAT, "source": source, "model": result.model, "classes": result.classes, "up": up}
    files[_LABELS] = _with_note(files[_LABELS], json.dumps(about | {"checksums": checksums}))
    for ending, content in files.items():
        write_whole(out / (stem + ending), content)
    return [out / (stem + ending) for ending in files]


def _usable_stems(out: Path, stem: str, source: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Of `stem`, `stem_2` and so on, those that are free or hold this photograph's untouched results."""
    for number in count(1):
        name = stem if number == 1 else f"{stem}_{number}"
        found = {ending: path for ending in _ENDINGS if os.path.lexists(path := out / (name + ending))}
        if not found:
            yield name, {}
        elif (about := _untouched(found)) and about["source"] == source:
            yield name, about


def _untouched(files: dict[str, Path]) -> dict[str, Any] | None:
    """The note in the labels file, if every file still has the checksum that it gives."""
    try:
        contents = {ending: path.read_bytes() for ending, path in files.items()}
        note = PngImageFile(io.BytesIO(contents[_LABELS])).info[_KEY]
        contents[_LABELS] = contents[_LABELS].replace(_chunk(note), b"", 1)
        about = json.loads(note)
        return about if all(_checksum(contents[end]) == about["checksums"][end] for end in files) else None
    except (OSError, SyntaxError, ValueError, KeyError):
        return None


def _with_note(png: bytes, note: str) -> bytes:
    return png[:_PNG_HEADER] + _chunk(note) + png[_PNG_HEADER:]


def _chunk(note: str) -> bytes:
    putchunk(chunk := io.BytesIO(), b"tEXt", f"{_KEY}\0{note}".encode())
    return chunk.getvalue()


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
