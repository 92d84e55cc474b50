"""The table of Spherical MNIST: accuracy with and without rotation, in training and in the test."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..classes import DIGIT_CLASSES
from ..datasets.digits import Digits
from ..images.files import StrPath
from ..models.base import Model
from ..models.building import build
from ..models.planar import PlanarConfig, PlanarUNet
from ..models.spin import SpinConfig, SpinNet
from ..tasks.labels import Classification
from ..training.config import TrainConfig, check_choice, configure
from ..training.evaluation import evaluate
from ..training.loop import train
from ..training.reopen import open_run
from ..training.run import Run
from .records import ResultsFile, describe_run
from .stored import DigitTable

_READS: dict[str, Any] = {"rank": 4, "in_channels": 1, "task": Classification(DIGIT_CLASSES)}
ROWS: dict[str, tuple[str, Callable[[], Model]]] = {
    "planar": ("planar U-Net", lambda: PlanarUNet(PlanarConfig(widths=(12, 20, 32, 40), **_READS))),
    "paper": (
        "the paper's attention",
        lambda: build("paper", "tiny", widths=(16, 32, 48), depths=(1, 1, 1), **_READS),
    ),
    "mirror": (
        "spin convolutions, mirror-symmetric",
        lambda: SpinNet(SpinConfig(widths=(16, 32), mirror=True)),
    ),
    "spin": ("spin convolutions", SpinNet),
}
"""Each has just under 100,000 parameters."""
TRAININGS = ("NR", "R")
RECIPE = TrainConfig(epochs=12, batch_size=64, learning_rate=8e-3, log_every=200, validation_rotations=0)
_WARPED = 0.77  # of a run: 8,000 of the 10,313 steps on MNIST


class _TrainingDigits(Digits):
    """Warped until the first record after most of a run, so that it ends on digits as they are."""

    def __init__(self, folder: StrPath | None) -> None:
        super().__init__(folder, warp=True)
        self._fingerprint = super().fingerprint

    @property
    def fingerprint(self) -> str:
        return self._fingerprint

    def follow(self, run: Run | None) -> None:
        self.warp = run is None or run.step < _WARPED * run.steps


def benchmark_digits(
    folder: StrPath | None,
    out: str | os.PathLike[str],
    *,
    rows: Sequence[str] = ("spin",),
    trainings: Sequence[str] = TRAININGS,
    split: str = "test",
    callback: Callable[[Run], object] | None = None,
    **settings: Any,
) -> DigitTable:
    """Train each row on unrotated (NR) and on rotated (R) pictures, and score its last weights on both.

    The results gather in `out`/digits.json, beside a folder for each run. The same call again skips what is
    finished and resumes what is not; a later call may add rows.

    Args:
        folder: As for `Digits`.
        split: What to score. Give "val" while you are still choosing.
        settings: Changes to the recipe, as for `train`.
    """
    for name, values, choices in ("a row", rows, tuple(ROWS)), ("a training", trainings, TRAININGS):
        for value in values:
            check_choice(name, value, choices)
    if "rotate" in settings:
        raise ValueError("the table sets rotate itself; choose among its trainings, NR and R")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("these runs are too small to share, so start one process, without torchrun")
    config, dataset = configure(RECIPE, **settings), _TrainingDigits(folder)
    tests = {name: Digits(folder, split, rotated=name == "R") for name in TRAININGS}
    setup = {"dataset": dataset.fingerprint, "split": split, "test": tests["R"].fingerprint} | config.recipe()
    order = [(row, training) for row in ROWS for training in TRAININGS]
    results = ResultsFile(
        Path(out).expanduser() / "digits.json", setup, ("row", "training"), order.index, config
    )

    def after_record(run: Run) -> None:
        dataset.follow(run)
        if callback:
            callback(run)

    for row, training in ((row, training) for row in rows for training in reversed(TRAININGS)):
        if training not in trainings or results.has(row, training):
            continue
        label, make = ROWS[row]
        place = results.path.parent / f"{row}-{training}"
        dataset.follow(open_run(place) if (place / "checkpoint.pt").exists() else None)
        torch.manual_seed(config.seed)
        run = train(
            model := make(),
            dataset,
            preset=replace(config, rotate="any" if training == "R" else "none"),
            out=place,
            validation=Digits(folder, "val", rotated=training == "R"),
            callback=after_record,
        )
        if run.interrupted:
            raise KeyboardInterrupt
        scores = {
            name: evaluate(model, test, 0, tilts=(), progress=False).base for name, test in tests.items()
        }
        results.add(
            {"row": row, "label": label, "training": training, **describe_run(run), "accuracy": scores}
        )
    return DigitTable(results.content)
