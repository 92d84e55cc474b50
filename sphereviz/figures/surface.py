"""A field as coloured triangles, for plotly and pyvista."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from so3uformer.geometry import icosphere

from ..fields import Field, Labels


class Surface(NamedTuple):
    points: Float[np.ndarray, "points 3"]
    triangles: Int[np.ndarray, "triangles 3"]
    owners: Int[np.ndarray, " triangles"] | None
    """The node whose value fills each triangle, or None where values blend between the nodes."""


def surface(field: Field) -> Surface:
    """The mesh itself, but for labels: they must not blend, so each node gets a fan that fills its cell."""
    sphere = icosphere(field.rank)
    if not isinstance(field, Labels):
        return Surface(sphere.points, sphere.faces, None)
    a, b, c = sphere.points[sphere.faces.T]
    centres = np.cross(b - a, c - a)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    starts, ends = (
        sphere.faces.ravel().astype(np.int64),
        np.roll(sphere.faces, -1, axis=1).ravel().astype(np.int64),
    )
    # Sorting the directed edges, and their reverses, pairs the two faces beside each edge.
    forward, backward = np.argsort(starts * len(sphere) + ends), np.argsort(ends * len(sphere) + starts)
    fans = np.stack([starts[forward], len(sphere) + backward // 3, len(sphere) + forward // 3], axis=1)
    return Surface(np.vstack([sphere.points, centres]), fans, starts[forward])
