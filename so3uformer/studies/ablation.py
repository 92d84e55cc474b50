"""Train and score a list of model designs under one recipe: Table 1, and the rows beyond it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch

from .. import limits
from ..datasets.adapters import as_dataset
from ..datasets.base import SphereDataset
from ..jsonfiles import plain
from ..models.base import Model
from ..models.config import preset as preset_config
from ..models.levelled import LevelledUNet
from ..models.network import SO3UFormer
from ..models.planar import PlanarConfig, PlanarUNet
from ..models.settings import Settings
from ..models.upright import UprightNet
from ..tasks.base import Task
from ..tasks.labels import SemanticSegmentation
from ..training.config import TrainConfig, check_choice, configure
from ..training.devices import Team, choose_device
from ..training.evaluation import Draw
from ..training.feed import Feed
from ..training.loop import check_batch, train
from ..training.run import Run
from .records import ResultsFile, describe_run, score_fully
from .stored import Ablation


@dataclass(frozen=True)
class Row:
    """A design: a variant, the switches changed in it, and any change to the recipe."""

    label: str
    variant: str
    switches: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)


_NETWORKS: dict[str, type[Model]] = {"planar": PlanarUNet, "levelled": LevelledUNet, "upright": UprightNet}
_NO_LATITUDE = {"latitude_encoding": False}
ROWS = {
    "baseline": Row("SphereUFormer baseline", "baseline"),
    "no-latitude": Row("+ no latitude encoding", "baseline", _NO_LATITUDE),
    "quadrature": Row("+ quadrature attention", "baseline", _NO_LATITUDE | {"quadrature": True}),
    "gauge": Row("+ gauge-pooled bias", "paper", {"sampling": "midpoint", "consistency_weight": 0.0}),
    "geodesic": Row("+ geodesic sampling", "paper", {"consistency_weight": 0.0}),
    "paper": Row("+ consistency loss (SO3UFormer)", "paper"),
    "symmetric": Row("symmetric sampling", "steered", {"steering": False, "infer_up": False}),
    "steering": Row("symmetric, with steering", "steered", {"infer_up": False}),
    "inferred-up": Row("symmetric, with inferred up", "steered", {"steering": False}),
    "steered": Row("symmetric, with both (steered)", "steered"),
    "planar": Row("planar U-Net", "planar"),
    "augmented": Row("baseline, trained under any rotation", "baseline", settings={"rotate": "any"}),
    "planar-augmented": Row("planar U-Net, trained under any rotation", "planar", settings={"rotate": "any"}),
    "planar-levelled": Row("planar U-Net, on the picture levelled by an inferred up", "levelled"),
    "convolutions": Row("steered convolutions, with no up", "upright", {"infer_up": False}),
    "upright": Row("upright convolutions (upright)", "upright"),
}
TABLE_1 = tuple(ROWS)[:6]


def ablate(
    dataset: SphereDataset,
    test: SphereDataset,
    out: str | os.PathLike[str],
    *,
    rows: Sequence[str] = TABLE_1,
    seeds: Sequence[int] = (0,),
    size: str = "tiny",
    task: Task | None = None,
    overrides: dict[str, Any] | None = None,
    validation: SphereDataset | None = None,
    rotations: int = 30,
    draw: Draw = "paper",
    preset: str | TrainConfig = "fast",
    callback: Callable[[Run], object] | None = None,
    **settings: Any,
) -> Ablation:
    """Train each row with each seed on `dataset`, and score its last weights on `test`.

    The results gather in `out`/ablation.json, beside a folder for each run. The same call again skips what
    is finished and resumes what is not; a later call may add rows and seeds. `task`, by default the
    segmentation of the dataset's classes, and `overrides` go to `build`.
    """
    if isinstance(rows, str) or not (np.iterable(seeds) and len(rows) and len(seeds)):
        raise ValueError("rows and seeds are lists, each with something in it")
    for name in rows:
        check_choice("a row", name, tuple(ROWS))
    if "seed" in settings:
        raise ValueError("an ablation takes seeds, not a seed")
    limits.whole_number("rotations", rotations, 0, limits.ROTATIONS)
    check_choice("draw", draw, get_args(Draw))
    config = configure(preset, **settings)
    seeds = [replace(config, seed=seed).seed for seed in seeds]
    team, dataset = Team.join(device := choose_device(config.device)), as_dataset(dataset)
    shared = {"classes": dataset.classes, "ignore_index": dataset.ignore_index} | (overrides or {})
    shared |= {} if task is None else {"task": task}
    designs = {name: _design(name, size, shared) for name in rows}
    reference = designs[rows[0]]
    check_batch(config, reference.rank, team)

    def fitted(data: SphereDataset) -> SphereDataset:
        feed = Feed(
            data,
            reference.rank,
            task or SemanticSegmentation(reference.classes, reference.ignore_index),
            device,
        )
        feed.check_labelled()
        return feed.dataset

    dataset, test, validation = (
        fitted(dataset),
        fitted(test),
        None if validation is None else fitted(validation),
    )
    setup = {
        "data": f"{dataset.name}, {len(dataset)} panoramas",
        "dataset": dataset.fingerprint,
        "test": test.fingerprint,
        "size": size,
        "overrides": plain(overrides or {}),
        "rotations": rotations,
        **({} if draw == "paper" else {"draw": draw}),
        **({} if task is None else {"task": task.settings()}),
        **{name: value for name, value in config.recipe().items() if name != "seed"},
    }
    path = Path(out).expanduser() / "ablation.json"
    results = ResultsFile(
        path, setup, ("row", "seed"), lambda key: (list(ROWS).index(key[0]), key[1]), config
    )

    for seed in seeds:
        for name in rows:
            if results.has(name, seed):
                continue
            row, design = ROWS[name], designs[name]
            torch.manual_seed(seed)
            model = _NETWORKS.get(row.variant, SO3UFormer)(design)
            recipe = replace(config, seed=seed, **row.settings)
            folder = path.parent / f"{name}-{seed}"
            run = train(model, dataset, preset=recipe, out=folder, validation=validation, callback=callback)
            if run.interrupted:
                raise KeyboardInterrupt
            scores = score_fully(model, test, rotations, draw=draw, progress=config.progress)
            if test.fingerprint == dataset.fingerprint:
                scores = {
                    way: report | {"data": f"{report['data']}, the training data"}
                    for way, report in scores.items()
                }
            entry = {"row": name, "label": row.label, "seed": seed, **describe_run(run), "scores": scores}
            results.add(entry)
    return Ablation(results.content)


def _design(name: str, size: str, shared: dict[str, Any]) -> Settings:
    row = ROWS[name]
    if row.variant in ("planar", "levelled"):
        like = preset_config("baseline", size, **shared)
        return PlanarConfig(like.rank, like.classes, like.ignore_index, name=row.variant, task=like.task)
    return preset_config(row.variant, size, **shared | row.switches | {"name": name})
