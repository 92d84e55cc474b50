"""Why Eq. 1 weighs each node by its area."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np
import traitlets

from so3uformer import geometry

from ..charts import Bars, Chart, Dots, Line, Rule
from ..controls import Button, Slider
from ..explorer import Explorer
from ..fields import Scalars
from ..frame import Frame, Globe, Table
from ..marks import Arcs, Mark, Markers, Polyline

_TOP_RANK = 6
_BUMP_WIDTH = np.radians(12)
_MOST_GRID_LINES = 36
_METHODS = {
    "Icosphere, plain sum": ("sky", True),
    "Icosphere, weighted": ("blue", False),
    "Flat grid, plain sum": ("orange", True),
    "Flat grid, weighted": ("red", False),
}


class AreaWeights(Explorer):
    """What `area_weights` returns."""

    title = "Area weights"
    hint = "Nodes stand for unequal areas. Raise the rank, and click a globe to move the bump we integrate."

    rank = traitlets.CInt(3, min=0, max=_TOP_RANK)
    node = traitlets.CInt(9, min=0, max=geometry.node_count(_TOP_RANK) - 1)
    """The centre of the bump. A node keeps its number at every finer rank."""

    @property
    def integrals(self) -> dict[str, float]:
        """Four estimates of the bump's integral, which is exactly 1."""
        return dict(zip(_METHODS, _integrals(self.node)[self.rank].tolist(), strict=True))

    def draw(self) -> Frame:
        sphere, height = geometry.icosphere(self.rank), _grid_height(self.rank)
        nodes, pixels = sphere.area_weights, geometry.pixel_area_weights(height)
        rim = geometry.circle(_centre(self.node), 2 * _BUMP_WIDTH, 48)
        bump: list[Mark] = [
            Polyline(rim, width=2.5),
            Markers(rim[12], labels=["bump"], size=0.5),
        ]
        globes = [
            Globe(
                Scalars(nodes, "area ω", (0.75, 1.25)),
                f"Icosphere: {len(sphere):,} nodes",
                caption="Red dots: the 12 nodes with five neighbours",
                marks=[*bump, Markers(sphere.points[:12], "red")],
                edges="cells",
                pick="node",
                height=205,
            ),
            Globe(
                _pixel_areas(height),
                f"Flat grid: {2 * height}×{height} pixels",
                caption="Equirectangular pixels shrink at the poles",
                marks=[*_grid_lines(height), *bump],
                pick="node",
                height=205,
            ),
        ]
        return Frame(
            [[*globes, _histogram(nodes, pixels)], [self._table(), self._convergence()]],
            [[Slider("rank", "Rank", 0, _TOP_RANK), *_places()]],
            self._message(nodes, pixels),
        )

    def export_states(self) -> Iterator[dict[str, Any]]:
        nodes = {self.node, *range(geometry.node_count(1)), *(place.state["node"] for place in _places())}
        return ({"rank": rank, "node": node} for rank in range(_TOP_RANK + 1) for node in sorted(nodes))

    def _table(self) -> Table:
        rows = [
            (name, f"{value:.4f}", f"{value - 1:+.2%}".replace("-", "−"))
            for name, value in self.integrals.items()
        ]
        return Table(rows, "The bump's integral is exactly 1", header=("Method", "Result", "Error"))

    def _convergence(self) -> Chart:
        ranks, errors = np.arange(_TOP_RANK + 1), (100 * abs(_integrals(self.node) - 1)).clip(1e-4, 1e3)
        series: list[Line | Dots | Rule] = [Rule(x=self.rank)]
        for (name, (colour, dashed)), error in zip(_METHODS.items(), errors.T, strict=True):
            series += [
                Line(ranks, error, colour, name, dashed),
                Dots([self.rank], [error[self.rank]], colour),
            ]
        return Chart(
            series,
            "More nodes help only the weighted sums",
            x_label="rank",
            y_label="error, %",
            y_range=(1e-4, 1e3),
            log_y=True,
            height=160,
            span=2,
        )

    def _message(self, nodes: np.ndarray, pixels: np.ndarray) -> str:
        plain, weighted, *_ = (abs(value - 1) for value in self.integrals.values())
        spread = (
            f"The largest node is {nodes.max() / nodes.min():.2f} times the smallest; "
            f"the largest pixel, {pixels.max() / pixels.min():.0f} times. "
        )
        if geometry.icosphere(self.rank).spacing > 2 * _BUMP_WIDTH:
            return (
                spread + "This mesh is too coarse to see the bump, with weights or without. Raise the rank."
            )
        return spread + (
            f"Counting nodes alike is off by {plain:.2%} here, and by another amount wherever the bump is "
            f"turned to. Weighted by ω, it is off by {weighted:.2%}. That is why attention adds log ω to "
            "its logits (Eq. 5)."
        )


def _centre(node: int) -> np.ndarray:
    return geometry.icosphere(_TOP_RANK).points[node]


def _places() -> list[Button]:
    places = {
        "Bump on a five-neighbour node": geometry.icosphere(0).points[9],
        "Between three of them": np.ones(3),
        "On the pole": np.array([0, 0, 1]),
    }
    return [Button(label, {"node": int(geometry.icosphere(3).nearest(at))}) for label, at in places.items()]


def _grid_height(rank: int) -> int:
    """The equirectangular grid with about as many pixels as the rank has nodes."""
    return round((geometry.node_count(rank) / 2) ** 0.5)


@cache
def _grid(rank: int) -> np.ndarray:
    return geometry.pixel_directions(_grid_height(rank))


@lru_cache(maxsize=256)
def _integrals(node: int) -> np.ndarray:
    """(ranks, methods)."""
    table = []
    for rank in range(_TOP_RANK + 1):
        sphere = geometry.icosphere(rank)
        grids = (
            (sphere.points, sphere.area_weights),
            (_grid(rank), geometry.pixel_area_weights(len(_grid(rank)))),
        )
        for directions, weights in grids:
            values = geometry.bump(directions, _centre(node), _BUMP_WIDTH)
            table += [geometry.integrate(values), geometry.integrate(values, weights)]
    return np.reshape(table, (-1, len(_METHODS)))


@cache
def _pixel_areas(height: int) -> Scalars:
    rows = geometry.to_sphere(np.indices((height, 2 * height))[0], _TOP_RANK)
    return Scalars(geometry.pixel_area_weights(height)[rows, 0], "area ω", (0, 1.6))


@cache
def _grid_lines(height: int) -> list[Arcs]:
    """The pixels' borders, unless they are too dense to see."""
    if height > _MOST_GRID_LINES:
        return []
    pole = np.array([0.0, 0.0, 1.0])
    equator = -geometry.circle(pole, np.pi / 2, 2 * height)
    parallels = np.stack([geometry.circle(pole, np.pi * row / height, 48) for row in range(1, height)])
    return [Arcs(equator, end, "#10141c", width=0.25) for end in (pole, -pole)] + [
        Arcs(parallels, np.roll(parallels, 1, axis=1), "#10141c", width=0.25)
    ]


def _histogram(nodes: np.ndarray, pixels: np.ndarray) -> Chart:
    edges = np.arange(-0.05, 1.7, 0.1)
    bars = [
        Bars(edges[:-1] + 0.05, 100 * np.histogram(weights, edges)[0] / weights.size, colour, name)
        for weights, colour, name in ((nodes, "blue", "Icosphere"), (pixels, "orange", "Flat grid"))
    ]
    return Chart(
        bars, "How unequal the areas are", x_label="area ω (the mean is 1)", y_label="% of cells", height=230
    )


def area_weights(rank: int = 3, **state: Any) -> AreaWeights:
    """The area of each node, beside the pixels of a flat image, and an integral with and without weights.

    Traits: `rank` (0 to 6), and `node`, the centre of the bump. Read the four results from `.integrals`.
    """
    return AreaWeights(rank=rank, **{"camera": [10.0, 38.0, 1.0], **state})
