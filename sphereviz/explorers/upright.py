"""The upright model, step by step: a rough up, the edges that sharpen it, and filters that turn with it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import traitlets

import so3uformer as so3
from so3uformer.models.prediction import CLEAR_UP
from so3uformer.models.up_first import UpSteps

from ..answers import answers_of
from ..charts import Bars, Chart
from ..controls import Choice, Play, Slider
from ..fields import Colours, Scalars
from ..frame import Frame, Globe, Score
from ..marks import Arcs, Arrows, Mark, up_arrow
from ..scenes import EYE_LEVEL, FIRST_ROOM
from ..state import grid
from .looking import SceneExplorer

_ALONG = {"Found up": "found", "Rough up": "rough", "Top of the picture": "top"}
_EDGES_DRAWN = 700
_AGREES = 0.25  # the sine of the angle within which an edge is said to point at a direction
_HALF_EDGE = 0.025  # radians
_GLOBE = 230


class Upright(SceneExplorer):
    """What `upright` returns. `steps` and `labels` are those of the frame on show."""

    title = "Find up first, then read along it"
    hint = "Drag any globe, and watch the filters turn with the room. Then read along the top of the picture."

    along = traitlets.Enum(list(_ALONG.values()), "found")
    """The up that the convolutions are given."""
    channel = traitlets.CInt(0, min=0)
    """The filter on show, of the second stage."""

    steps: UpSteps
    labels: np.ndarray

    def draw(self) -> Frame:
        (model,), scene = self.models.values(), self._shelf[self.scene]
        if not isinstance(model, so3.UprightNet):
            raise ValueError(f"this explorer shows a model like 'upright', not a {type(model).__name__}")
        if self.channel >= (channels := model.config.widths[1]):
            raise ValueError(f"the filters are numbered from 0 to {channels - 1}, not {self.channel}")
        rgb, truth = scene.seen_by(model, self.rotation)
        x = model.prepare(torch.tensor(rgb)[None]).to(model.device)
        self.steps = steps = model.up_steps(x)
        rough, found = (_unit(up[0]) for up in (steps.rough, steps.up))
        up = {"found": found, "rough": rough, "top": np.array([0.0, 0, 1])}[self.along]
        prediction, answers = model.predict(rgb, up), answers_of(model)
        self.labels = answers.spread(prediction.labels)
        with torch.no_grad():
            response = model.encode(x, x.new_tensor(up[None]))[1][0, :, self.channel].cpu().numpy()

        true_up = None if scene.up is None else self.rotation.apply(scene.up)
        score = answers.score(prediction, truth, scene.held_classes) if scene.has_truth_for(model) else None
        pose: dict[str, Any] = {"turned": self.rotation, "follows": True, "height": _GLOBE}
        votes = [*self._edges(found), *up_arrow(found, "found", "orange")]
        globes = [
            Globe(
                Colours(rgb),
                "1. A rough up",
                marks=up_arrow(rough, "rough", "yellow"),
                score=_miss(rough, true_up),
                **pose,
            ),
            Globe(
                Colours(0.45 * rgb),
                "2. Straight edges sharpen it",
                caption="Orange edges point at up",
                marks=votes,
                score=_miss(found, true_up),
                **pose,
            ),
            Globe(
                Scalars(response, limits=_limits(response), cmap="gray"),
                "3. A filter, pointed uphill",
                marks=[_uphill(up), *up_arrow(up, "up")],
                legend=False,
                **pose,
            ),
            Globe(
                answers.paint(self.labels, self.labels),
                "4. The labels",
                score=None if score is None else answers.badge(score, "purple"),
                **pose,
            ),
        ]
        settings = Choice("along", "Read along", _ALONG), Slider("channel", "Filter", 0, channels - 1)
        return Frame(
            [globes, [self._verdict(found)]],
            [[Play(), *self.presets(), *self.scene_controls()], [*settings, self.angle_sliders()[2]]],
            self._message(up, found),
        )

    def export_states(self) -> Iterator[dict[str, Any]]:
        turns = [*self.stored_turns([0], [0], (-135, -90, 90, 135)), *self.stored_turns([60], [45], ())]
        return (
            turn | more
            for turn in turns
            for more in grid(along=_ALONG.values(), channel={self.channel, 0, 1})
        )

    def _edges(self, found: np.ndarray) -> list[Mark]:
        edges, candidates = self.steps.edges, self.steps.candidates
        places, runs = (part[0].cpu().numpy() for part in edges.segments())
        strongest = edges.weights[0, :, 0].argsort(descending=True)[:_EDGES_DRAWN].cpu().numpy()
        on_an_axis = (edges.agreement(candidates, _AGREES)[0].amax(dim=1) > 0).cpu().numpy()
        upright = (
            (edges.agreement(candidates.new_tensor(found)[None, None], _AGREES)[0, :, 0] > 0).cpu().numpy()
        )
        marks: list[Mark] = []
        for colour, chosen in (
            ("grey", ~on_an_axis & ~upright),
            ("sky", on_an_axis & ~upright),
            ("orange", upright),
        ):
            at, step = places[rows := strongest[chosen[strongest]]], _HALF_EDGE * runs[rows]
            marks += [Arcs(at - step, at + step, colour, width=1.3)] if len(rows) else []
        return marks

    def _verdict(self, found: np.ndarray) -> Chart:
        heights = self.steps.candidates[0].cpu().numpy() @ found
        order = np.argsort(-heights.round(), kind="stable")
        names = ["up" if height > 0.5 else "down" if height < -0.5 else "side" for height in heights[order]]
        return Chart(
            [Bars(np.arange(len(order)), 100 * self.steps.chances[0].cpu().numpy()[order], "orange")],
            "The edges give six directions. Along which does the judge find the room upright?",
            x_ticks=list(enumerate(names)),
            y_label="% likely",
            y_range=(0, 100),
            height=85,
        )

    def _message(self, up: np.ndarray, found: np.ndarray) -> str:
        if self.along != "found":
            gap = np.degrees(so3.geodesic_distance(up, found))
            return (
                f"The filters are told of an up that is {gap:.0f}° from the one that the model found. "
                "They were trained on the true up, and are only as good as the up that they are given."
            )
        if self.steps.sureness * self.steps.support < CLEAR_UP:
            return "The judge is in doubt, or too few edges fix the answer, so the model reports no up here."
        return (
            "Each step turns with the picture. So the arrows stay the same in the room, a filter answers "
            "to the same things, and the labels hardly change."
        )


def _unit(vector: torch.Tensor) -> np.ndarray:
    """A blank picture gives zero, for which the top of the picture stands in."""
    values = vector.cpu().double().numpy()
    return values / np.linalg.norm(values) if values.any() else np.array([0.0, 0, 1])


def _miss(up: np.ndarray, truth: np.ndarray | None) -> Score | None:
    return None if truth is None else Score(f"{np.degrees(so3.geodesic_distance(up, truth)):.1f}°", "off")


def _limits(values: np.ndarray) -> tuple[float, float]:
    return Scalars(values.clip(*np.percentile(values, (1, 99)))).limits


def _uphill(up: np.ndarray) -> Arrows:
    points = so3.icosphere(1).points
    return Arrows(points, 0.22 * (up - points * (points @ up)[:, None]), "orange", width=1.5)


def upright(scene: Any = FIRST_ROOM, model: Any = "upright", **state: Any) -> Upright:
    """The steps by which an upright model finds up, and what its filters make of a right or a wrong one.

    Args:
        scene: As for `rotation`.
        model: A name, a path, or a model from `so3uformer.build("upright")`.
        state: Starting values of the traits `along` ("found", "rough" or "top"), `channel`, `yaw`, `pitch`
            and `roll`.
    """
    start = {} if {"yaw", "pitch", "roll"} & set(state) else {"roll": 35}
    return Upright(scene, [model], **{"camera": EYE_LEVEL, **start, **state})
