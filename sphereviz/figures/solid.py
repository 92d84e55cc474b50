"""Fields as pyvista meshes, stills and films.

Without OpenGL, VTK ends the whole process instead of raising. So it renders in a process of its own.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from so3uformer.geometry import icosphere

from ..fields import Field
from ..reading import as_globe, as_globes
from .surface import surface

if TYPE_CHECKING:
    import pyvista

_FRAME_MS = 50
_UNPAINTED = 210


def to_pyvista(values: Any, **reading: Any) -> "pyvista.PolyData":
    """The icosphere with a field as point data "values", and its colours as "rgb". It needs no OpenGL.

    A mapping of fields gives the arrays "NAME" and "NAME rgb". `.save("sphere.vtp")` writes it for ParaView.
    `reading` is `classes`, `cmap` or `limits`, as for `show`.
    """
    import pyvista

    globes = as_globes(values, **reading)
    if len(ranks := {globe.field.rank for globe in globes}) > 1:
        raise ValueError(f"the fields of one mesh must share a rank, but these have {sorted(ranks)}")
    sphere = icosphere(ranks.pop())
    mesh = pyvista.PolyData.from_regular_faces(sphere.points, sphere.faces.copy())
    for globe in globes:
        mesh.point_data[globe.title or "values"] = globe.field.values.copy()
        mesh.point_data[f"{globe.title} rgb".strip()] = _rgb(globe.field)
    return mesh


def render(values: Any, path: str | os.PathLike[str], *, size: int = 800, **reading: Any) -> Path:
    """Writes a lit picture of the globe, `size` pixels square. Raises `RuntimeError` without OpenGL."""
    path = _checked(path, (".png", ".jpg", ".jpeg", ".webp"))
    _shoot(as_globe(values, **reading).field, size, 1, (0, 0, 1))[0].save(path)
    return path


def film(
    values: Any,
    path: str | os.PathLike[str],
    *,
    axis: Sequence[float] = (0, 0, 1),
    frames: int = 72,
    size: int = 400,
    **reading: Any,
) -> Path:
    """Writes one full turn about `axis` as a looping GIF or WebP. Raises `RuntimeError` without OpenGL."""
    path = _checked(path, (".gif", ".webp"))
    first, *rest = _shoot(as_globe(values, **reading).field, size, frames, axis)
    first.save(path, save_all=True, append_images=rest, duration=_FRAME_MS, loop=0)
    return path


def _checked(path: str | os.PathLike[str], suffixes: Sequence[str]) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"the file name must end in {', '.join(suffixes)}, unlike {path.name!r}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _rgb(field: Field) -> np.ndarray:
    rgba = field.rgba()
    return np.where(rgba[:, 3:] > 0, rgba[:, :3], np.uint8(_UNPAINTED))


def _shoot(field: Field, size: int, frames: int, axis: Sequence[float]) -> list[Image.Image]:
    if not (frames >= 1 and 16 <= size <= 8192 and np.shape(axis) == (3,) and np.any(axis)):
        raise ValueError(
            "give 1 or more frames, a size from 16 to 8192 pixels, and a 3D axis that is not zero"
        )
    points, triangles, owners = surface(field)
    rgb = _rgb(field) if owners is None else _rgb(field)[owners]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            Path(folder, "job.npz"),
            points=points,
            triangles=triangles,
            rgb=rgb,
            axis=axis,
            shape=[frames, size],
        )
        camera = [sys.executable, "-P", str(Path(__file__).with_name("camera.py")), folder]
        done = subprocess.run(camera, capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = (
                done.stderr.strip().splitlines()[-1]
                if done.returncode == 1 and done.stderr
                else "VTK crashed"
            )
            raise RuntimeError(
                f"pyvista could not render ({cause}). It needs OpenGL: on Debian or Ubuntu, install "
                "libegl1 and libgl1-mesa-dri, or libosmesa6. sphereviz.plot needs none."
            )
        return [Image.fromarray(frame) for frame in np.load(Path(folder, "frames.npy"))]
