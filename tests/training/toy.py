"""A stored dataset and models that train in milliseconds. Run as a script, it is one process of a run."""

import os
import signal
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import torch

import so3uformer as so3
from so3uformer.datasets.base import Sample, SphereDataset
from so3uformer.training.batches import batches
from so3uformer.training.devices import Team
from so3uformer.training.feed import Feed
from so3uformer.training.step import TrainingStep

CLASSES = ("ground", "horizon", "sky", "never")


@dataclass
class Skies(SphereDataset):
    """Ground, horizon and sky about a random up. Each panorama has another share of unlabelled nodes."""

    count: int = 7
    seed: int = 0
    rank: int = 2
    classes: tuple = CLASSES
    ignore_index: int | None = None

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if index >= self.count:
            raise IndexError(index)
        generator = torch.Generator().manual_seed(1000 * self.seed + index)
        up = torch.nn.functional.normalize(torch.randn(3, generator=generator), dim=0)
        points = torch.tensor(so3.icosphere(self.rank).points, dtype=torch.float32)
        labels = torch.bucketize(points @ up, torch.tensor([-0.4, 0.4]))
        rgb = 0.7 * torch.eye(3)[labels] + 0.3 * torch.rand(len(points), 3, generator=generator)
        labels[points[:, 0] > 1 - 0.3 * (index % 5)] = so3.UNLABELLED
        return Sample(rgb, labels.to(torch.uint8), up * (index % 3 > 0))

    def at_rank(self, rank):
        return replace(self, rank=rank)

    @property
    def fingerprint(self):
        return repr(self)


def feed_of(dataset, device="cpu"):
    return Feed(dataset, dataset.rank, so3.SemanticSegmentation(dataset.classes), torch.device(device))


def toy_model(variant="steered", seed=0, **overrides):
    """By default with every term of the loss."""
    torch.manual_seed(seed)
    settings = {"rank": 2, "widths": (8, 16), "classes": CLASSES, "consistency_weight": 0.05}
    return so3.build(variant, "tiny", **settings | overrides)


def toy_train(model=None, dataset=None, **settings):
    defaults = {"steps": 12, "batch_size": 3, "log_every": 2, "progress": False, "device": "cpu"}
    return so3.train(model or toy_model(), dataset or Skies(), **defaults | settings)


def resumable(out, model=None, **settings):
    """A run that draws every kind of random number, validates, and saves at every record."""
    defaults = {"validation": Skies(3, seed=1), "validate_every": 4, "validation_rotations": 1}
    return toy_train(model, out=out, rotate="tilt", jitter=0.5, save_every=0, **defaults | settings)


def die_while_saving(out):
    """Be killed with the third checkpoint half written."""
    replace_file, checkpoints = Path.replace, []

    def dying(partial, target):
        if Path(target).name == "checkpoint.pt":
            checkpoints.append(target)
            if len(checkpoints) == 3:
                os.truncate(partial, partial.stat().st_size // 2)
                os.kill(os.getpid(), signal.SIGKILL)
        return replace_file(partial, target)

    Path.replace = dying
    resumable(out)


def shared_run(out):
    """Batches of 5 in two parts, and 7 panoramas to score: nothing divides evenly."""
    model, config, team = toy_model(), so3.TrainConfig(batch_size=5, accumulate=2, clip=0), Team.current()
    batch = next(batches(feed_of(Skies()), config, range(1), consistency=True, team=team))
    TrainingStep(model, config, team)(batch)
    gradients = {name: p.grad for name, p in model.named_parameters()}
    report = so3.evaluate(toy_model(), Skies(7), 2, tilts=(90,))
    run = resumable(Path(out) / "run", batch_size=5)
    again = resumable(Path(out) / "run", toy_model(seed=1), batch_size=5)
    return {
        "gradients": gradients,
        "confusions": torch.tensor(report.confusions),
        "up_errors": torch.tensor(report.up_errors),
        "losses": torch.tensor(run.curve("loss")[1]),
        "weights": run.model.state_dict(),
        "resumed": again.model.state_dict(),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    job, folder = sys.argv[1:]
    if job == "die":
        die_while_saving(folder)
    else:
        torch.distributed.init_process_group(
            "gloo", (Path(folder) / "store").as_uri(), rank=int(job), world_size=2
        )
        torch.save(shared_run(folder), Path(folder) / f"{job}.pt")
        torch.distributed.destroy_process_group()
