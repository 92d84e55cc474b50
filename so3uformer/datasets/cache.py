"""Panoramas that were decoded to the sphere before, one small file each.

A record is replaced whole, so any number of processes can fill one cache at once. It starts with the
stamp of the files that it was made from, and is made again when they have changed.
"""

import hashlib
import os
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from ..atomic import write_whole

_FORMAT = 3  # rises whenever the same files come to be read in another way
_HAS_CHANGE_TIME = os.name != "nt"  # there st_ctime is when the file was created


def cache_folder() -> Path:
    """$SO3UFORMER_CACHE, or else so3uformer/ in the user's cache folder. It is safe to delete."""
    if chosen := os.environ.get("SO3UFORMER_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "so3uformer"


def cached_nodes(
    sources: Sequence[Path], settings: str, length: int, make: Callable[[], np.ndarray]
) -> UInt8[np.ndarray, "length 4"]:
    """Four bytes for each node, such as its colour and label: what `make` gives for these files."""
    path = (
        cache_folder()
        / "nodes"
        / _digest(_FORMAT, [str(source) for source in sources], settings, length).hex()
    )
    stamp = _digest([_stamp(source) for source in sources])
    try:
        record = np.fromfile(path, np.uint8)
        if len(record) == len(stamp) + 4 * length and record[: len(stamp)].tobytes() == stamp:
            return record[len(stamp) :].reshape(length, 4)
    except OSError:
        pass
    nodes = make()
    try:
        write_whole(path, stamp + nodes.tobytes())
    except OSError as error:
        cause = f"cannot write the cache in {cache_folder()} ({error.strerror})"
        raise OSError(f"{cause}; set SO3UFORMER_CACHE to another folder") from None
    return nodes


def _stamp(source: Path) -> object:
    """What changes with a file, also when a tool restores its modification time."""
    if not _HAS_CHANGE_TIME:
        return zlib.crc32(source.read_bytes())
    status = source.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()[:16]
