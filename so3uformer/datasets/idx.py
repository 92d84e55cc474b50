"""A folder of the four IDX files in which MNIST and Fashion-MNIST come."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

_MOST_BYTES = 2**30
_DEPTHS = ("", "*/", "*/*/")  # torchvision keeps them in MNIST/raw/


def read_pair(folder: Path, part: str) -> tuple[UInt8[np.ndarray, "n 28 28"], UInt8[np.ndarray, " n"]]:
    """The pictures and labels of the `part` "train" or "t10k"."""
    paths = _find(folder, f"{part}-images", 3), _find(folder, f"{part}-labels", 1)
    images, labels = _read(paths[0], 3), _read(paths[1], 1)
    if images.shape != (len(labels), 28, 28) or not len(labels):
        raise ValueError(
            f"{paths[0]} has the shape {images.shape}, for {len(labels)} labels of 28×28 pictures"
        )
    if labels.max() > 9:
        raise ValueError(f"{paths[1]} has the label {labels.max()}, and there are ten classes")
    return images, labels


def holds_idx(folder: Path) -> bool:
    return bool(_candidates(folder, "train-images", 3) or _candidates(folder, "t10k-images", 3))


def _candidates(folder: Path, stem: str, axes: int) -> list[Path]:
    """Unpacking on Windows leaves a dot in place of the second dash."""
    patterns = (f"{depth}{stem}[-.]idx{axes}-ubyte{suffix}" for depth in _DEPTHS for suffix in ("", ".gz"))
    return [path for pattern in patterns for path in sorted(folder.glob(pattern)) if path.is_file()]


def _find(folder: Path, stem: str, axes: int) -> Path:
    found = _candidates(folder, stem, axes)
    if not found:
        raise FileNotFoundError(f"there is no {stem}-idx{axes}-ubyte in {folder}, plain or as .gz")
    nearest = {path.parent for path in found if len(path.parts) == len(found[0].parts)}
    if len(nearest) > 1:
        raise ValueError(
            f"{folder} holds several datasets; name one of {', '.join(sorted(map(str, nearest)))}"
        )
    return found[0]


def _read(path: Path, axes: int) -> np.ndarray:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read(_MOST_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged or cut short: {error}") from None
    start = 4 + 4 * axes
    if content[:4] != bytes([0, 0, 8, axes]) or len(content) < start:
        raise ValueError(f"{path} is not an IDX file of bytes with {axes} axes")
    shape = np.frombuffer(content, ">u4", axes, 4).tolist()
    if len(content) != start + math.prod(shape):
        raise ValueError(
            f"{path} is cut short, or over 1 GB: it should hold an array of shape {tuple(shape)}"
        )
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
