"""Small charts that redraw with every frame and work offline. A series with a `name` joins the legend."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from .fields import colour_map


@dataclass(eq=False)
class Line:
    """A curve through (x, y), broken at NaN; with an arrowhead at its end if `arrow`."""

    x: Any
    y: Any
    colour: str = "blue"
    name: str = ""
    dashed: bool = False
    arrow: bool = False


@dataclass(eq=False)
class Dots:
    """Points of radius `size` pixels, each with its text from `labels`, if any."""

    x: Any
    y: Any
    colour: str = "blue"
    name: str = ""
    labels: Sequence[str] = ()
    size: float = 4.0
    opacity: float = 1.0


@dataclass(eq=False)
class Bars:
    """Bars centred on evenly spaced x. Several series stand side by side, unless the chart is `stacked`."""

    x: Any
    y: Any
    colour: str = "blue"
    name: str = ""


@dataclass(eq=False)
class Cells:
    """Unit squares centred on (x, y), red for positive `values` and blue for negative, up to `reach`."""

    x: Any
    y: Any
    values: Any
    reach: float = 1.0
    fills: Any = field(init=False)

    def __post_init__(self) -> None:
        places = np.interp(self.values, (-self.reach, self.reach), (0, 255))
        self.fills = colour_map("RdBu_r")[places.round().astype(int)]


@dataclass(eq=False)
class Rule:
    """A dashed line across the chart, at one `x` or one `y`."""

    x: float | None = None
    y: float | None = None
    colour: str = "grey"
    label: str = ""


@dataclass(eq=False)
class Chart:
    """A panel of series. Ranges fit the data unless given; `span` is its share of the row's width."""

    series: Sequence[Line | Dots | Bars | Cells | Rule]
    title: str = ""
    _: KW_ONLY
    caption: str = ""
    x_label: str = ""
    y_label: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    x_ticks: Sequence[tuple[float, str]] = ()
    """(position, text) pairs, in place of round numbers."""
    y_ticks: Sequence[tuple[float, str]] = ()
    log_y: bool = False
    stacked: bool = False
    polar: bool = False
    """A round grid about the origin, out to `x_range[1]`. The series stay Cartesian."""
    span: float = 1.0
    height: int = 220
