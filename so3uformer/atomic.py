"""Files that are replaced whole or not at all, so that a kill or a full disk loses nothing saved."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

_PAUSES = (0.01, 0.05, 0.2, 0.5, 1, 2, 4) if os.name == "nt" else ()  # seconds


def write_whole(path: Path, content: bytes) -> None:
    """Write beside the file, flush to the disk, and only then take its place. Writers may race.

    A killed writer leaves a hidden `*.partial` file, which is safe to delete.
    """
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _replace(new: Path, old: Path) -> None:
    """Windows refuses while a scanner, or a reader, has either file open. They soon let go."""
    for pause in _PAUSES:
        try:
            new.replace(old)
            return
        except PermissionError:
            time.sleep(pause)
    new.replace(old)


def real_path(path: str | os.PathLike[str]) -> Path:
    """With `~` and links followed. Unlike `Path.resolve`, it leaves a loop of links for `open` to name."""
    return Path(os.path.realpath(Path(path).expanduser()))
