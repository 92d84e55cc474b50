"""Draw a digit on a globe, turn it, and see which classifier can still read it."""

from collections.abc import Iterator
from functools import cache
from itertools import cycle, pairwise
from typing import Any

import numpy as np
import torch
import traitlets
from jaxtyping import Float
from scipy.special import softmax
from torch import Tensor

import so3uformer as so3
from so3uformer.datasets.digits import draw_strokes, on_the_plane, read_pictures

from ..charts import Bars, Chart
from ..controls import Button, Control, Play
from ..fields import Scalars
from ..frame import Frame, Globe
from ..marks import Polyline
from ..scenes import open_models
from ..turning import TurningExplorer

MODELS = {"spherical network": "digits", "planar CNN": "digits-planar"}
FACING = np.array([[0.0, 0, -1], [0, 1, 0], [-1, 0, 0]])
"""Between the viewer's frame and the benchmark's, where a digit lies round the south pole, facing inwards."""
PICTURE_RANK = 6
_MOST_POINTS = 5000
_GLOBE = 220


class DigitPad(TurningExplorer):
    """What `digits` returns. `probabilities` has each model's, for the frame on show."""

    title = "Draw a digit, and turn it"
    hint = "Draw on the first globe. Drag the second to move the digit about the sphere."

    example = traitlets.CInt(3, min=0, max=9, allow_none=True)
    """The test digit that is shown while nothing is drawn."""
    strokes: Any = traitlets.List()
    """What has been drawn: lists of points [x, y, z], with x towards the viewer and z up."""

    probabilities: dict[str, np.ndarray]

    def __init__(self, models: Any, **state: Any) -> None:
        self.models = open_models(models)
        for name, model in self.models.items():
            if not isinstance(model.task, so3.Classification) or model.in_channels != 1:
                raise ValueError(f"{name} is no classifier of one channel, so it cannot read a digit")
        super().__init__(**state)

    def draw(self) -> Frame:
        image, turn = self._image(), self.rotation.as_matrix()
        inputs = {name: _at_nodes(image, model.config.rank, turn) for name, model in self.models.items()}
        self.probabilities = {
            name: softmax(model.predict(inputs[name][:, None]).logits) for name, model in self.models.items()
        }
        picture = ink(_at_nodes(image, PICTURE_RANK, FACING.T))
        pen = [Polyline(stroke, width=6) for stroke in self.strokes if len(stroke) > 1]
        pad: dict[str, Any] = {"pen": "strokes", "view": "globe", "focus": [1, 0, 0], "marks": pen}
        look: dict[str, Any] = {"legend": False, "height": _GLOBE}
        given = ink(list(inputs.values())[-1])
        charts = [
            self._chart(name, colour)
            for name, colour in zip(self.models, cycle(("green", "orange")), strict=False)
        ]
        examples: list[Control] = [Button(str(n), {"example": n, "strokes": []}) for n in range(10)]
        clear = [Button("Clear", {"example": None, "strokes": []})] * (not self.recording)
        return Frame(
            [
                [
                    Globe(ink(np.zeros(12)) if self.strokes else picture, "Draw here", **pad, **look),
                    Globe(picture, "Drag to turn", follows=True, **look),
                    Globe(
                        given,
                        "The same, as the flat image that a planar CNN is given",
                        view="map",
                        span=1.6,
                        **look,
                    ),
                ],
                charts,
            ],
            [[Play(), *self._turns(), *examples, *clear], self.angle_sliders()],
            self._message() if image.any() else "Draw a digit on the first globe, or choose one above.",
        )

    def export_states(self) -> Iterator[dict[str, Any]]:
        turns = self.stored_turns((-60, 0, 60), (0, 45), (-90, 90))
        return (turn | {"example": n, "strokes": []} for n in range(10) for turn in turns)

    def _turns(self) -> list[Control]:
        level, _, upside_down, _, random = self.presets()
        return [level, upside_down, Button("Aside", {"yaw": 60, "pitch": 0, "roll": 0}), random]

    def _image(self) -> Float[Tensor, "28 28"]:
        if not any(self.strokes):
            return (
                torch.zeros(28, 28) if self.example is None else torch.tensor(example_images()[self.example])
            )
        if sum(map(len, self.strokes)) > _MOST_POINTS:
            raise ValueError(f"a drawing has at most {_MOST_POINTS:,} points; press Clear")
        ends = np.array(
            [pair for stroke in self.strokes for pair in pairwise([*stroke[:1], *stroke])], np.float32
        )
        return draw_strokes(torch.from_numpy(ends[..., 1:]) * torch.tensor([1, -1]))

    def _chart(self, name: str, colour: str) -> Chart:
        chances, classes = self.probabilities[name], self.models[name].config.classes
        return Chart(
            [Bars(np.arange(len(chances)), 100 * chances, colour)],
            f"The {name} reads {classes[chances.argmax()]}"
            if self.strokes or self.example is not None
            else name,
            x_ticks=list(enumerate(classes)),
            y_label="% likely",
            y_range=(0, 100),
            height=130,
        )

    def _message(self) -> str:
        if self.rotation.magnitude() < 1e-6:
            return "The digit lies where it lay in the planar CNN's training. Now turn it, or move it aside."
        return (
            "On the sphere the digit has kept its shape. In the flat image it has not, and a planar CNN "
            "knows only shifts of that image. A 6 and a 9 differ by little but handwriting here."
        )


def project(
    image: Float[Tensor, "28 28"], points: Float[Tensor, "nodes 3"], turn: Float[Tensor, "3 3"]
) -> Float[Tensor, " nodes"]:
    """The picture at points of the benchmark's frame, after a `turn` in the viewer's."""
    facing = torch.tensor(FACING, dtype=points.dtype)
    return read_pictures(image[None], on_the_plane(points @ (facing @ turn @ facing))[None])[0]


def _at_nodes(image: Tensor, rank: int, turn: np.ndarray) -> Float[np.ndarray, " nodes"]:
    points = so3.icosphere(rank).shared_points
    return project(image, *(torch.tensor(x, dtype=torch.float32) for x in (points, turn))).numpy()


def ink(values: np.ndarray) -> Scalars:
    return Scalars(values.round(2), "ink", (-0.25, 1), "bone")


@cache
def example_images() -> Float[np.ndarray, "10 28 28"]:
    """The first test digit of each class."""
    test = so3.Digits(split="test")
    return test.images[np.unique(test.labels, return_index=True)[1]] / np.float32(255)


def digits(models: Any = MODELS, **state: Any) -> DigitPad:
    """A digit that you draw and turn, read by a spherical network and by a planar CNN.

    Args:
        models: Classifiers of `so3uformer.Digits`, as for `rotation`.
        state: Starting values of the traits `example`, `strokes`, `yaw`, `pitch` and `roll`.
    """
    return DigitPad(models, **{"camera": [0.0, 0.0, 1.0], **state})
