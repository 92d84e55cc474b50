"""The files of a run. Each is replaced whole or not at all, so a kill or a full disk loses nothing saved."""

import io
import json
import os
import pickle
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import torch
from filelock import FileLock, Timeout

from ..atomic import write_whole
from ..weights import save

FORMAT = 1
_FILES = ("checkpoint.pt", "metrics.jsonl", "last.safetensors", "best.safetensors")


def write_json(path: Path, value: Any) -> None:
    """`write_whole` for JSON."""
    write_whole(path, (json.dumps(value, indent=1) + "\n").encode())


def check_same(path: Path, stored: Any, identity: dict[str, Any]) -> None:
    """Refuse to go on with a file that describes other work, and name what differs."""
    identity = json.loads(json.dumps(identity))
    stored = stored if isinstance(stored, dict) else {}
    if differences := [
        f"{key} is {stored.get(key)!r} there and {value!r} here"
        for key, value in identity.items()
        if stored.get(key) != value
    ]:
        raise FileExistsError(
            f"{path} holds another run ({'; '.join(differences[:3])}): choose another place"
        )


def read_json(path: Path) -> Any:
    """The contents of a JSON file, with the file's name in any complaint."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


class RunFolder:
    """A context that holds a folder for one run: a new one, or the same run to be resumed."""

    def __init__(self, path: str | os.PathLike[str], identity: dict[str, Any]) -> None:
        self.path = Path(path).expanduser()
        self._identity = {"format": FORMAT} | identity
        self._lock = FileLock(self.path / ".lock", timeout=0)

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise FileExistsError(f"another process is training in {self.path}") from None
        try:
            self._claim()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._lock.release()

    def _claim(self) -> None:
        description = self.path / "run.json"
        found = [name for name in _FILES if (self.path / name).exists()]
        if description.exists():
            stored = read_json(description)
            # A run that failed before its first record has nothing to lose.
            if found or not (isinstance(stored, dict) and stored.keys() >= {"format", "dataset"}):
                check_same(self.path, stored, self._identity)
        elif found:
            raise FileExistsError(f"{self.path} holds {found[0]} of another run: choose another place")
        write_json(description, self._identity)
        for leftover in self.path.glob(".*.partial"):  # from a kill while saving
            leftover.unlink()

    def read_checkpoint(self) -> dict[str, Any] | None:
        """The state that `write_checkpoint` was last given, on the CPU; None for a new run."""
        path = self.path / "checkpoint.pt"
        if not path.exists():
            if (self.path / "last.safetensors").exists():
                raise FileExistsError(f"{self.path} holds weights but no checkpoint.pt to resume from")
            return None
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            raise ValueError(f"{path} is damaged; start a new run from last.safetensors") from None

    def write_checkpoint(self, state: dict[str, Any], last: Any, best: Any | None) -> None:
        """The checkpoint goes first: the weight files can be written again from it."""
        content = io.BytesIO()
        torch.save(state, content)
        write_whole(self.path / "checkpoint.pt", content.getvalue())
        save(last, self.path / "last.safetensors")
        if best is not None:
            save(best, self.path / "best.safetensors")

    def write_history(self, records: list[dict[str, float]], *, append: bool) -> None:
        """One JSON object a line. A resumed run rewrites the file, without what followed its checkpoint."""
        path = self.path / "metrics.jsonl"
        lines = "".join(json.dumps(record) + "\n" for record in records).encode()
        if not append:
            return write_whole(path, lines) if records else path.unlink(missing_ok=True)
        try:
            with path.open("ab") as file:
                file.write(lines)
        except OSError as error:
            raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from None
