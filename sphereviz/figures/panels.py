"""Each kind of panel, drawn on matplotlib axes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Circle
from matplotlib.ticker import LogFormatter

from so3uformer.geometry.arrays import as_numpy

from ..charts import Bars, Cells, Chart, Dots, Line, Rule
from ..fields import PALETTE
from ..frame import Globe, Table
from ..marks import Arcs, Arrows, Mark, Markers, Polyline
from .lens import Lens

INK, MUTED, RULE = "#1b2230", "#5d6778", "#dfe3e9"
POINTS = 0.72  # in a pixel of the live views
_TAG = {
    "boxstyle": "round,pad=0.12",
    "fc": INK,
    "lw": 0,
    "alpha": 0.75,
}  # an outline would turn text into paths
_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
_ALONG = np.linspace(0, 1, 33)[:, None]


def colour_of(name: str, ink: str = INK) -> str:
    return ink if name == "ink" else PALETTE.get(name, name)


def _cased(width: float) -> dict[str, Any]:
    return {"path_effects": [patheffects.withStroke(linewidth=width + 1.4, foreground=INK)]}


def _curves(mark: Arrows | Arcs | Polyline) -> np.ndarray:
    """Points along each stroke of a mark, (strokes, points, 3)."""
    if isinstance(mark, Polyline):
        corners = np.vstack([mark.points, mark.points[: int(mark.filled)]])
        return (corners[:-1, None] + _ALONG * np.diff(corners, axis=0)[:, None]).reshape(1, -1, 3)
    if isinstance(mark, Arrows):
        return mark.points[:, None] + _ALONG * mark.vectors[:, None]
    chords = mark.starts[:, None] + _ALONG * (mark.ends - mark.starts)[:, None]
    return chords / np.linalg.norm(chords, axis=-1, keepdims=True).clip(1e-12)


def draw_globe(axes: Axes, lens: Lens, globe: Globe, pixels: int) -> None:
    """`pixels` is the height of the picture that is embedded."""
    extent = (-lens.half_width, lens.half_width, -lens.half_height, lens.half_height)
    axes.imshow(lens.picture(globe, pixels), extent=extent)
    axes.autoscale(False)
    axes.axis("off")
    draw_marks(axes, lens, globe.marks)


def draw_marks(axes: Axes, lens: Lens, marks: Sequence[Mark]) -> None:
    for mark in marks:
        colour = colour_of(mark.colour, ink="white")
        if isinstance(mark, Markers):
            ends = lens.project(mark.points)
            look: dict[str, Any] = (
                {"fillstyle": "none", "mew": 1.4, **_cased(1.4)} if mark.hollow else {"mec": INK, "mew": 0.6}
            )
            axes.plot(*ends.T, "o", ms=2 * mark.size * POINTS, color=colour, zorder=3, **look)
        else:
            ends = _draw_strokes(axes, lens, mark, colour)
        for text, end in zip(getattr(mark, "labels", ()), ends, strict=False):
            if np.isfinite(end).all():
                style: dict[str, Any] = {
                    "color": "white",
                    "weight": "bold",
                    "size": 8,
                    "va": "center",
                    "bbox": _TAG,
                }
                side = -1 if end[0] > 0.6 * lens.half_width else 1
                style |= {"textcoords": "offset points", "ha": "right" if side < 0 else "left"}
                axes.annotate(text, end, (7 * side, 0), **style).set_in_layout(False)


def _draw_strokes(axes: Axes, lens: Lens, mark: Arrows | Arcs | Polyline, colour: str) -> np.ndarray:
    curves, width = lens.project(_curves(mark)), mark.width * POINTS
    curves[:, 1:][np.abs(np.diff(curves[..., 0])) > lens.half_width / 2] = np.nan  # the map's seam
    strokes = list(curves)
    if isinstance(mark, Arrows):
        tips, shafts = (z[..., 0] + 1j * z[..., 1] for z in (curves[:, -1], curves[:, -1] - curves[:, -12]))
        barbs = shafts * np.minimum(1, 0.08 * lens.half_height / np.abs(shafts).clip(1e-12))
        heads = tips[:, None] - barbs[:, None] * [np.exp(0.5j), 0, np.exp(-0.5j)]
        strokes += list(np.stack([heads.real, heads.imag], axis=-1))
    if isinstance(mark, Polyline) and mark.filled and np.isfinite(curves).all():
        axes.fill(*curves[0].T, color=colour, alpha=0.3)
    dashes = "--" if getattr(mark, "dashed", False) else "-"
    for ink, wide in ((INK, width + min(width, 1.4)), (colour, width)):
        axes.add_collection(LineCollection(strokes, color=ink, lw=wide, ls=dashes, capstyle="round"))
    return curves[:, -1]


def draw_chart(axes: Axes, chart: Chart) -> None:
    bars = [series for series in chart.series if isinstance(series, Bars)]
    heights: Counter[tuple[float, bool]] = Counter()
    for series in chart.series:
        if isinstance(series, Cells):
            corners = np.stack([series.x, series.y], axis=1)[:, None] + _SQUARE
            axes.add_collection(PolyCollection(list(corners), fc=series.fills / 255, ec=RULE, lw=0.3))
            continue
        colour = colour_of(series.colour)
        if isinstance(series, Rule):
            line = axes.axhline(series.y or 0) if series.x is None else axes.axvline(series.x)
            line.set(color=colour, lw=0.8, ls="--", label=series.label)
            continue
        x, y = as_numpy(series.x).astype(float), as_numpy(series.y).astype(float)
        style: dict[str, Any] = {"color": colour, "label": series.name}
        if isinstance(series, Line):
            axes.plot(x, y, ls="--" if series.dashed else "-", lw=1.6, **style)
            if series.arrow:
                axes.annotate(
                    "", (x[-1], y[-1]), (x[-2], y[-2]), arrowprops={"arrowstyle": "-|>", "color": colour}
                )
        elif isinstance(series, Dots):
            axes.plot(x, y, "o", ms=2 * series.size * POINTS, mew=0, alpha=series.opacity, **style)
            for text, *point in zip(series.labels, x, y, strict=False):
                axes.annotate(
                    text, (point[0], point[1]), (5, 0), textcoords="offset points", size=8, va="center"
                )
        else:
            slot = 0.84 * (abs(x[1] - x[0]) if len(x) > 1 else 1)
            if chart.stacked:
                piles = list(zip(x, y < 0, strict=True))
                axes.bar(x, y, slot, bottom=[heights[pile] for pile in piles], **style)
                heights.update(dict(zip(piles, y, strict=True)))
            else:
                axes.bar(
                    x + slot * ((bars.index(series) + 0.5) / len(bars) - 0.5), y, slot / len(bars), **style
                )
    _draw_grid(axes, chart)


def _draw_grid(axes: Axes, chart: Chart) -> None:
    if chart.polar:
        reach = chart.x_range[1] if chart.x_range else 1.12 * np.abs(axes.dataLim.extents).max()
        for share in (1 / 3, 2 / 3, 1):
            axes.add_patch(Circle((0, 0), share * reach, fill=False, color=RULE))
        axes.set(aspect=1, xlim=(-1.02 * reach, 1.02 * reach), ylim=(-1.02 * reach, 1.02 * reach))
        axes.axis("off")
        return
    axes.set(
        yscale="log" if chart.log_y else "linear", xlabel=chart.x_label, ylabel=chart.y_label, axisbelow=True
    )
    axes.set(xlim=chart.x_range, ylim=chart.y_range)
    if chart.log_y:  # plain numbers, where matplotlib would write 3 × 10⁰
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=LogFormatter(labelOnlyBase=False))
    if chart.x_ticks:
        axes.set_xticks(*zip(*chart.x_ticks, strict=True))
    if chart.y_ticks:
        axes.set_yticks(*zip(*chart.y_ticks, strict=True))
    else:
        axes.grid(axis="y", color=RULE)
    axes.spines[:].set_visible(False)
    axes.tick_params(which="both", length=0, colors=MUTED, labelsize=8)


def draw_table(axes: Axes, table: Table) -> None:
    axes.axis("off")
    rows = [*([table.header] if table.header else []), *table.rows]
    for r, row in enumerate(rows):
        for c, cell in enumerate(row):
            x = 0.45 + 0.55 * c / (len(row) - 1) if c else 0
            colour = MUTED if table.header and not r else INK
            axes.text(
                x, 1 - (r + 0.5) / max(len(rows), 6), cell, ha="right" if c else "left", size=8, c=colour
            )
