"""A training run, watched: its loss, both scores, and a prediction level and tilted."""

import time
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import traitlets

import so3uformer as so3

from ..answers import Answers, answers_of
from ..charts import Chart, Dots, Line, Rule
from ..controls import Control, Slider
from ..explorer import Explorer
from ..frame import Frame, Globe, Panel
from ..scenes import EYE_LEVEL, FIRST_ROOM, Shelf

_TILT = 120
_SECONDS_APART = 0.5  # a GPU reports far more often than anyone can watch
_MOST_SNAPSHOTS = 100
_MOST_POINTS = 500
_GLOBE = 190
_IN_PERCENT = (so3.SemanticSegmentation.metric, so3.Classification.metric)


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
        self._room = int(scene) if isinstance(scene, Integral) else None
        self._is_default_scene = scene is FIRST_ROOM
        self._run: Any = None
        self._snapshots: list[_Snapshot] = []
        self._seen = -np.inf
        super().__init__(**state)

    def __call__(self, run: Any) -> None:
        """Shows the run as it stands."""
        is_news = (
            run.step == run.steps or run.interrupted or (run.history and run.score_keys[0] in run.history[-1])
        )
        if run is self._run and not is_news and time.monotonic() < self._seen + _SECONDS_APART:
            return
        if run is not self._run and run.model is not None and self._room is not None:
            shelf = Shelf([run.model])  # a room's truth depends on the task
            self._scene = shelf[shelf.add(self._room)]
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
        globes = [[picture, *self._predictions(shown, answers_of(self._run.model))]] if shown.labels else []
        rewind: list[list[Control]] = [[Slider("step", "Rewind to step", 0, self._run.steps)]]
        return Frame(
            [*globes, self._charts(shown.step)], rewind * (len(self._snapshots) > 1), self._message(shown)
        )

    def export_states(self) -> Iterator[Mapping[str, Any]]:
        return ({"step": snapshot.step} for snapshot in self._snapshots)

    def _take(self, run: so3.Run) -> _Snapshot:
        model, scene = run.model, self._scene
        # A reopened run may lack its module, and the default room is no input for every model.
        if model is None or (self._is_default_scene and model.in_channels not in (1, 3)):
            return _Snapshot(run.step, (), ())
        answers, inputs = answers_of(model), [scene.seen_by(model, turn) for turn in (np.eye(3), self._turn)]
        predictions = [model.predict(x) for x, _ in inputs]
        pairs = zip(predictions, inputs, strict=True) if scene.has_truth_for(model) else ()
        scores = (answers.score(prediction, truth, scene.held_classes) for prediction, (_, truth) in pairs)
        return _Snapshot(run.step, tuple(answers.spread(one.labels) for one in predictions), tuple(scores))

    def _predictions(self, shown: _Snapshot, answers: Answers) -> list[Panel]:
        like = answers.spread(self._scene.truth) if shown.scores else shown.labels[0]

        def globe(values: np.ndarray, title: str, turned: Any = None) -> Globe:
            return Globe(
                answers.paint(values, like),
                title,
                caption=answers.caption(values),
                turned=turned,
                height=_GLOBE,
            )

        level, tilted = (
            globe(shown.labels[0], f"Predicted level, step {shown.step}"),
            globe(shown.labels[1], f"Tilted {_TILT}°, turned back", self._turn),
        )
        if not shown.scores:
            return [level, tilted]
        level.score, tilted.score = (
            answers.badge(*pair, " here") for pair in zip(shown.scores, ("blue", "orange"), strict=True)
        )
        return [globe(like, "Truth"), level, tilted]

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
        for key, name, colour in zip(
            run.score_keys, ("as in training", "any rotation"), ("blue", "orange"), strict=True
        ):
            x, y = map(np.array, run.curve(key))
            scores += [Line(x, y, colour, name), Dots(x, y, colour, size=3)]
        axis: dict[str, Any] = {"x_label": "step", "x_range": (0, max(run.steps, 1)), "height": 160}
        values = [value for key in run.score_keys for value in run.curve(key)[1]]
        y_range = min([0, *values]), 1.15 * max([0, *values]) or 1
        if run.metric in _IN_PERCENT:
            y_range = 0, min(max(y_range[1], 23), 100)
        return [
            Chart(loss, "Training loss", log_y=bool((losses > 0).all()), **axis),
            Chart(scores, f"Validation {run.metric}", y_range=y_range, **axis),
        ]

    def _message(self, shown: _Snapshot) -> str:
        run = self._run
        message = f"{run.name}: {'stopped at ' * run.interrupted}step {run.step} of {run.steps}"
        if run.history:
            last = run.history[-1]
            message += f" after {last['seconds']:.0f} s, loss {last['loss']:.3f}"
        base, turned = (run.curve(key)[1] for key in run.score_keys)
        style = ".1f" if run.metric in _IN_PERCENT else ".3g"
        if not base:
            message += ". Scores appear at each validation, if the run has a validation set."
        else:
            message += f". Validation {run.metric} is {base[-1]:{style}} as in training"
            message += f", and {turned[-1]:{style}} under any rotation." if turned else "."
        if not self._snapshots[-1].labels:
            needs = "open the run with module=" if run.model is None else "give the monitor scene=dataset[0]"
            message += f" To see predictions, {needs}."
        elif shown.step != self.step:
            message += f" No prediction was kept at step {self.step}; these are of step {shown.step}."
        return message


def training(run: Any = None, scene: Any = FIRST_ROOM, **state: Any) -> TrainingMonitor:
    """A monitor to display and then pass to `so3uformer.train` as its `callback`.

    Args:
        run: A finished run, or one from `so3uformer.open_run`, to show it after the fact.
        scene: What to predict, as for `rotation`. For other data than rooms, give one of its samples.
    """
    monitor = TrainingMonitor(scene, **{"camera": EYE_LEVEL, **state})
    if run is not None:
        monitor(run)
    return monitor
