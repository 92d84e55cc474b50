"""What the monitor knows of one run: its history, and its predictions of one scene at some steps."""

import os
from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

import so3uformer as so3
from so3uformer.datasets.base import as_sample
from so3uformer.training import previews
from so3uformer.training.folder import RunFolder

from ..answers import answers_of
from ..scenes import FIRST_ROOM, SampleScene, Shelf

TURN = so3.yaw_pitch_roll(roll=previews.TILT)
_MOST_SNAPSHOTS = 100


class Snapshot(NamedTuple):
    step: int
    labels: tuple[np.ndarray, ...]
    """Of the scene as it is and after `TURN`; or none, if the model cannot be run."""
    scores: tuple[float, ...]


class Watched:
    """A run in this process, which is predicted each time that it is seen."""

    run: so3.Run | None = None
    is_followed = False

    def __init__(self, scene: Any) -> None:
        """`scene` is as for `rotation`, or None for a test room."""
        self._source, shelf = scene, Shelf()
        self.scene = shelf[shelf.add(FIRST_ROOM if scene is None else scene)]
        self.snapshots: list[Snapshot] = []

    def see(self, run: so3.Run) -> None:
        if run is not self.run and run.model is not None and isinstance(self._source, Integral | None):
            shelf = Shelf([run.model])  # a room's truth depends on the task
            self.scene = shelf[shelf.add(FIRST_ROOM if self._source is None else self._source)]
        kept = [old for old in self.snapshots if old.step < run.step] if run is self.run else []
        self.snapshots = [*kept[:: 2 if len(kept) >= _MOST_SNAPSHOTS else 1], self._predict(run)]
        self.run = run

    def refresh(self) -> None:
        """Looks for news."""

    def nearest(self, step: int) -> Snapshot:
        return min(self.snapshots, key=lambda snapshot: abs(snapshot.step - step))

    def _predict(self, run: so3.Run) -> Snapshot:
        # A reopened run may lack its module, and the default room is no input for every model.
        if (model := run.model) is None or (self._source is None and model.in_channels not in (1, 3)):
            return Snapshot(run.step, (), ())
        inputs, targets = zip(*(self.scene.seen_by(model, turn) for turn in (np.eye(3), TURN)), strict=True)
        return self._scored(model, run.step, [model.predict(x) for x in inputs], targets)

    def _scored(
        self, model: so3.Model, step: int, predictions: list[so3.Prediction], targets: Iterable[np.ndarray]
    ) -> Snapshot:
        answers = answers_of(model)
        pairs = zip(predictions, targets, strict=True) if self.scene.has_truth_for(model) else ()
        scores = (answers.score(prediction, truth, self.scene.held_classes) for prediction, truth in pairs)
        return Snapshot(step, tuple(answers.spread(one.labels) for one in predictions), tuple(scores))


class WatchedFolder(Watched):
    """A run folder, with the predictions that were kept in it. Another process may still be writing it."""

    def __init__(self, path: str | os.PathLike[str], scene: Any, opening: dict[str, Any]) -> None:
        super().__init__(scene)
        self._folder, self._opening = RunFolder(path), opening
        self._targets: list[np.ndarray] | None = None
        if not (self._folder.path / "run.json").is_file():
            raise FileNotFoundError(f"{self._folder.path} is not a folder that so3uformer.train has written")
        self.is_followed = True
        self.refresh()

    def refresh(self) -> None:
        path = self._folder.path
        history = self._folder.read_history()
        has_ended = self.run is not None and history and history[-1]["step"] == self.run.steps
        if self.run is None and not (path / "checkpoint.pt").exists():
            return
        run = self.run
        if run is None or has_ended or run.model is None:  # the weights follow the checkpoint by a moment
            run = so3.open_run(path, **self._opening)
        self.is_followed = run.step < run.steps
        steps = previews.previewed_steps(path) if self._source is None and run.model is not None else []
        if not steps and run is not self.run:
            self.see(run)
        if history and history[-1]["step"] >= run.step:
            run.history, run.step, run.interrupted = history, int(history[-1]["step"]), False
        if run.model is not None and steps:
            self._read_previews(run.model, steps)
        self.run = run

    def _read_previews(self, model: so3.Model, steps: list[int]) -> None:
        if self._targets is None:
            x, targets = previews.read_sample(self._folder.path)
            self.scene, self._targets = SampleScene(as_sample((x, targets[0]))), list(targets)
            self.snapshots = []
        known = {snapshot.step: snapshot for snapshot in self.snapshots}
        for step in set(steps) - set(known):
            _, labels, logits = previews.read_preview(self._folder.path, step)
            predictions = [so3.Prediction(*pair, None) for pair in zip(labels, logits, strict=True)]
            known[step] = self._scored(model, step, predictions, self._targets)
        self.snapshots = [known[step] for step in sorted(known)]
