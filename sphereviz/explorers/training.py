"""Training runs, watched: the loss, both scores, and a prediction as it is and tilted."""

import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import traitlets

import so3uformer as so3
from so3uformer.training.previews import TILT

from ..answers import answers_of
from ..charts import Chart, Dots, Line, Rule
from ..controls import Control, Slider
from ..explorer import Explorer
from ..fields import colours_for
from ..frame import Frame, Globe, Panel
from ..scenes import EYE_LEVEL, unused
from .watched import TURN, Watched, WatchedFolder

_SECONDS_APART = 0.5  # a GPU reports far more often than anyone can watch
_FOLLOW_SECONDS = 2.0
_MOST_POINTS = 500
_MOST_RUNS = 6
_GLOBE = 190
_IN_PERCENT = (so3.SemanticSegmentation.metric, so3.Classification.metric)
Series = list[Line | Dots | Rule]


class TrainingMonitor(Explorer):
    """What `training` returns. Give it to `so3uformer.train` as the `callback`."""

    title = "Watch a model learn"
    hint = "The same scene, as it is and tilted. A gap between the two shows that the model leans on gravity."

    step = traitlets.CInt(0, min=0)
    """The prediction on show is the one kept nearest to this step. It follows the run unless moved back."""

    def __init__(self, watched: Mapping[str, Watched], scene: Any, **state: Any) -> None:
        self._watched, self._own, self._seen = dict(watched), Watched(scene), -np.inf
        super().__init__(**{"step": self._latest, **state})

    def __call__(self, run: so3.Run) -> None:
        """Shows the run as it stands, beside any that the monitor was opened with."""
        is_news = (
            run.step == run.steps or run.interrupted or (run.history and run.score_keys[0] in run.history[-1])
        )
        if run is self._own.run and not is_news and time.monotonic() < self._seen + _SECONDS_APART:
            return
        with self._lock:
            self._watched = {name: one for name, one in self._watched.items() if one.run is not run}
            following = run is not self._own.run or self.step >= self._own.snapshots[-1].step
            self._own.see(run)
            self._seen = time.monotonic()
            self.set(step=run.step if following else self.step)

    def draw(self) -> Frame:
        runs, again = (
            self._runs,
            _FOLLOW_SECONDS if any(w.is_followed for w in self._watched.values()) else None,
        )
        if not runs:
            waiting = (
                "its first checkpoint"
                if again
                else "so3.train(model, rooms, validation=..., callback=monitor)"
            )
            picture = Globe(self._own.scene.picture, "Picture", height=_GLOBE)
            return Frame([[picture]], message=f"Waiting for a run: {waiting}", again_after=again)
        is_alone, last = len(runs) == 1, max(run.steps for _, run in runs.values())
        globes = self._one_run(*next(iter(runs.values()))) if is_alone else self._comparison()
        has_past = any(len(watched.snapshots) > 1 for watched, _ in runs.values())
        rewind: list[list[Control]] = [[Slider("step", "Rewind to step", 0, last)]]
        message = " ".join(self._message(name, *pair, is_alone) for name, pair in runs.items())
        return Frame(
            [*[globes] * bool(globes), self._charts(last)], rewind * has_past, message, again_after=again
        )

    def refine(self) -> None:
        following = self.step >= self._latest
        for watched in self._watched.values():
            if watched.is_followed:
                watched.refresh()
        self.step = self._latest if following else self.step

    def export_states(self) -> Iterator[Mapping[str, Any]]:
        return ({"step": one.step} for watched, _ in self._runs.values() for one in watched.snapshots)

    @property
    def _runs(self) -> dict[str, tuple[Watched, so3.Run]]:
        own = {unused(self._own.run.name, self._watched): self._own} if self._own.run else {}
        return {name: (one, one.run) for name, one in (self._watched | own).items() if one.run}

    @property
    def _latest(self) -> int:
        return max((watched.snapshots[-1].step for watched, _ in self._runs.values()), default=0)

    def _one_run(self, watched: Watched, run: so3.Run) -> list[Panel]:
        shown = watched.nearest(self.step)
        if not shown.labels:
            return []
        return [
            *self._references(watched, run),
            self._prediction(watched, run, f"Predicted, step {shown.step}", "grey", tilted=False),
            self._prediction(watched, run, f"Tilted {TILT}°, turned back", "ink", tilted=True),
        ]

    def _comparison(self) -> list[Panel]:
        """Each run's answer for the tilted scene, and that scene if they share it."""
        shown = {name: pair for name, pair in self._runs.items() if pair[0].snapshots[-1].labels}
        pictures = {watched.scene.picture.values.tobytes() for watched, _ in shown.values()}
        panels = self._references(*next(iter(shown.values()))) if len(pictures) == 1 else []
        for name, (watched, run) in shown.items():
            title = f"{name}, step {watched.nearest(self.step).step}, tilted"
            panels.append(self._prediction(watched, run, title, self._colours[name], tilted=True))
        return panels

    @property
    def _colours(self) -> dict[str, str]:
        return colours_for(self._runs)

    def _references(self, watched: Watched, run: so3.Run) -> list[Panel]:
        panels: list[Panel] = [Globe(watched.scene.picture, "Picture", height=_GLOBE)]
        if run.model is not None and watched.nearest(self.step).scores:
            answers = answers_of(run.model)
            truth = answers.spread(watched.scene.truth)
            panels.append(
                Globe(answers.paint(truth, truth), "Truth", caption=answers.caption(truth), height=_GLOBE)
            )
        return panels

    def _prediction(self, watched: Watched, run: so3.Run, title: str, colour: str, tilted: bool) -> Globe:
        assert run.model is not None
        answers, shown = answers_of(run.model), watched.nearest(self.step)
        values, like = (
            shown.labels[tilted],
            answers.spread(watched.scene.truth) if shown.scores else shown.labels[0],
        )
        return Globe(
            answers.paint(values, like),
            title,
            caption=answers.caption(values),
            turned=TURN if tilted else None,
            score=answers.badge(shown.scores[tilted], colour, " here") if shown.scores else None,
            height=_GLOBE,
        )

    def _charts(self, last: int) -> list[Panel]:
        runs = {name: run for name, (_, run) in self._runs.items()}
        is_alone, metric = len(runs) == 1, next(iter(runs.values())).metric
        step = next(iter(self._runs.values()))[0].nearest(self.step).step if is_alone else self.step
        loss: Series = [Rule(x=step)]
        scores: Series = [Rule(x=step)]
        for name, run in runs.items():
            colour = "ink" if is_alone else self._colours[name]
            x, y = map(np.array, run.curve("loss"))
            every = 1 + len(x) // _MOST_POINTS
            loss += [
                Line(x[::every], y[::every], colour, "" if is_alone else name),
                Dots(x[-1:], y[-1:], colour),
            ]
            looks = [("grey", "as in training", True), ("ink", "any rotation", False)]
            looks = looks if is_alone else [(colour, "", True), (colour, name, False)]
            for key, look in zip(run.score_keys, looks, strict=True) if run.metric == metric else ():
                x, y = map(np.array, run.curve(key))
                scores += [Line(x, y, *look), Dots(x, y, look[0], size=3)]
        axis: dict[str, Any] = {"x_label": "step", "x_range": (0, max(last, 1)), "height": 160}
        values = [0, *(value for series in scores if isinstance(series, Line) for value in series.y)]
        y_range = min(values), 1.15 * max(values) or 1
        if metric in _IN_PERCENT:
            y_range = 0, min(max(y_range[1], 23), 100)
        is_positive = all(min(run.curve("loss")[1], default=1) > 0 for run in runs.values())
        key = "" if is_alone else "Solid: under any rotation. Dashed: as in training."
        return [
            Chart(loss, "Training loss", log_y=is_positive, **axis),
            Chart(scores, f"Validation {metric}", caption=key, y_range=y_range, **axis),
        ]

    def _message(self, name: str, watched: Watched, run: so3.Run, in_full: bool) -> str:
        message = f"{name}: {'stopped at ' * run.interrupted}step {run.step} of {run.steps}"
        if run.history and in_full:
            message += f" after {run.history[-1]['seconds']:.0f} s, loss {run.history[-1]['loss']:.3f}"
        base, turned = (run.curve(key)[1] for key in run.score_keys)
        style = ".1f" if run.metric in _IN_PERCENT else ".3g"
        if base:
            message += (
                f"{'. Validation' if in_full else ','} {run.metric} is {base[-1]:{style}} as in training"
            )
            message += f", and {turned[-1]:{style}} under any rotation." if turned else "."
        else:
            message += "." + " Scores appear at each validation, if the run has a validation set." * in_full
        if not watched.snapshots[-1].labels:
            needs = "module=" if run.model is None else "scene=dataset[0]"
            message += f" To see its predictions, give the monitor {needs}."
        elif in_full and (shown := watched.nearest(self.step).step) != self.step:
            message += f" No prediction was kept at step {self.step}; these are of step {shown}."
        return message + " Its folder is watched for more." * watched.is_followed


def training(
    run: Any = None, scene: Any = None, *, module: Any = None, task: Any = None, **state: Any
) -> TrainingMonitor:
    """A monitor of training. Display it, and then pass it to `so3uformer.train` as its `callback`.

    Args:
        run: What to show meanwhile, or instead: a run folder or a `Run`, or several to compare, in a list or
            a mapping from titles. A folder is followed for as long as its run is unfinished.
        scene: What to predict, as for `rotation`. By default a folder's own sample, or else a test room. For
            other data than rooms, give one of its samples.
        module, task: As for `so3uformer.open_run`.
    """
    sources = [] if run is None else run if isinstance(run, Mapping | list | tuple) else [run]
    if len(sources) > _MOST_RUNS:
        raise ValueError(f"a monitor compares up to {_MOST_RUNS} runs, not {len(sources)}")
    watched: dict[str, Watched] = {}
    for title, source in sources.items() if isinstance(sources, Mapping) else (("", one) for one in sources):
        if isinstance(source, so3.Run):
            name, one = source.name, _watch_run(source, scene)
        elif isinstance(source, str | os.PathLike):
            name, one = (
                Path(source).resolve().name,
                WatchedFolder(source, scene, {"module": module, "task": task}),
            )
        else:
            raise ValueError(
                f"a run is a folder, or what so3uformer.train returns, not {type(source).__name__}"
            )
        watched[unused(str(title) or name, watched)] = one
    return TrainingMonitor(watched, scene, **{"camera": EYE_LEVEL, **state})


def _watch_run(run: so3.Run, scene: Any) -> Watched:
    watched = Watched(scene)
    watched.see(run)
    return watched
