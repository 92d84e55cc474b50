"""A training run, watched: its loss, both scores, and a prediction level and tilted."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import traitlets

import so3uformer as so3

from ..charts import Chart, Dots, Line, Rule
from ..controls import Slider
from ..explorer import Explorer
from ..fields import Labels
from ..frame import Frame, Globe, Panel, Score
from ..scenes import EYE_LEVEL, FIRST_ROOM, Shelf, class_names

_TILT = 120
_SECONDS_APART = 0.5  # a GPU reports far more often than anyone can watch
_MOST_SNAPSHOTS = 100
_MOST_POINTS = 500
_GLOBE = 190


class _Snapshot(NamedTuple):
    step: int
    labels: tuple[np.ndarray, ...]
    scores: tuple[float, ...]


class TrainingMonitor(Explorer):
    """What `training` returns. Give it to `so3uformer.train` as the `callback`."""

    title = "Watch a model learn"
    hint = "The same scene, level and tilted. A gap between the two shows that the model leans on gravity."

    step = traitlets.CInt(0, min=0)
    """The prediction on show is the one kept nearest to this step. It follows the run unless moved back."""

    def __init__(self, scene: Any, **state: Any) -> None:
        shelf = Shelf()
        self._scene, self._turn = shelf[shelf.add(scene)], so3.yaw_pitch_roll(roll=_TILT)
        self._run: Any = None
        self._snapshots: list[_Snapshot] = []
        self._seen = -np.inf
        super().__init__(**state)

    def __call__(self, run: Any) -> None:
        """Shows the run as it stands."""
        is_news = run.step == run.steps or run.interrupted or (run.history and "base_miou" in run.history[-1])
        if run is self._run and not is_news and time.monotonic() < self._seen + _SECONDS_APART:
            return
        snapshot = self._take(run)
        with self._lock:
            kept = [old for old in self._snapshots if old.step < run.step] if run is self._run else []
            following = not kept or self.step >= kept[-1].step
            self._snapshots = [*kept[:: 2 if len(kept) >= _MOST_SNAPSHOTS else 1], snapshot]
            self._run, self._seen = run, time.monotonic()
            self.set(step=run.step if following else self.step)

    def draw(self) -> Frame:
        picture = Globe(self._scene.picture, "Picture", height=_GLOBE)
        if self._run is None:
            waiting = "Waiting for a run: so3.train(model, rooms, validation=..., callback=monitor)"
            return Frame([[picture]], message=waiting)
        shown = min(self._snapshots, key=lambda snapshot: abs(snapshot.step - self.step))
        classes = class_names(self._run.model)
        globes: list[Panel] = [picture]
        if shown.scores:
            globes.append(Globe(Labels(self._scene.truth, classes), "Truth", height=_GLOBE))
        titles = "Predicted level", f"Tilted {_TILT}°, turned back"
        for i, (turned, colour) in enumerate([(None, "blue"), (self._turn, "orange")]):
            globe = Globe(Labels(shown.labels[i], classes), titles[i], turned=turned, height=_GLOBE)
            if shown.scores:
                globe.score = Score(f"{shown.scores[i]:.0f}", "mIoU here", shown.scores[i] / 100, colour)
            globes.append(globe)
        rewind = Slider("step", "Rewind to step", 0, self._run.steps)
        return Frame([globes, self._charts(shown.step)], [[rewind]], self._message())

    def export_states(self) -> Iterator[Mapping[str, Any]]:
        return ({"step": snapshot.step} for snapshot in self._snapshots)

    def _take(self, run: Any) -> _Snapshot:
        model, scene = run.model, self._scene
        inputs = [scene.turned(model.config.rank, turn) for turn in (np.eye(3), self._turn)]
        labels = tuple(model.predict(rgb).labels for rgb, _ in inputs)
        pairs = zip(labels, inputs, strict=True) if scene.has_truth_for(model) else ()
        scores = (scene.miou(guess, truth, len(model.config.classes)) for guess, (_, truth) in pairs)
        return _Snapshot(run.step, labels, tuple(scores))

    def _charts(self, step: int) -> list[Panel]:
        run = self._run
        steps, losses = map(np.array, run.curve("loss"))
        every = 1 + len(steps) // _MOST_POINTS
        loss: list[Line | Dots | Rule] = [
            Rule(x=step),
            Line(steps[::every], losses[::every], "ink"),
            Dots(steps[-1:], losses[-1:], "ink"),
        ]
        scores: list[Line | Dots | Rule] = [Rule(x=step)]
        for key, name, colour in (
            ("base_miou", "as in training", "blue"),
            ("so3_miou", "any rotation", "orange"),
        ):
            x, y = map(np.array, run.curve(key))
            scores += [Line(x, y, colour, name), Dots(x, y, colour, size=3)]
        axis: dict[str, Any] = {"x_label": "step", "x_range": (0, max(run.steps, 1)), "height": 160}
        top = max([20, *run.curve("base_miou")[1], *run.curve("so3_miou")[1]])
        return [
            Chart(loss, "Training loss", log_y=True, **axis),
            Chart(scores, "Validation mIoU", y_range=(0, min(1.15 * top, 100)), **axis),
        ]

    def _message(self) -> str:
        run = self._run
        message = f"{run.model.config.name}: step {run.step} of {run.steps}"
        if run.history:
            last = run.history[-1]
            message += f" after {last['seconds']:.0f} s, loss {last['loss']:.3f}"
        scored = [record for record in run.history if "base_miou" in record]
        if not scored:
            return f"{message}. Scores appear at each validation, if the run has a validation set."
        message += f". Validation mIoU is {scored[-1]['base_miou']:.1f} as in training"
        turned = scored[-1].get("so3_miou")
        return message + ("." if turned is None else f", and {turned:.1f} under any rotation.")


def training(run: Any = None, scene: Any = FIRST_ROOM, **state: Any) -> TrainingMonitor:
    """A monitor to display and then pass to `so3uformer.train` as its `callback`.

    Args:
        run: A finished run, to show it after the fact.
        scene: What to predict, as for `rotation`. For other data than rooms, give one of its samples.
    """
    monitor = TrainingMonitor(scene, **{"camera": EYE_LEVEL, **state})
    if run is not None:
        monitor(run)
    return monitor
