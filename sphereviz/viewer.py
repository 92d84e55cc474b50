"""`show`: any field on the sphere, in one call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import ipywidgets
import numpy as np
import traitlets

from so3uformer.geometry import icosphere, node_count, photo_to_sphere, rank_of, to_sphere
from so3uformer.geometry.arrays import as_numpy

from .explorer import Explorer
from .fields import Colours, Field, Labels, Scalars, as_values
from .frame import Frame, Globe, View, checked_view
from .marks import Arrows, Mark, Markers

_IMAGE_RANK = 7
_ARROW_RANK = 2


def vectors(values: Any) -> Globe:
    """A panel for tangent vectors, (nodes, 3): their length as colour, and arrows on the coarser nodes."""
    values = as_numpy(values)
    lengths = np.linalg.norm(values, axis=1)
    sphere = icosphere(min(rank_of(len(values)), _ARROW_RANK))
    longest = float(np.nanmax(lengths)) or 1.0
    arrows = Arrows(sphere.points, values[: len(sphere)] * (0.75 * sphere.spacing / longest), width=1.5)
    return Globe(Scalars(lengths, "length", (0, longest)), marks=[arrows])


def as_globe(values: Any, classes: Sequence[str] = (), **scale: Any) -> Globe:
    """The panel for anything that `show` takes. `classes` is for labels, `scale` for `Scalars`."""
    if isinstance(values, Globe):
        return values
    if isinstance(values, Field):
        return Globe(values)
    values = as_values(values)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"a field is an array of real numbers, not of {values.dtype}")
    if values.ndim in (2, 3) and len(values) > 2 and abs(values.shape[1] - 2 * len(values)) <= 2:
        is_photo = values.ndim == 3 and values.dtype == np.uint8
        values = (photo_to_sphere if is_photo else to_sphere)(values, _IMAGE_RANK)
    values = values.squeeze()
    if values.ndim == 1:
        is_label = values.dtype.kind != "f" and not any(scale.values())
        return Globe(Labels(values, classes) if is_label else Scalars(values, **scale))
    if values.ndim != 2 or values.shape[1] != 3:
        raise ValueError(f"a field has shape (nodes,) or (nodes, 3), or is a 2:1 image; got {values.shape}")
    if values.dtype.kind == "f" and (values < 0).any():
        outward = np.einsum("ij,ij->i", values, icosphere(rank_of(len(values))).points)
        if np.nanmax(np.abs(outward)) < 1e-3 * np.nanmax(np.abs(values)):
            return vectors(values)
    return Globe(Colours(values))


def as_globes(
    values: Any, classes: Sequence[str] = (), edges: Any = False, marks: Sequence[Mark] = (), **scale: Any
) -> list[Globe]:
    """One panel, or one for each entry of a mapping from titles to fields."""
    if edges not in (False, True, "mesh", "cells"):
        raise ValueError(f"edges is True, False, 'mesh' or 'cells', not {edges!r}")
    named = values if isinstance(values, Mapping) else {"": values}
    if not named:
        raise ValueError("there is nothing to show: the mapping is empty")
    edges, globes = (
        "mesh" if edges is True else edges,
        {t: as_globe(v, classes, **scale) for t, v in named.items()},
    )
    return [
        replace(
            globe, title=str(title) or globe.title, edges=edges or globe.edges, marks=[*globe.marks, *marks]
        )
        for title, globe in globes.items()
    ]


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
    classes: Sequence[str] = (),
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
    - (nodes,) integers or booleans: labels, named by `classes` (scalars, if `cmap` or `limits` is given);
    - (nodes, 3): tangent vectors if they are tangent, else colours, as uint8 or floats in [0, 1];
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
