"""The files that `so3uformer segment` writes. It replaces only those that are still as it wrote them."""

import hashlib
import io
import json
import os
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile, putchunk

from ..atomic import real_path, write_whole
from ..images.files import encode
from ..images.masks import labels_image
from ..jsonfiles import plain
from .result import Segmentation

_ENDINGS = "_labels.png", "_overlay.jpg", "_levelled.jpg", "_legend.jpg", "_confidence.png", "_result.json"
_LABELS, _OVERLAY, _LEVELLED, _LEGEND, _CONFIDENCE, _SUMMARY = _ENDINGS
_GRID = (72, 36)  # of the confidence map in the JSON: cells of 5°
_KEY = "so3uformer"
_FORMAT = 1
_PNG_HEADER = 33  # bytes: the signature and the IHDR chunk, after which the note goes


class Extras(NamedTuple):
    """Which files to write, beside the labels and the overlay."""

    level: bool = False
    legend: bool = False
    json: bool = False


def write_results(result: Segmentation, photo: Path, out: Path, extras: Extras, pool: Executor) -> list[Path]:
    """Returns the paths. The levelled picture needs an up."""
    labels = pool.submit(encode, labels_image(result.labels, len(result.classes)), "PNG")
    overlay = result.overlay_jpeg()
    files = {_LABELS: labels.result(), _OVERLAY: overlay}
    up = None if result.up is None else [round(float(x), 6) for x in result.up]
    if extras.level and up:
        files[_LEVELLED] = result.levelled_jpeg()
    if extras.legend:
        files[_LEGEND] = encode(result.overlay(), "JPEG")
    if extras.json:
        levels = np.nan_to_num(result.confidence * 255).round().astype(np.uint8)
        files |= {_CONFIDENCE: encode(Image.fromarray(levels), "PNG"), _SUMMARY: _summary(result, up)}

    source = _checksum(os.fsencode(real_path(photo)))
    stem, earlier = next(_usable_stems(out, photo.stem, source))
    checksums = {ending: _checksum(content) for ending, content in files.items()}
    same_labels = earlier.get("checksums", {}).get(_LABELS) == checksums[_LABELS]
    same_up = bool(up) and earlier.get("up") == up
    for ending in (ending for ending in _ENDINGS if ending not in files):
        holds = same_up if ending == _LEVELLED else same_labels and earlier["up"] == up
        if holds and ending in earlier["checksums"]:
            checksums[ending] = earlier["checksums"][ending]
        else:
            (out / (stem + ending)).unlink(missing_ok=True)
    about = {"format": _FORMAT, "source": source, "model": result.model, "classes": result.classes, "up": up}
    files[_LABELS] = _with_note(files[_LABELS], json.dumps(about | {"checksums": checksums}))
    for ending, content in files.items():
        write_whole(out / (stem + ending), content)
    return [out / (stem + ending) for ending in files]


def _summary(result: Segmentation, up: list[float] | None) -> bytes:
    about = {
        "format": _FORMAT,
        "model": result.model,
        "classes": result.classes,
        "up": up,
        "tilt": result.tilt,
    }
    shares = {name: round(share, 5) for name, share in result.shares.items()}
    confidence = result.confidence_at(_GRID).astype(float).round(3)
    return json.dumps(plain(about | {"shares": shares, "confidence": confidence})).encode()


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
