"""The upright network beside its rivals on the CPU: `python -m benchmarks.upright`.

The rivals take turns, so that the machine's drift falls on all alike.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

import so3uformer as so3
from so3uformer.training.batches import Batch
from so3uformer.training.step import TrainingStep

from .model import seconds


def compare(title: str, calls: dict[str, Callable[[], object]], rounds: int) -> None:
    times = np.array([[seconds(call, 1) for call in calls.values()] for _ in range(rounds)])
    print(title)
    for name, time, ratio in zip(calls, np.median(times, 0), np.median(times / times[:, :1], 0), strict=True):
        print(f"  {name}: {1000 * time:.0f} ms, {ratio:.2f} times the first")


def steps() -> None:
    batch = Batch(*so3.Rooms(16).batch(range(16)))
    models = {
        "upright": so3.build("upright", "tiny"),
        "planar U-Net": so3.PlanarUNet(),
        "steered": so3.build("steered", "tiny"),
    }
    calls = {
        f"{name}, {sum(p.numel() for p in model.parameters()):,} parameters": partial(
            TrainingStep(model), batch
        )
        for name, model in models.items()
    }
    compare("a training step of 16 at size tiny", calls, rounds=3)


def predictions() -> None:
    rgb, _, up = so3.Rooms(1, rank=6)[0]
    upright, steered = so3.load("upright"), so3.load("steered")
    calls = {
        "upright": partial(upright.predict, rgb),
        "upright, given up": partial(upright.predict, rgb, up),
        "steered": partial(steered.predict, rgb),
    }
    compare("a bundled model's whole prediction", calls, rounds=15)


if __name__ == "__main__":
    predictions()
    steps()
