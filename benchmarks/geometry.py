"""Time the geometry against its peers, and each public function from rank 3 to 8.

Run with `python benchmarks/geometry.py`. The image peer is optional: `pip install --no-deps pyequilib`.
"""

import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from scipy.spatial import cKDTree

from so3uformer import geometry as g

TURN = g.yaw_pitch_roll(40, 25, -70).as_matrix()
RANKS = range(3, 9)
LATITUDES, LONGITUDES = np.linspace(90, -90, 721), np.arange(1440) / 4  # ERA5's

COLD_START = """
import time
start = time.perf_counter()
from so3uformer import geometry as g
for rank in range(2, 7):
    sphere = g.icosphere(rank)
    g.tangent_offsets(sphere), g.symmetric_pool(rank + 1), g.midpoint_lift(rank + 1)
    g.chart_offsets(sphere), g.area_pool(rank), g.geodesic_lift(rank), g.keep_coarse(rank + 1)
print(time.perf_counter() - start)
"""


def milliseconds(call: Callable[[], object], repeat: int = 5) -> float:
    return 1000 * min(timeit.repeat(call, number=1, repeat=repeat))


def compare(work: str, ours: float, peer: str, theirs: float) -> None:
    print(f"{work}: {ours:.1f} ms; {peer}: {theirs:.1f} ms; {theirs / ours:.1f} times faster")


def against_a_tree() -> None:
    points = g.icosphere(7).points
    tree = cKDTree(points)

    def search() -> np.ndarray:
        return tree.query(points @ TURN, workers=torch.get_num_threads())[1]

    np.testing.assert_array_equal(g.rotation_map(7, TURN), search())
    ours = milliseconds(partial(g.rotation_map, 7, TURN))
    compare("rotation_map, rank 7", ours, "prebuilt cKDTree on as many threads", milliseconds(search))


def against_pyequilib() -> None:
    image = np.random.default_rng(0).random((1024, 2048, 3), np.float32)
    ours = milliseconds(partial(g.rotate_equirect, image, TURN))
    if not find_spec("equilib"):
        print(f"rotate_equirect, 2048×1024: {ours:.1f} ms; pyequilib is not installed")
        return
    from equilib import equi2equi

    planes, angles = image.transpose(2, 0, 1).copy(), {"yaw": 0.7, "pitch": 0.4, "roll": -1.2}
    theirs, back_end = min(
        (milliseconds(partial(equi2equi, source, angles)), name)
        for name, source in (("NumPy", planes), ("torch", torch.from_numpy(planes)))
    )
    compare("rotate_equirect, 2048×1024", ours, f"pyequilib on {back_end}", theirs)


def cold_start() -> None:
    seconds = min(float(subprocess.check_output([sys.executable, "-c", COLD_START])) for _ in range(3))
    print(f"geometry of all three full models in a new process, imports included: {1000 * seconds:.0f} ms")


def calls_at(rank: int, photo: np.ndarray) -> dict[str, Callable[[], object]]:
    sphere = g.icosphere(rank)
    colours = sphere.points.astype(np.float32)
    scores = colours @ np.random.default_rng(0).normal(size=(3, 14)).astype(np.float32)
    on_grid, cells, faces = (
        g.to_latlon(colours, LATITUDES, LONGITUDES),
        g.to_healpix(colours, 128, nested=True),
        g.to_cube(colours, 256),
    )
    return {
        "rotate_nodes": partial(g.rotate_nodes, colours, TURN),
        "the same, interpolated": partial(g.rotate_nodes, colours, TURN, interpolate=True),
        "from_latlon, 1440×721": partial(g.from_latlon, on_grid, LATITUDES, LONGITUDES, rank),
        "to_latlon, 1440×721": partial(g.to_latlon, colours, LATITUDES, LONGITUDES),
        "from_healpix, nside 128": partial(g.from_healpix, cells, rank, nested=True),
        "to_healpix, nside 128": partial(g.to_healpix, colours, 128, nested=True),
        "from_cube, 256 a side": partial(g.from_cube, faces, rank),
        "barycentric, L directions": partial(sphere.barycentric, sphere.points @ TURN),
        "photo_to_sphere, 4096×2048": partial(g.photo_to_sphere, photo, rank),
        "the same, bilinear, rotated": partial(g.photo_to_sphere, photo, rank, False, TURN),
        "to_equirect, colours, 1024×512": partial(g.to_equirect, colours, 512),
        "to_equirect, labels, 4096×2048": partial(g.to_equirect, scores.argmax(1).astype(np.uint8), 2048),
        "argmax_to_equirect, 4096×2048": partial(g.argmax_to_equirect, scores, 2048),
    }


def by_rank() -> None:
    photo = np.random.default_rng(0).integers(256, size=(2048, 4096, 3), dtype=np.uint8)
    rows: dict[str, str] = {}
    for rank in RANKS:
        for name, call in calls_at(rank, photo).items():
            times = f"{milliseconds(call, repeat=1):.1f} / {milliseconds(call, repeat=3):.1f}"
            rows[name] = rows.get(name, "") + f"{times:>16}"
    print(f"\n{'ms, first call / warm, at rank':32}" + "".join(f"{rank:>16}" for rank in RANKS))
    print("\n".join(f"{name:32}{times}" for name, times in rows.items()))


if __name__ == "__main__":
    print(f"threads: {torch.get_num_threads()}")
    against_a_tree()
    against_pyequilib()
    cold_start()
    by_rank()
