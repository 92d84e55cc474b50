"""Fields as meshes, and as pictures that pyvista lights.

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
from so3uformer.limits import whole_number

from ..fields import Field
from ..reading import as_globe, as_globes
from .lens import Lens
from .surface import surface

if TYPE_CHECKING:
    import pyvista
    import trimesh

_BANDS = 65  # of latitude, in a textured globe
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
    path = checked_file(path, (".png", ".jpg", ".jpeg", ".webp"))
    turntable(as_globe(values, **reading).field, size, 1, (0, 0, 1))[0].save(path)
    return path


def to_trimesh(values: Any, *, height: int = 1024, **reading: Any) -> "trimesh.Trimesh":
    """A painted globe. `.export("globe.glb")` writes it for a slide, a web page or Blender.

    The field is its texture, `height` pixels from pole to pole. As glTF has it, north is +y, and the centre
    of the panorama faces +z. `reading` is `classes`, `cmap`, `limits` or `edges`, as for `show`.
    """
    import trimesh

    if len(globes := as_globes(values, **reading)) != 1:
        raise ValueError(f"a mesh is painted with one field, not {len(globes)}")
    picture = Lens("map", (0, 0, 1), np.eye(3)).picture(globes[0], whole_number("height", height, 16, 4096))
    texture = Image.fromarray(np.where(picture[..., 3:] > 127, picture[..., :3], np.uint8(_UNPAINTED)))

    v, u = np.mgrid[0 : 1 : _BANDS * 1j, 0 : 1 : 2 * _BANDS * 1j]
    latitude, longitude = np.pi * (v - 0.5), 2 * np.pi * (u - 0.5)
    ring = np.cos(latitude)
    points = np.stack(
        [ring * np.sin(longitude), np.sin(latitude), ring * np.cos(longitude)], axis=-1
    ).reshape(-1, 3)
    corners = np.arange(u.size).reshape(u.shape)[:-1, :-1].reshape(-1, 1, 1)
    faces = corners + np.array([[0, 1, 2 * _BANDS + 1], [0, 2 * _BANDS + 1, 2 * _BANDS]])
    paint = trimesh.visual.material.PBRMaterial(baseColorTexture=texture, metallicFactor=0, roughnessFactor=1)
    visual = trimesh.visual.TextureVisuals(np.stack([u.ravel(), v.ravel()], axis=1), paint)
    return trimesh.Trimesh(points, faces.reshape(-1, 3), vertex_normals=points, visual=visual, process=False)


def checked_file(path: str | os.PathLike[str], suffixes: Sequence[str]) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"the file name must end in {', '.join(suffixes)}, unlike {path.name!r}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _rgb(field: Field) -> np.ndarray:
    rgba = field.rgba()
    return np.where(rgba[:, 3:] > 0, rgba[:, :3], np.uint8(_UNPAINTED))


def turntable(field: Field, size: int, frames: int, axis: Sequence[float]) -> list[Image.Image]:
    """Lit pictures of one full turn about `axis`."""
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
