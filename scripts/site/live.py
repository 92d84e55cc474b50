"""The demo and the digit explorer as pages that run their models in the browser."""

import subprocess
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
import torch
from PIL import Image
from torch import Tensor, nn

import so3uformer as so3
from so3uformer.images.panoramas import as_photo
from so3uformer.images.sampling import photo_nodes
from so3uformer.models.export import to_onnx
from sphereviz.controls import Control
from sphereviz.explorers import digits
from sphereviz.explorers.looking import BUNDLED
from sphereviz.explorers.rotation import RotationDemo
from sphereviz.explorers.tilting import SWEEP
from sphereviz.page import page_of
from sphereviz.scenes import EYE_LEVEL, FIRST_ROOM, Nodes, Scene, Shelf
from sphereviz.wire import Blobs, encode, encode_frame

from . import graphs
from .graphs import HEIGHT, RANK
from .packing import write_graphs, write_packed

ROOT = Path(__file__).parents[2]
_NOTICE = "wasm.* and webgpu.* are ONNX Runtime Web, © Microsoft Corporation, under the MIT licence.\n"
_RUNTIMES = {
    "wasm": ("ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"),
    "webgpu": ("ort.webgpu.bundle.min.mjs", "ort-wasm-simd-threaded.asyncify.wasm"),
}


class FlatScene(Scene):
    """A scene as the page has it: a small picture and, for a room, its classes."""

    classes = so3.INDOOR_CLASSES

    def __init__(self, source: int | Path) -> None:
        self.labels: np.ndarray | None = None
        if isinstance(source, int):
            rgb, self.labels, self.up = so3.Rooms(source + 1, max_tilt=0, split="test").image(source, HEIGHT)
            self.pixels, self.labelled = np.rint(255 * rgb).astype(np.uint8), True
        else:
            self.pixels = np.asarray(as_photo(source).resize((2 * HEIGHT, HEIGHT), Image.Resampling.BILINEAR))

    def turned(self, rank: int, rotation: Any) -> Nodes:
        rgb, valid = photo_nodes(self.pixels, rank, rotation=rotation)
        labels = np.uint8(0) if self.labels is None else so3.to_sphere(self.labels, rank, rotation=rotation)
        return rgb, np.where(valid, labels, np.uint8(so3.UNLABELLED))

    def has_truth_for(self, model: so3.Model) -> bool:
        return self.labelled

    def best_up(self, model: so3.Model, x: np.ndarray, rotation: Any, up: Any) -> np.ndarray | None:
        """On a photograph an up needs checks that the page does not have."""
        return up if self.labelled else None

    def write(self, stem: Path) -> dict[str, str]:
        files = {}
        for name, image in {"pixels": self.pixels, "classes": self.labels}.items():
            if image is not None:
                files[name] = f"{stem.name}-{name}.webp"
                Image.fromarray(image).save(stem.with_name(files[name]), lossless=True)
        return files


class FlatShelf(Shelf):
    def __init__(self, models: object = ()) -> None:
        super().__init__()
        photos = so3.sample_panoramas()
        self._openers = {
            name: partial(FlatScene, photos.get(name) or int(name.removeprefix("room ")))
            for name in self.names
        }


class FlatDemo(RotationDemo):
    """Python's side of the live demo: its first frame, and the truth that the page is tested against."""

    _new_shelf = FlatShelf

    def __init__(self, scene: str = f"room {FIRST_ROOM}", **state: Any) -> None:
        super().__init__(scene, BUNDLED, camera=EYE_LEVEL, **state)

    def _photo_switch(self) -> list[Control]:
        return []


def write_live(folder: Path) -> None:
    """Writes demo.html and digits.html. Opened from a disk, they go on to stored-demo.html and so on."""
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["node", "scripts/bundle.js", "--live", folder.resolve()], cwd=ROOT, check=True)
    script, runtimes = (folder / "page.js").read_text(encoding="utf-8"), _write_runtimes(folder)
    (folder / "page.js").unlink()
    for name, write in {"demo": _write_demo, "digits": _write_digits}.items():
        explorer, files, extras, blobs = write(folder)
        frame = encode_frame(explorer.finish().frame, explorer, blobs)
        content = {"frames": [frame], "view": explorer.view, "camera": explorer.camera}
        content["live"] = {"name": name, "runtimes": runtimes, "graphs": files, **extras}
        (folder / f"{name}.html").write_text(
            page_of(explorer.title, script, content, blobs), encoding="utf-8"
        )


def _write_runtimes(folder: Path) -> dict[str, dict[str, Any]]:
    (folder / "NOTICE.txt").write_text(_NOTICE, encoding="utf-8")
    source, runtimes = ROOT / "node_modules/onnxruntime-web/dist", {}
    for name, (script, binary) in _RUNTIMES.items():
        (folder / f"{name}.js").write_bytes((source / script).read_bytes())  # some hosts do not know *.mjs
        runtimes[name] = write_packed(folder / name, (source / binary).read_bytes())
    return runtimes


def _export(module: nn.Module, outputs: str, free: str = "", **inputs: Tensor) -> onnx.ModelProto:
    """`free` names an input whose first axis has any length."""
    shapes = [{0: f"{name}_count"} if name == free else None for name in inputs]
    return to_onnx(module, inputs, outputs.split(), shapes if free else None)


def _points(rank: int) -> Tensor:
    return torch.tensor(so3.icosphere(rank).points, dtype=torch.float32)


def _write_demo(folder: Path) -> tuple[RotationDemo, dict, dict[str, Any], Blobs]:
    demo, size = FlatDemo(), (HEIGHT, 2 * HEIGHT)
    scene = {"pixels": torch.zeros(*size, 4).byte(), "classes": torch.zeros(size).byte()}
    models = {
        name: _export(
            graphs.Judge(model),
            " ".join(graphs.Judged._fields),
            **scene,
            points=_points(RANK),
            turn=torch.eye(3),
        )
        for name, model in demo.models.items()
    }
    picture = _export(graphs.Picture(), "colours labels", **scene, points=_points(RANK + 1))
    shelf, scenes = FlatShelf(), {}
    for name in shelf.names:
        scenes[name] = cast(FlatScene, shelf[name]).write(folder / name.replace(" ", "-"))
    photo = FlatDemo("hotel_room")
    extras = {
        "models": list(models),
        "scenes": scenes,
        "height": HEIGHT,
        "sweep": SWEEP,
        "photoFrame": encode_frame(photo.shot().frame, photo, Blobs()),  # the page fills its fields in
    }
    return demo, write_graphs(folder, models | {"picture": picture}), extras, Blobs()


def _write_digits(folder: Path) -> tuple[digits.DigitPad, dict, dict[str, Any], Blobs]:
    pad, blobs = digits.digits(), Blobs()
    ranks = {name: model.config.rank for name, model in pad.models.items()}
    models = {
        name.replace(" ", "-"): _export(graphs.Read(model), "chances", ink=_points(ranks[name])[:, 0])
        for name, model in pad.models.items()
    }
    image = torch.zeros(28, 28)
    tools = {
        "pen": _export(graphs.Pen(), "image", "segments", segments=torch.rand(5, 2, 3)),
        "project": _export(
            graphs.Project(), "ink", "points", image=image, points=_points(1), turn=torch.eye(3)
        ),
    }
    drawn = digits.digits(strokes=[[[1, 0, 0], [1, 0.1, 0]]], yaw=1)
    extras = {
        "models": [
            {"graph": graph, "name": name, "rank": ranks[name]}
            for graph, name in zip(models, ranks, strict=True)
        ],
        "pictureTurn": digits.FACING.T.ravel().tolist(),
        "examples": encode(list(digits.example_images()), blobs),
        "drawnFrame": encode_frame(drawn.shot().frame, drawn, Blobs()),
        "emptyMessage": digits.digits(example=None).shot().frame.message,
    }
    return pad, write_graphs(folder, models | tools), extras, blobs
