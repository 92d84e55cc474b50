"""Time each layer, task and slow job on small and large inputs: `python -m benchmarks.layers`."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import so3uformer as so3
import sphereviz
from benchmarks.geometry import TURN, milliseconds
from so3uformer import geometry, nn
from sphereviz import course, grading

RANKS = range(3, 8)
WIDTHS = (32, 37)
type Calls = dict[str, Callable[[], object]]


def layers(rank: int, width: int) -> Calls:
    """Forward and backward, on one field."""

    def field(channels: int, rank: int = rank) -> torch.Tensor:
        return torch.randn(1, len(so3.icosphere(rank)), channels, requires_grad=True)

    x, up = field(width), torch.tensor([[0.6, 0, 0.8]])
    cases = {
        "Block": (nn.Block(rank, width, 2), x),
        "SteeredConv": (nn.SteeredConv(rank, width, width), x),
        "UprightConv": (nn.UprightConv(rank, width, width), x, up),
        "SpinStem": (nn.SpinStem(rank, 3, width // 5), field(3)),
        "SpinConv, a fifth as wide": (nn.SpinConv(rank, width // 5, width // 5), field(width // 5 * 5)),
        "Pool": (nn.Pool(rank), x),
        "Lift to it": (nn.Lift(rank - 1), field(width, rank - 1)),
        "GuidedLift to it": (nn.GuidedLift(rank - 1, 3), field(width, rank - 1), field(3)),
        "Linear": (nn.Linear(width, width), x),
        "LayerNorm": (nn.LayerNorm(width), x),
        "AreaMean": (nn.AreaMean(rank), x),
        "Direction": (nn.Direction(rank, width), x),
    }

    def step(layer: torch.nn.Module, *inputs: torch.Tensor) -> None:
        y = layer(*inputs)
        y.backward(y.detach())

    return {name: partial(step, *case) for name, case in cases.items()}


def fields(rank: int) -> Calls:
    rgb, degree = so3.Rooms(1, rank=rank)[0].rgb, min(2 ** (rank + 1), 24)
    coefficients, vertical = geometry.to_harmonics(rgb, degree), nn.Vertical(rank)
    return {
        "to_harmonics, to degree 24": partial(geometry.to_harmonics, rgb, degree),
        "from_harmonics": partial(geometry.from_harmonics, coefficients, rank),
        "rotate_harmonics": partial(geometry.rotate_harmonics, coefficients, TURN),
        "Vertical": partial(vertical, rgb[None], torch.tensor([[0.0, 0, 1]])),
    }


def tasks(rank: int) -> Calls:
    """Five steps of four, with the set-up of `train`."""
    x = torch.rand(len(so3.icosphere(rank)), 3)
    cases = {
        "segmentation": (so3.SemanticSegmentation(["a", "b"]), (x[:, 0] > 0.5).long()),
        "classification": (so3.Classification(["a", "b"]), 1),
        "regression": (so3.Regression(1), x[:, 0]),
        "depth": (so3.Depth(), x[:, 0] + 1),
    }
    build = partial(so3.build, "steered", "tiny", rank=rank, widths=(32, 64))
    return {
        name: partial(so3.train, build(task=task), [(x, y)] * 8, steps=5, progress=False)
        for name, (task, y) in cases.items()
    }


def table(title: str, calls_at: Callable[[int], Calls], ranks: range = RANKS) -> None:
    rows: dict[str, str] = {}
    for rank in ranks:
        for name, call in calls_at(rank).items():
            rows[name] = rows.get(name, "") + f"{milliseconds(call, repeat=3):10.1f}"
    print(f"\n{title + ', ms at rank':32}" + "".join(f"{rank:10}" for rank in ranks))
    print(*(f"{name:32}{times}" for name, times in rows.items()), sep="\n", flush=True)


def jobs(folder: Path) -> None:
    so3.read_panorama(path := so3.sample_panoramas()["hotel_room"])  # which also teaches Pillow HEIC
    for suffix in "jpg", "heic":
        Image.open(path).resize((4096, 2048)).save(folder / f"photo.{suffix}", quality=85)
    course.copy_notebooks(folder / "course")
    (folder / "class").mkdir()
    for student in range(6):
        shutil.copy(folder / "course/03_gauges.ipynb", folder / f"class/{student}.ipynb")
    demo, pixels = sphereviz.rotation().finish(), np.asarray(Image.open(folder / "photo.jpg"))
    so3.segment(pixels, model="steered")
    calls: Calls = {
        "read 4096×2048, JPEG": partial(so3.read_panorama, folder / "photo.jpg"),
        "read 4096×2048, HEIC": partial(so3.read_panorama, folder / "photo.heic"),
        "segment it, finding up": partial(so3.segment, pixels, model="steered"),
        "segment it, given up": partial(so3.segment, pixels, model="steered", up=(0, 0, 1)),
        "export_onnx, steered": partial(so3.export_onnx, so3.load("steered"), folder / "model.onnx"),
        "film, 10 frames of the demo": partial(sphereviz.film, demo, folder / "film.mp4", frames=10),
        "export the demo": partial(demo.export, folder / "demo.html"),
        "grade 6 notebooks": partial(grading.grade, folder / "class", folder / "marks.csv", 120),
    }
    print()
    for name, call in calls.items():
        print(f"{name:32}{milliseconds(call, repeat=1) / 1000:8.2f} s", flush=True)


if __name__ == "__main__":
    for width in WIDTHS:
        table(f"width {width}", partial(layers, width=width))
    table("a picture", fields)
    table("training", tasks, range(3, 7))
    with tempfile.TemporaryDirectory() as folder:
        jobs(Path(folder))
