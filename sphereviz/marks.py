"""What can be drawn over a globe. Positions are 3D points in the field's own frame, and turn with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from so3uformer.geometry.arrays import as_numpy


def _points(points: Any) -> np.ndarray:
    points = as_numpy(points).astype(float)
    if points.shape[-1:] != (3,):
        raise ValueError(
            f"marks take 3D points, (..., 3), not {points.shape}: use icosphere(rank).points[nodes]"
        )
    return points.reshape(-1, 3)


@dataclass(eq=False)
class Markers:
    """Dots, or rings if `hollow`, at (n, 3) `points`; `size` is the radius in pixels."""

    points: Any
    colour: str = "ink"
    labels: Sequence[str] = ()
    size: float = 4.5
    hollow: bool = False

    def __post_init__(self) -> None:
        self.points = _points(self.points)


@dataclass(eq=False)
class Arrows:
    """Straight arrows from (n, 3) `points` to `points + vectors`, in units of the globe's radius."""

    points: Any
    vectors: Any
    colour: str = "ink"
    labels: Sequence[str] = ()
    width: float = 2.0
    see_through: bool = False
    """In live views, show faintly what is behind the globe."""

    def __post_init__(self) -> None:
        self.points, self.vectors = np.broadcast_arrays(_points(self.points), _points(self.vectors))


@dataclass(eq=False)
class Arcs:
    """The shortest arc from each of (n, 3) `starts` to each of `ends`; either may be one point."""

    starts: Any
    ends: Any
    colour: str = "ink"
    width: float = 2.0
    dashed: bool = False

    def __post_init__(self) -> None:
        self.starts, self.ends = np.broadcast_arrays(_points(self.starts), _points(self.ends))


@dataclass(eq=False)
class Polyline:
    """Straight segments through (n, 3) `points`, on the sphere or off it; closed and tinted if `filled`."""

    points: Any
    colour: str = "ink"
    width: float = 1.5
    dashed: bool = False
    filled: bool = False

    def __post_init__(self) -> None:
        self.points = _points(self.points)


Mark = Markers | Arrows | Arcs | Polyline


def up_arrow(up: np.ndarray | None, label: str, colour: str = "ink") -> list[Mark]:
    """An arrow out of the globe along a unit vector, or nothing if there is none."""
    return [] if up is None else [Arrows(0.72 * up, 0.38 * up, colour, [label], width=3, see_through=True)]
