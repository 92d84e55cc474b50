"""What a whole training step of `steered` costs on the CPU, against `paper`'s: `python benchmarks/steps.py`.

A step has the losses and the optimiser of the default recipe, and leaves out the making of its rooms.
"""

import time

import numpy as np
import torch

import so3uformer as so3
from so3uformer.training.batches import batches
from so3uformer.training.config import configure
from so3uformer.training.devices import Team
from so3uformer.training.feed import Feed
from so3uformer.training.step import TrainingStep

DESIGNS = {
    "steered": ("steered", {}),
    "paper": ("paper", {}),
    "paper without its consistency pass": ("paper", {"consistency_weight": 0.0}),
}
ROUNDS = 15


def compare(size: str, batch_size: int) -> None:
    config = configure("fast", batch_size=batch_size)
    models = [so3.build(variant, size, **switches) for variant, switches in DESIGNS.values()]
    steps = [TrainingStep(model, config) for model in models]
    rooms = Feed.checked(so3.Rooms(1000), models[0], torch.device("cpu"))
    ends = []
    # The designs take turns, so that the machine's drift falls on all alike.
    for batch in batches(rooms, config, range(1 + ROUNDS), consistency=True, team=Team()):
        ends.append([time.perf_counter()])
        for step in steps:
            step(batch)
            ends[-1].append(time.perf_counter())
    seconds = np.diff(ends[1:])
    ratios = np.median(seconds[:, :1] / seconds, axis=0)
    print(f"{size}, batch {batch_size}")
    for name, median, ratio in zip(DESIGNS, np.median(seconds, axis=0), ratios, strict=True):
        print(f"  {name}: {1000 * median:.0f} ms; steered takes {ratio:.2f} times that")


if __name__ == "__main__":
    for size, batch_size in (("tiny", 16), ("small", 4), ("small", 16), ("full", 1)):
        compare(size, batch_size)
