"""From whatever array a user has to the panel that shows it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from so3uformer.geometry import icosphere, is_two_to_one, photo_to_sphere, rank_of, to_sphere
from so3uformer.geometry.arrays import as_numpy
from so3uformer.geometry.latlon import is_labelled_grid

from .fields import Colours, Field, Labels, Names, Scalars, as_values, class_map, component_colours
from .frame import Globe
from .marks import Arrows, Mark

_IMAGE_RANK = 7
_ARROW_RANK = 2
_TANGENT = 1e-3


def vectors(values: Any) -> Globe:
    """A panel for tangent vectors, (nodes, 3): their length as colour, and arrows on the coarser nodes."""
    values = as_numpy(values)
    lengths = np.linalg.norm(values, axis=1)
    sphere = icosphere(min(rank_of(len(values)), _ARROW_RANK))
    longest = float(np.nanmax(lengths)) or 1.0
    arrows = Arrows(sphere.points, values[: len(sphere)] * (0.75 * sphere.spacing / longest), width=1.5)
    return Globe(Scalars(lengths, "length", (0, longest)), marks=[arrows])


def as_globe(values: Any, classes: Names = (), **scale: Any) -> Globe:
    """The panel for anything that `show` takes. `classes` is for labels, `scale` for `Scalars`."""
    if isinstance(values, Globe):
        return values
    if isinstance(values, Field):
        return Globe(values)
    values = to_sphere(values, _IMAGE_RANK) if is_labelled_grid(values) else as_values(values)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"a field is an array of real numbers, not of {values.dtype}")
    if values.ndim in (2, 3) and len(values) > 2 and is_two_to_one(values.shape[1], len(values)):
        is_photo = values.ndim == 3 and values.dtype == np.uint8
        values = (photo_to_sphere if is_photo else to_sphere)(values, _IMAGE_RANK)
    values = values.squeeze()
    if values.ndim == 1:
        return Globe(_one_number(values, classes, **scale))
    if values.ndim != 2 or values.shape[1] < 2:
        raise ValueError(
            f"a field has shape (nodes,) or (nodes, channels), or is a 2:1 image; got {values.shape}"
        )
    if values.shape[1] != 3:
        return Globe(component_colours(values), caption=f"the main components of {values.shape[1]} channels")
    if values.dtype.kind == "f" and (values < 0).any():
        outward = np.einsum("ij,ij->i", values, icosphere(rank_of(len(values))).points)
        if np.nanmax(np.abs(outward)) < _TANGENT * np.nanmax(np.abs(values)):
            return vectors(values)
        if np.nanmin(values) < -1e-3 * np.nanmax(np.abs(values)):  # however small, these are no colours
            raise ValueError(
                "these three channels are neither colours, which run from 0 to 1, nor tangent to the sphere; "
                "for vectors of any kind, show sphereviz.vectors(values)"
            )
    return Globe(Colours(values))


def _one_number(values: np.ndarray, classes: Names, cmap: str | None = None, limits: Any = None) -> Field:
    if values.dtype.kind == "f" or (not len(classes) and (cmap or limits is not None)):
        return Scalars(values, limits=limits, cmap=cmap)
    labels = Labels(values, classes)
    if cmap:
        labels.palette = class_map(cmap, len(labels.palette))
    return labels


def as_globes(
    values: Any, classes: Names = (), edges: Any = False, marks: Sequence[Mark] = (), **scale: Any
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
