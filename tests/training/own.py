"""What a user might bring: modules, pairs and a task. Run as a script, it is one process of a shared run."""

import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

import so3uformer as so3

POINTS = torch.tensor(so3.icosphere(2).points, dtype=torch.float32)


class Flow(so3.Task):
    """A 3D vector at each node, which turns with the picture."""

    outputs, metric, higher_is_better = 3, "mean gap", False

    def turn(self, targets, turn):
        return turn.vectors(turn.move(targets))

    def losses(self):
        return {"flow": F.mse_loss}

    def tally(self, answers, targets, areas):
        return torch.tensor([(answers - targets).norm(dim=-1).sum(), targets[..., 0].numel()])


class Radial(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale, self.unused = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)

    def forward(self, x):
        return self.scale(x) * POINTS


def pairs(kind, count=16, seed=0):
    """Caps and belts about random axes, as NumPy arrays."""
    axes = so3.random_rotations(count, seed).apply([0, 0, 1])
    heights = axes @ POINTS.numpy().T
    if kind == "classification":
        return [(1.0 * (abs(h) < 0.3 if n % 2 else h > 0.4), n % 2) for n, h in enumerate(heights)]
    if kind == "flow":
        return [(h[:, None], 2 * h[:, None] * POINTS.numpy()) for h in heights]
    channels = [np.stack([h**power for power in range(1, 6)], axis=1) for h in heights]
    if kind == "regression":
        return [
            (x, np.where(x[:, 0] > 0.9 - 0.1 * (n % 3), np.nan, x[:, 0] - 2 * x[:, 1]))
            for n, x in enumerate(channels)
        ]
    return [(x, (x[:, 0] > 0).astype(np.int16)) for x in channels]


def own_model(kind, seed=0):
    torch.manual_seed(seed)
    if kind == "classification":
        layers = so3.nn.SteeredConv(2, 1, 8), so3.nn.Block(2, 8, 2), so3.nn.AreaMean(2), torch.nn.Linear(8, 2)
        return so3.SphereModel(torch.nn.Sequential(*layers), 2, so3.Classification(["cap", "belt"]))
    if kind == "flow":
        return so3.SphereModel(Radial(), 2, Flow())
    if kind == "regression":
        return so3.build("paper", "tiny", rank=2, widths=(8, 16), in_channels=5, task=so3.Regression(1))
    return so3.SphereModel(torch.nn.Linear(5, 2), 2, so3.SemanticSegmentation(["south", "north"]))


KINDS = ["classification", "regression", "segmentation", "flow"]


def own_train(kind, model=None, **settings):
    defaults = {
        "steps": 6,
        "batch_size": 5,
        "log_every": 1,
        "validate_every": 3,
        "validation_rotations": 1,
        "rotate": "any",
    }
    options = defaults | {"validation": pairs(kind, 5, seed=1), "progress": False, "device": "cpu"} | settings
    return so3.train(model or own_model(kind), pairs(kind), **options)


def curves(**settings):
    runs = {kind: own_train(kind, **settings) for kind in KINDS}
    return {
        kind: torch.tensor(run.curve("loss")[1] + run.curve(run.score_keys[1])[1])
        for kind, run in runs.items()
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    job, folder = sys.argv[1], Path(sys.argv[2])
    torch.distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=int(job), world_size=2)
    torch.save(curves(accumulate=2), folder / f"{job}.pt")
    torch.distributed.destroy_process_group()
