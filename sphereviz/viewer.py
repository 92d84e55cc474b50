"""`show`: any field on the sphere, in one call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import ipywidgets
import traitlets

from so3uformer.geometry import icosphere, node_count

from .explorer import Explorer
from .fields import Names
from .frame import Frame, View, checked_view
from .marks import Mark, Markers
from .reading import as_globes


class Viewer(Explorer):
    """What `show` returns. `picked` is the node last clicked, and `values` can be set to repaint."""

    picked = traitlets.CInt(None, allow_none=True, min=0)

    def __init__(self, values: Any, title: str, height: int, reading: dict[str, Any], **state: Any) -> None:
        self.title, self._height, self._reading = title, height, reading
        self._values, self._globes = values, as_globes(values, **reading)
        super().__init__(**state)

    @property
    def values(self) -> Any:
        return self._values

    @values.setter
    def values(self, values: Any) -> None:
        self._values, self._globes = values, as_globes(values, **self._reading)
        self.set()

    def draw(self) -> Frame:
        panels = []
        for globe in self._globes:
            marks = list(globe.marks)
            if self.picked is not None and self.picked < node_count(globe.field.rank):
                point = icosphere(globe.field.rank).points[self.picked]
                marks.append(Markers(point, labels=[f"node {self.picked}"], size=6, hollow=True))
            panels.append(replace(globe, marks=marks, pick="picked", height=self._height))
        return Frame([panels[start : start + 5] for start in range(0, len(panels), 5)])


def show(
    values: Any,
    *,
    title: str = "",
    view: View = "globe",
    classes: Names = (),
    cmap: str | None = None,
    limits: tuple[float, float] | None = None,
    edges: bool | Literal["mesh", "cells"] = False,
    marks: Sequence[Mark] = (),
    link: Explorer | None = None,
    height: int = 340,
) -> Viewer:
    """A live view of a field, or of a mapping from titles to fields, side by side under one camera.

    The rank comes from the length, and the kind from the array (NumPy or torch):

    - (nodes,) floats: scalars, coloured by matplotlib's `cmap` between `limits`;
    - (nodes,) integers or booleans: labels, named by `classes`, a list or a mapping from ids (without it,
      scalars if `cmap` or `limits` is given);
    - (nodes, 3): tangent vectors if they are tangent, else colours, as uint8 or floats in [0, 1];
    - (nodes, channels): features, by their three main components;
    - (H, 2H) or (H, 2H, 3): an equirectangular image of any of these, sampled at rank 7.

    To say the kind yourself, pass `Colours`, `Scalars`, `Labels` or `vectors(...)`. `edges` outlines the
    "mesh" or each node's "cells"; `marks` are `Markers`, `Arrows`, `Arcs` and `Polyline`s; `link` shares the
    camera of another view; `height` is in pixels.
    """
    reading = {"classes": classes, "cmap": cmap, "limits": limits, "edges": edges, "marks": marks}
    viewer = Viewer(values, title, height, reading, view=checked_view(view))
    if link is not None:
        viewer.camera = link.camera
        viewer.close_with.append(ipywidgets.jslink((link, "camera"), (viewer, "camera")))
    return viewer
