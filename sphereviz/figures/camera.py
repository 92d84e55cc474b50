"""The program that `solid.py` runs: it turns FOLDER/job.npz into FOLDER/frames.npy."""

import sys
from pathlib import Path

import numpy as np
import pyvista


def shoot(folder: Path) -> None:
    job = np.load(folder / "job.npz")
    frames, size = job["shape"].tolist()
    mesh = pyvista.PolyData.from_regular_faces(job["points"], job["triangles"])
    mesh.point_data.active_normals = job["points"]
    plotter = pyvista.Plotter(off_screen=True, window_size=[size, size], lighting="none")
    plotter.add_light(pyvista.Light(light_type="camera light", position=(-0.4, 0.5, 1)))
    actor = plotter.add_mesh(mesh, scalars=job["rgb"], rgb=True, ambient=0.6, diffuse=0.45)
    actor.prop.interpolation = "phong"
    plotter.background_color = pyvista.Color("white")
    plotter.camera_position = [(3.95, 0, 1.44), (0, 0, 0), (0, 0, 1)]
    pictures = []
    for frame in range(frames):
        actor.user_matrix = pyvista.Transform().rotate_vector(job["axis"], 360 * frame / frames).matrix
        plotter.render()
        pictures.append(np.asarray(plotter.screenshot()))
    np.save(folder / "frames.npy", pictures)


if __name__ == "__main__":
    shoot(Path(sys.argv[1]))
