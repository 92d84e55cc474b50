"""A filter on the sphere and its effect: round ones by the convolution theorem, and one with a direction."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import traitlets

from so3uformer import geometry

from ..charts import Bars, Chart, Dots, Line, Rule
from ..controls import Choice, Control, Slider
from ..explorer import Explorer
from ..frame import Frame, Globe
from ..marks import Arrows, Mark, Markers
from ..state import grid
from .land import OVER_AFRICA, RANK, as_land, as_signed, land

_DEGREE = 32
_SPHERE = geometry.icosphere(RANK)
_FILTERS = {"Blur": "blur", "Centre minus surround": "surround", "Ring": "ring", "Edge": "edge"}
_NARROWEST, _WIDEST = 6, 30
_MESSAGES = {
    "blur": "A blur keeps the low degrees and damps the high ones. The wider, the fewer get through.",
    "surround": "This one passes a band of degrees, and finds coasts. It cannot tell which way a coast runs.",
    "ring": "A ring reads only what lies at one distance, and turns some degrees upside down.",
    "edge": (
        "This filter has a direction, so its answer depends on a place and a heading: on a whole rotation. "
        "The third globe is one slice, with headings taken from the east, which has no meaning at the poles."
    ),
}
_GLOBE = 200


class Convolution(Explorer):
    """What `convolution` returns. `output` is the filtered land, at rank 5."""

    title = "Slide a filter over the sphere"
    hint = "Click a globe to move the filter. The answer there is the sum of the filter times the land."

    filter = traitlets.Enum(list(_FILTERS.values()), "blur")
    width = traitlets.CFloat(10, min=_NARROWEST, max=_WIDEST)
    """In degrees."""
    heading = traitlets.CFloat(0, min=0, max=360)
    """Of the edge filter, in degrees from the east towards the north."""
    node = traitlets.CInt(int(_SPHERE.nearest(np.array([1, 0.12, 0.05]))), min=0, max=len(_SPHERE) - 1)

    output: np.ndarray

    def draw(self) -> Frame:
        profile, centre = _profile(self.filter, self.width), _SPHERE.points[self.node]
        values = profile(geometry.geodesic_distance(_SPHERE.points, centre))
        marks: list[Mark] = [Markers(centre, "green", size=4)]
        controls: list[Control] = [
            Choice("filter", "Filter", _FILTERS),
            Slider("width", "Width", _NARROWEST, _WIDEST, unit="°"),
        ]
        self.output, reach = _filtered(self.filter, self.width), None
        if self.filter == "edge":
            slopes, ahead = self.output, _ahead(self.heading)
            self.output, reach = np.vecdot(slopes, ahead), float(np.linalg.norm(slopes, axis=1).max())
            values = values * (_SPHERE.points @ ahead[self.node])
            marks.append(Arrows(centre, 0.3 * ahead[self.node], "green"))
            controls.append(Slider("heading", "Heading", 0, 360, unit="°"))
            last = self._by_heading(slopes[self.node], reach)
        else:
            last = self._gains(profile)
        answer = as_land(self.output) if self.filter in ("blur", "ring") else as_signed(self.output, reach)
        look: dict[str, Any] = {"pick": "node", "marks": marks, "legend": False, "height": _GLOBE}
        return Frame(
            [
                [
                    Globe(as_land(land()), "The land", **look),
                    Globe(as_signed(values), "∗ the filter, at one place", **look),
                    Globe(answer, "= its answer, at every place", **look),
                ],
                [self._cut(profile), last],
            ],
            [controls],
            _MESSAGES[self.filter],
        )

    def export_states(self) -> list[dict[str, Any]]:
        shared: dict[str, Any] = {"width": {self.width, 6, 15, 30}, "node": {self.node, 9, 4, 5}}
        return grid(filter=_FILTERS.values(), **shared) + grid(
            filter=["edge"], heading=range(0, 361, 45), **shared
        )

    def _cut(self, profile: Callable[[np.ndarray], np.ndarray]) -> Chart:
        angles = np.radians(np.linspace(-90, 90, 181))
        values = profile(abs(angles)) * (np.sin(angles) if self.filter == "edge" else 1)
        return Chart(
            [Line(np.degrees(angles), values / abs(values).max(), "green")],
            "A cut through the filter",
            x_ticks=[(angle, f"{abs(angle)}°") for angle in range(-90, 91, 30)],
            height=125,
        )

    def _gains(self, profile: Callable[[np.ndarray], np.ndarray]) -> Chart:
        gains = geometry.zonal_gains(profile, _DEGREE)
        return Chart(
            [Bars(np.arange(len(gains)), gains, "sky")], "What it multiplies each degree by", height=125
        )

    def _by_heading(self, slope: np.ndarray, reach: float) -> Chart:
        headings = np.arange(0, 361, 5)
        answers = _ahead(headings[:, None], self.node) @ slope
        now = Dots([self.heading], [self.output[self.node]], "green", size=5.5)
        return Chart(
            [Rule(x=self.heading), Line(headings, answers, "green"), now],
            "Its answer at this one place, by heading",
            x_ticks=list(zip(range(0, 361, 90), ("east", "north", "west", "south", "east"), strict=True)),
            y_range=(-reach, reach),
            height=125,
        )


def _ahead(heading: Any, nodes: int | slice = slice(None)) -> np.ndarray:
    frames = geometry.tangent_frames(_SPHERE.points[nodes])
    return np.cos(np.radians(heading)) * frames[..., 0, :] + np.sin(np.radians(heading)) * frames[..., 1, :]


def _profile(kind: str, width: float) -> Callable[[np.ndarray], np.ndarray]:
    def bump(sigma: float, at: float = 0) -> Callable[[np.ndarray], np.ndarray]:
        """With an integral of 1."""

        def shape(angles: np.ndarray) -> np.ndarray:
            return np.exp(-(((np.degrees(angles) - at) / sigma) ** 2) / 2)

        total = geometry.zonal_gains(shape, 0)[0]
        return lambda angles: shape(angles) / total

    centre, surround = bump(width), bump(2 * width)
    if kind == "surround":
        return lambda angles: centre(angles) - surround(angles)
    return bump(_NARROWEST, 2 * width) if kind == "ring" else centre


@lru_cache(maxsize=4)
def _filtered(kind: str, width: float) -> np.ndarray:
    """For the edge filter h(δ)·(e·q), the vector whose product with any heading e is the answer."""
    signal = land()[:, None] * _SPHERE.points if kind == "edge" else land()
    blurred = geometry.zonal_convolution(signal, _profile(kind, width), _DEGREE)
    return (
        blurred - _SPHERE.points * np.vecdot(blurred, _SPHERE.points)[:, None] if kind == "edge" else blurred
    )


def convolution(**state: Any) -> Convolution:
    """A filter, its effect on the Earth's land, and what it does to each degree.

    Traits: `filter` ("blur", "surround", "ring" or "edge"), `width`, `heading` and `node`. Read `.output`.
    """
    return Convolution(**{"camera": OVER_AFRICA, **state})
