"""The demo: turn a panorama, and watch which segmentations survive."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import traitlets

import so3uformer as so3

from ..charts import Chart, Dots, Line, Rule
from ..controls import Button, Control, Play, Toggle
from ..fields import colours_for
from ..frame import Frame, Globe, Panel, Score
from ..marks import up_arrow
from ..scenes import EYE_LEVEL, FIRST_ROOM, open_models
from ..turning import angles
from .looking import BUNDLED, SceneExplorer
from .tilting import SWEEP, Result, TiltTest, tilt_of

_KNOWN_AS = {
    "baseline": "SphereUFormer",
    "paper": "SO3UFormer",
    "steered": "infers up",
    "upright": "up first",
    "photo": "DINOv2",
}
_HINTS = (
    "The models run again on every turn of the picture.",
    "The models were run on each turn beforehand.",
)
_GLOBE = 230


class RotationDemo(SceneExplorer):
    """What `rotation` returns. `results` and `scores` are those of the frame on show."""

    title = "Tilt the camera. Which model still sees the room?"

    turn_back = traitlets.Bool(False)
    """Show predictions in the scene's own frame, where an equivariant model's stands still."""

    photo_model = traitlets.Bool(False)
    """Also run the bundled `photo` model, which is slower but made for real photographs."""

    results: dict[str, Result]
    _test: TiltTest | None = None

    @property
    def scores(self) -> dict[str, float]:
        """This picture's mIoU or other score or, with no truth, the percentage of the upright answer kept."""
        return {name: result.score for name, result in self.results.items()}

    @cached_property
    def _photo(self) -> dict[str, Any]:
        return open_models("photo")

    @property
    def test(self) -> TiltTest:
        scene, models = self._shelf[self.scene], self.models
        if self.photo_model:
            models = models | self._photo
        if self._test is None or (self._test.scene, self._test.models) != (scene, models):
            self._test = TiltTest(scene, models)
        return self._test

    @property
    def _shows_rooms(self) -> bool:
        return all(model.config.classes == so3.INDOOR_CLASSES for model in self.models.values())

    def draw(self) -> Frame:
        test, rotation = self.test, self.rotation
        self.results = test.at(rotation)
        self.title = RotationDemo.title if self._shows_rooms else "Turn the input. Which answers survive?"
        self.hint = "Drag any globe. " + _HINTS[self.recording]
        self._colours = colours_for(self.test.models)
        pose = {"turned": rotation, "follows": not self.turn_back}
        return Frame(
            [
                [*self._references(), *(self._prediction(name, pose) for name in self.test.models)],
                [self._chart(), *(self._mistakes(name, pose) for name in self.test.models)],
            ],
            [
                [Play(), *self.presets(), *self._levelling(), Toggle("turn_back", "Turn predictions back")],
                [*self.angle_sliders(), *self.scene_controls(), *self._photo_switch()],
            ],
            self._message(),
            unfinished=len(test.curve) < len(SWEEP),
        )

    def refine(self) -> None:
        self.test.extend_curve()

    def close(self) -> None:
        super().close()
        self._test = None

    def export_states(self) -> Iterator[Mapping[str, Any]]:
        turns = self.stored_turns(range(-120, 181, 60), [0], (-135, -90, -45, 90, 135))
        turns += self.stored_turns((-120, 0, 120), (-45, 45), (-90, 90))
        for scene, turn, back in product({self.scene: 0, "hotel_room": 0}, turns, (False, True)):
            yield {"scene": scene, **turn, "turn_back": back}

    def _photo_switch(self) -> list[Control]:
        useful = self.photo_model or not (
            self.test.scene.labelled or self.recording or "photo" in self.models
        )
        return (
            [Toggle("photo_model", "Photo model (slower)")]
            if useful and "photo" in so3.bundled_names()
            else []
        )

    def _up_finder(self) -> str | None:
        """The model with the most exact up, the last of equals, if the picture supports one."""
        models = self.test.models
        finders = [name for name in reversed(list(models)) if models[name].infers_up]
        best = max(finders, key=lambda name: models[name].sharpens_up_at, default=None)
        return best if best is not None and self.results[best].up is not None else None

    def _levelling(self) -> list[Control]:
        if self.recording or not any(model.infers_up for model in self.test.models.values()):
            return []
        name = self._up_finder()
        state = angles(so3.levelling(self.results[name].up) * self.rotation) if name else {}
        return [Button("Auto-level", state, "Turn the picture until the inferred up points up")]

    def _references(self) -> list[Panel]:
        scene, rotation, finder = self.test.scene, self.rotation, self._up_finder()
        tilt = Score(f"{tilt_of(rotation):.0f}°", "tilt" if scene.up is not None else "tilt added")
        marks = up_arrow(scene.up, "up")
        photo = Globe(scene.picture, "Picture", follows=True, marks=marks, score=tilt, height=_GLOBE)
        if self.test.has_truth:
            values = self.test.first.spread(scene.truth)
            truth, caption = self.test.first.paint(values, values), self.test.first.caption(values)
            return [photo, Globe(truth, "Truth", caption=caption, follows=not self.turn_back, height=_GLOBE)]
        if finder is None:
            photo.span = 2
            return [photo]
        undo = (so3.levelling(self.results[finder].up) * rotation).inv()
        return [photo, Globe(scene.picture, f"Levelled by {finder}", turned=undo, height=_GLOBE)]

    def _prediction(self, name: str, pose: dict[str, Any]) -> Globe:
        result, colour, answers = self.results[name], self._colours[name], self.test.answers[name]
        unchanged = Score(f"{result.score:.0f}%", "unchanged", result.score / 100, colour)
        return Globe(
            answers.paint(result.labels, self.test.upright[name].expected),
            f"{name} · {_KNOWN_AS[name]}" if name in _KNOWN_AS and self._shows_rooms else name,
            caption=answers.caption(result.labels),
            marks=up_arrow(result.up, "its up", colour),
            score=answers.badge(result.score, colour) if self.test.has_truth else unchanged,
            height=_GLOBE,
            **pose,
        )

    def _mistakes(self, name: str, pose: dict[str, Any]) -> Globe:
        result, verb = self.results[name], "should be" if self.test.has_truth else "was"
        field, caption = self.test.answers[name].mistakes(result.labels, result.expected, verb)
        title = f"{name}'s mistakes" if self.test.has_truth else f"{name}'s changes"
        return Globe(field, title, caption=caption, view="map", legend=False, height=115, **pose)

    def _chart(self) -> Chart:
        test, tilt = self.test, tilt_of(self.rotation)
        rolls, trail = sorted(test.curve), [] if self.recording else test.trail
        series: list[Line | Dots | Rule] = [Rule(x=tilt)]
        for i, (name, colour) in enumerate(self._colours.items()):
            series += [
                Dots([t for t, _ in trail], [scores[i] for _, scores in trail], colour, size=2, opacity=0.4),
                Line(rolls, [test.curve[roll][i] for roll in rolls], colour, name),
                Dots([tilt], [self.results[name].score], colour, size=5.5),
            ]
        is_percent = test.first.is_percent or not test.has_truth
        highest = max(*(max(scores) for scores in test.curve.values()), *self.scores.values())
        return Chart(
            series,
            "Score against tilt",
            y_label=test.first.unit if test.has_truth else "% unchanged",
            x_range=(-3, 183),
            y_range=(0, 100 if is_percent else 1.2 * highest or 1),
            x_ticks=[(0, "level"), (35, "35°"), (90, "90°"), (135, "135°"), (180, "180°")],
            span=2,
            height=125,
        )

    def _message(self) -> str:
        test, tilt, finder = self.test, tilt_of(self.rotation), self._up_finder()
        if tilt < 0.5:
            measure = (
                test.first.meaning
                if test.has_truth
                else "With no labels to go by, each model is compared with its own answer before the turn."
            )
            return f"Drag a globe or press Upside down. {measure}"
        if test.has_truth:
            parts = [
                f"{n} {test.first.text(test.upright[n].score)} → {test.first.text(score)}"
                for n, score in self.scores.items()
            ]
            message = f"From level to a tilt of {tilt:.0f}°, {test.first.subject} goes: {', '.join(parts)}."
        else:
            parts = [f"{name} {score:.0f}%" for name, score in self.scores.items()]
            message = f"Answers that survive a tilt of {tilt:.0f}°: {', '.join(parts)}."
        if finder and test.scene.up is not None:
            miss = so3.geodesic_distance(
                np.array(self.results[finder].up), self.rotation.apply(test.scene.up)
            )
            message += f" The up that {finder} infers is {np.degrees(miss):.0f}° from the true one."
        return message


def rotation(scene: Any = FIRST_ROOM, models: Any = BUNDLED, **state: Any) -> RotationDemo:
    """Turn a panorama by hand, and compare what models make of it.

    Args:
        scene: The index of a generated test room, the name of a sample panorama, a dataset's item, or a
            panorama as `so3uformer.segment` takes it.
        models: Bundled names, paths or models, in a list or a mapping from titles.
        state: Starting values of the traits `yaw`, `pitch`, `roll`, `turn_back`, `photo_model`,
            `view` and `camera`.
    """
    return RotationDemo(scene, models, **{"camera": EYE_LEVEL, **state})
