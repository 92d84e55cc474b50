"""A few predictions along a run, kept in its folder, so that it can be watched later or from elsewhere."""

import io
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ..atomic import write_whole
from ..geometry import yaw_pitch_roll
from ..geometry.arrays import as_numpy
from ..models.base import Model
from .feed import Feed

TILT = 120
"""Each prediction is made twice: of a sample as it is, and after a roll of so many degrees."""
_FOLDER = "previews"
_COUNT = 20
_MOST_BYTES = 2**25  # after which only the last step gets one


class Preview(NamedTuple):
    step: int
    labels: np.ndarray
    """The two answers."""
    logits: np.ndarray
    """Empty unless the task has one answer for the whole sphere."""


class Previewer:
    """Predicts the first sample of a feed, at the first record in each twentieth of a run."""

    def __init__(self, run_folder: Path, feed: Feed, steps: int) -> None:
        self._folder, self._feed, self._steps = run_folder / _FOLDER, feed, steps
        self._x: torch.Tensor | None = None
        self._part, self._bytes = -1, 0

    def keep(self, model: Model, step: int) -> None:
        part = math.floor(_COUNT * step / self._steps)
        if part == self._part or (self._bytes > _MOST_BYTES and step < self._steps):
            return
        self._part = part
        with torch.random.fork_rng(devices=[]):  # a dataset or a module may draw numbers of its own
            inputs = self._inputs()
            try:
                answers = [model.predict(x) for x in inputs]
            except ValueError:  # one bad sample, which training would skip, must not end the run
                return
        labels = np.stack([as_numpy(one.labels) for one in answers])
        logits = np.stack([[] if model.task.per_node else as_numpy(one.logits) for one in answers])
        self._write(f"{step}.npz", labels=labels, logits=logits)

    def _inputs(self) -> torch.Tensor:
        if self._x is None:
            level = self._feed.load([0])
            tilted = self._feed.turn(level, yaw_pitch_roll(roll=TILT).as_matrix()[None])
            self._x, targets = torch.cat([level.rgb, tilted.rgb]), torch.cat([level.labels, tilted.labels])
            self._folder.mkdir(exist_ok=True)
            self._write("sample.npz", x=as_numpy(self._x[0]), targets=as_numpy(targets))
        return self._x

    def _write(self, name: str, **arrays: Any) -> None:
        file = io.BytesIO()
        np.savez_compressed(file, **arrays)
        write_whole(self._folder / name, file.getvalue())
        self._bytes += file.tell()


def previewed_steps(run_folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in (run_folder / _FOLDER).glob("*.npz") if path.stem.isdecimal())


def read_preview(run_folder: Path, step: int) -> Preview:
    with np.load(run_folder / _FOLDER / f"{step}.npz") as file:
        return Preview(step, file["labels"], file["logits"])


def read_sample(run_folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The input, and its targets as it is and tilted."""
    with np.load(run_folder / _FOLDER / "sample.npz") as file:
        return file["x"], file["targets"]
