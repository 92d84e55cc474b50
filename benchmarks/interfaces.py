"""Time the public functions from rank 3 to 8, and each notebook: `python benchmarks/interfaces.py`."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import so3uformer as so3

RANKS = range(3, 9)


def once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def calls(rank: int, folder: Path) -> dict[str, Callable[[], object]]:
    build = partial(so3.build, "steered", "tiny", rank=rank, widths=(32, 64))
    model, rooms = [], so3.Rooms(2, rank=rank)
    x, turn, path = torch.rand(len(so3.icosphere(rank)), 3), so3.yaw_pitch_roll(40, 25, -70), folder / "model"
    return {
        "build": lambda: model.append(build()),
        "predict": lambda: model[0].predict(x),
        "trace, one block": lambda: so3.trace(model[0], x).attention(0),
        "receptive_field": lambda: so3.receptive_field(model[0], x, 0),
        "equivariance_error": lambda: so3.equivariance_error(lambda x: model[0].predict(x).logits, x, turn),
        "save": lambda: so3.save(model[0], path),
        "load": lambda: so3.load(path),
        "a room": lambda: rooms[0],
        "train, 1 step of 2": lambda: so3.train(model[0], rooms, steps=1, batch_size=2, progress=False),
        "evaluate, 2 × 2": lambda: so3.evaluate(model[0], rooms, 1, tilts=(), progress=False),
    }


def functions() -> None:
    rows: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        for rank in RANKS:
            for name, call in calls(rank, Path(folder)).items():
                rows[name] = rows.get(name, "") + f"{1000 * once(call):8.0f} /{1000 * once(call):6.0f}"
    print("a two-stage steered model: milliseconds of the first / second call")
    print(f"{'rank':20}" + "".join(f"{rank:16}" for rank in RANKS))
    for name, cells in rows.items():
        print(f"{name:20}{cells}")


def notebooks() -> None:
    for path in sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb")):
        command = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", path]
        print(f"{path.name}: {once(partial(subprocess.run, command, check=True, capture_output=True)):.0f} s")


if __name__ == "__main__":
    functions()
    notebooks()
