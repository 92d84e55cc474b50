"""`plot`: fields, or the frame of an explorer, as a matplotlib figure."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from so3uformer.geometry import as_matrix

from ..fields import Labels, Names, Scalars
from ..frame import Frame, Globe, Live, Shot, checked_view
from ..marks import Mark
from ..reading import as_globes
from .lens import Projection
from .panels import MUTED, draw_globe
from .sheet import ASPECT, STYLE, Sheet, Still, class_keys, colour_scale, lens_for

WIDTH = 9.2
"""In inches, at which a figure is laid out as a live view of 920 pixels is."""
_PRINT, _SCREEN = 300, 130  # pixels an inch
_CAMERA = (0, 20, 1)


def plot(
    values: Any,
    *,
    title: str = "",
    view: Projection | None = None,
    classes: Names = (),
    cmap: str | None = None,
    limits: tuple[float, float] | None = None,
    edges: bool | Literal["mesh", "cells"] = False,
    marks: Sequence[Mark] = (),
    camera: Sequence[float] | None = None,
    columns: int | None = None,
    size: float | tuple[float, float] | None = None,
    ax: Axes | None = None,
    legend: bool = True,
) -> Any:
    """A matplotlib figure of what `show` takes, or of an explorer's present frame. It needs no OpenGL.

    Args:
        view: Fields are flat maps, unless this is "mollweide", which keeps areas, "globe" or "inside".
        camera: The longitude and latitude in the centre, in degrees, and the zoom.
        columns: The number of panels in a row.
        size: The width in inches, or the width and the height. The text keeps its size in points.
        ax: Axes of your own figure, to draw one field on.
        legend: Whether fields get their legend or colour bar.
    """
    view = view if view in (None, "mollweide") else checked_view(view)
    if isinstance(values, Live):
        if ax is not None:
            raise ValueError("ax= holds one field, and an explorer has many: give explorer.frame.rows[0][0]")
        shot, width = values.shot(), WIDTH
    else:
        globes = as_globes(values, classes, cmap=cmap, limits=limits, edges=edges, marks=marks)
        globes, view = [replace(globe, legend=globe.legend and legend) for globe in globes], view or "map"
        if ax is not None:
            return _plot_on(ax, globes, title, view, camera or _CAMERA)
        columns = columns or (2 if ASPECT[view] == 2 and len(globes) == 4 else 5 if view == "globe" else 3)
        tall = [replace(globe, height=270 if size is None else 10_000) for globe in globes]
        shot = Shot(Frame([tall[i : i + columns] for i in range(0, len(tall), columns)]), "", "map", _CAMERA)
        width = min(WIDTH, min(columns, len(tall)) * (2.7 * ASPECT[view] + 0.3))
    shot = replace(shot, title=title or shot.title, camera=camera or shot.camera)
    if size is None:
        return lay_out(shot, view, width, 200)
    return _sized(shot, view, size)


def lay_out(
    shot: Shot,
    view: Projection | None = None,
    width: float = WIDTH,
    resolution: float = _SCREEN,
    height: float | None = None,
) -> Still:
    """`width` and `height` are in inches, and `resolution` is that of the globes, in pixels an inch."""
    scene = np.eye(3) if shot.scene is None else as_matrix(shot.scene)
    with matplotlib.rc_context(STYLE):
        sheet = Sheet(view or shot.view, shot.camera, scene, width, resolution)
        sheet.top = sheet.write(width / 2, sheet.top, width, shot.title, weight="bold", size=11)
        sheet.top += 0.06 * bool(shot.title)
        for row in shot.frame.rows:
            sheet.add_row(row)
        sheet.top = sheet.write(width / 2, sheet.top, width, shot.frame.message, color=MUTED, size=8.5)
        sheet.top = height or sheet.top
        return sheet.finish()


def _sized(shot: Shot, view: Projection | None, size: Any) -> Still:
    sides = np.ravel(size).tolist()
    if len(sides) not in (1, 2) or not all(
        isinstance(side, Real) and 1 <= float(side) <= 50 for side in sides
    ):
        raise ValueError(f"size is a width, or a width and a height, from 1 to 50 inches, not {size!r}")
    width, height = sides[0], sides[1] if len(sides) == 2 else np.inf
    # Lower the pictures until the text fits beside them.
    for tallest in np.geomspace(100 * min(width, height), 20, 40):
        rows = [
            [replace(p, height=min(p.height, int(tallest))) if isinstance(p, Globe) else p for p in row]
            for row in shot.frame.rows
        ]
        lowered = replace(shot, frame=replace(shot.frame, rows=rows))
        if height == np.inf or lay_out(lowered, view, width, 10).get_figheight() <= height:
            return lay_out(lowered, view, width, _PRINT, None if height == np.inf else height)
    raise ValueError(f"the text alone needs more than {height:g} inches; give the width alone")


def _plot_on(ax: Axes, globes: list[Globe], title: str, view: Projection, camera: Sequence[float]) -> Any:
    if len(globes) != 1:
        raise ValueError(f"ax= holds one field, not {len(globes)}: call plot once for each")
    if ax.name != "rectilinear":
        raise ValueError(f"ax= takes plain axes, not {ax.name} ones; choose the projection with view=")
    (globe,) = globes
    inches = ax.get_window_extent().height / ax.figure.dpi
    draw_globe(
        ax, lens_for(globe, view, camera, np.eye(3)), globe, round(np.clip(_PRINT * inches, 100, 1500))
    )
    ax.set_title(title or globe.title or ax.get_title())
    if globe.legend and isinstance(field := globe.field, Scalars):
        bar = ax.inset_axes((0.15, -0.09, 0.7, 0.05))
        ax.figure.colorbar(colour_scale(field), bar, location="bottom", label=field.name)
    elif globe.legend and isinstance(globe.field, Labels):
        place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "frameon": False}
        ax.legend(
            *class_keys([globe.field]), ncols=3, fontsize="x-small", handlelength=1, columnspacing=1, **place
        )
    return ax.figure
