"""The files of a run. Each is replaced whole or not at all, so a kill or a full disk loses nothing saved."""

import io
import json
import math
import os
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import torch
from filelock import FileLock, Timeout

from ..atomic import write_whole
from ..integrity import checksum, read_torch_file
from ..jsonfiles import plain, read_json, write_json
from ..models.base import Model
from ..models.files import can_save, save

FORMAT = 1
_CHECKPOINT_KEYS = {"step", "model", "optimiser", "torch_rng", "history", "best", "best_record"}
_FILES = ("checkpoint.pt", "metrics.jsonl", "last.safetensors", "best.safetensors")


def check_same(path: Path, stored: Any, identity: dict[str, Any]) -> None:
    """Refuse to go on with a file that describes other work, and name what differs."""
    identity = plain(identity)
    stored = stored if isinstance(stored, dict) else {}
    if differences := [
        f"{key} is {stored.get(key)!r} there and {value!r} here"
        for key, value in identity.items()
        if stored.get(key) != value
    ]:
        raise FileExistsError(
            f"{path} holds another run ({'; '.join(differences[:3])}): choose another place"
        )


class RunFolder:
    """A context that holds a folder for one run: a new one, or the same run to be resumed."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._lock = FileLock(self.path / ".lock", timeout=0)

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise FileExistsError(f"another process is training in {self.path}") from None
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._lock.release()

    def read_identity(self) -> dict[str, Any] | None:
        """What defines the run that is here. None if there is none, or it has nothing to lose."""
        description = self.path / "run.json"
        found = [name for name in _FILES if (self.path / name).exists()]
        if not description.exists():
            if found:
                raise FileExistsError(f"{self.path} holds {found[0]} of another run: choose another place")
            return None
        stored = read_json(description)
        if not found and isinstance(stored, dict) and stored.keys() >= {"format", "dataset"}:
            return None
        check_same(self.path, stored, {"format": FORMAT})
        return stored

    def claim(self, identity: dict[str, Any]) -> None:
        """Say which run is here."""
        write_json(self.path / "run.json", {"format": FORMAT} | identity)
        for leftover in self.path.glob(".*.partial"):  # from a kill while saving
            leftover.unlink()

    def read_checkpoint(self) -> dict[str, Any] | None:
        """The state that `write_checkpoint` was last given, on the CPU; None for a new run."""
        path = self.path / "checkpoint.pt"
        if not path.exists():
            if (self.path / "last.safetensors").exists():
                raise FileExistsError(f"{self.path} holds weights but no checkpoint.pt to resume from")
            return None
        advice = "start a new run from last.safetensors"
        try:
            state = read_torch_file(path)
        except ValueError:
            raise ValueError(f"{path} is damaged; {advice}") from None
        if not isinstance(state, dict) or not state.keys() >= _CHECKPOINT_KEYS:
            raise ValueError(f"{path} is not a checkpoint of so3uformer; {advice}")
        if (stored := state.pop("checksum", None)) and stored != checksum(state):
            raise ValueError(f"{path} is damaged, as it does not match its checksum; {advice}")
        return state

    def write_checkpoint(self, state: dict[str, Any], last: Model, best: Model | None) -> None:
        """The checkpoint goes first: the weight files can be written again from it."""
        content = io.BytesIO()
        torch.save(state | {"checksum": checksum(state)}, content)
        write_whole(self.path / "checkpoint.pt", content.getvalue())
        for name, model in ("last", last), ("best", best):
            if model is not None and can_save(model):
                save(model, self.path / f"{name}.safetensors")

    def read_history(self) -> list[dict[str, float]]:
        """The records so far, which may be ahead of the checkpoint. Half a line is left out."""
        path = self.path / "metrics.jsonl"
        lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
        return [{key: math.nan if x is None else x for key, x in json.loads(line).items()} for line in lines]

    def write_history(self, records: list[dict[str, float]], *, append: bool) -> None:
        """One JSON object a line. A resumed run rewrites the file, without what followed its checkpoint."""
        path = self.path / "metrics.jsonl"
        lines = "".join(json.dumps(plain(record)) + "\n" for record in records).encode()
        if not append:
            return write_whole(path, lines) if records else path.unlink(missing_ok=True)
        try:
            with path.open("ab") as file:
                file.write(lines)
        except OSError as error:
            raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from None
