"""`to_plotly`: a field as an ordinary plotly figure."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from ..fields import Labels, Scalars
from ..reading import as_globe
from .surface import surface


def to_plotly(
    values: Any,
    *,
    title: str = "",
    classes: Sequence[str] = (),
    cmap: str | None = None,
    limits: tuple[float, float] | None = None,
) -> go.Figure:
    """One field, as `show` takes it, on a plotly `Mesh3d`. Labels get a mesh for each class."""
    field = as_globe(values, classes, cmap=cmap, limits=limits).field
    points, triangles, owners = surface(field)

    def mesh(faces: np.ndarray, **paint: Any) -> go.Mesh3d:
        used, corners = np.unique(faces, return_inverse=True)
        (x, y, z), (i, j, k) = points[used].astype(np.float32).T, corners.reshape(-1, 3).astype(np.int32).T
        return go.Mesh3d(x=x, y=y, z=z, i=i, j=j, k=k, lighting={"ambient": 0.9, "diffuse": 0.15}, **paint)

    if isinstance(field, Labels):
        meshes, labels = [], field.values[owners]
        for label in np.unique(labels).tolist():
            known = 0 <= label < len(field.palette)
            name = html.escape(field.names[label] if field.names else str(label)) if known else "no label"
            colour = _css(field.palette[label]) if known else "lightgrey"
            meshes.append(
                mesh(triangles[labels == label], color=colour, name=name, showlegend=True, hoverinfo="name")
            )
    elif isinstance(field, Scalars):
        scale = {
            "cmin": field.limits[0],
            "cmax": field.limits[1],
            "colorscale": list(map(_css, field.palette[::15])),
        }
        bar = {"title": html.escape(field.name), "thickness": 12, "len": 0.7}
        hover = "%{intensity:.4g}<extra></extra>"
        meshes = [mesh(triangles, intensity=field.values, colorbar=bar, hovertemplate=hover, **scale)]
    else:
        meshes = [mesh(triangles, vertexcolor=field.values, hoverinfo="skip")]

    hidden = {f"{axis}axis": {"visible": False} for axis in "xyz"}
    camera = {"eye": {"x": 1.5, "y": 0, "z": 0.55}}
    margin = {"l": 0, "r": 0, "b": 0, "t": 40 if title else 0}
    scene = {**hidden, "aspectmode": "data", "camera": camera}
    return go.Figure(meshes, {"title": html.escape(title), "scene": scene, "margin": margin, "height": 420})


def _css(colour: np.ndarray) -> str:
    return f"#{colour.tobytes().hex()}"
