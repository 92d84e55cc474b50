"""`so3uformer ablate`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from .data import DataOptions, Split
from .settings import Overrides, Settings, TaskName, parse_overrides


def ablate(
    *,
    out: Path,
    rows: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    seeds: Annotated[tuple[int, ...], Parameter(consume_multiple=True)] = (),
    task: TaskName = "segmentation",
    size: Literal["tiny", "small", "full"] | None = None,
    overrides: Overrides = (),
    preset: Literal["fast", "paper"] = "fast",
    split: Split | None = None,
    rotations: int | None = None,
    data: DataOptions = DataOptions(),  # noqa: B008 (frozen)
    settings: Settings = None,
) -> None:
    """Train the six rows of the paper's Table 1, and score their last weights.

    The same command again resumes; with other rows or seeds it adds them to the table.

    Parameters
    ----------
    out
        The folder for ablation.json and the runs.
    rows
        By default baseline, no-latitude, quadrature, gauge, geodesic and paper. There are also symmetric,
        steering, inferred-up, steered, planar, augmented, planar-augmented, planar-levelled, convolutions and
        upright.
    seeds
        Train each row once with each of these; by default with --seed.
    task
        What the models are to give at each node: a class, or metres.
    size
        The models' size; tiny by default, and full with the paper's preset.
    overrides
        Change a field of every model's config, such as rank=6. May be repeated.
    preset
        The recipe.
    split
        The part of the data to score; test by default. The paper reports on val.
    rotations
        The number of rotations in the stress test; 30 by default.
    """
    from ..models.config import preset as model_config
    from ..training.config import configure

    if seeds and "seed" in (settings or {}):
        raise ValueError("give --seed or --seeds, not both")
    split, rotations, draw = data.stress_test(split, rotations)
    config = configure(preset, **settings or {})
    changes = parse_overrides(overrides)
    size = size or ("full" if preset == "paper" else "tiny")
    rank = model_config("baseline", size, **changes).rank

    from ..studies import ablation  # only now, so that a refusal does not wait for torch
    from ..tasks.depth import Depth
    from ..training.devices import Team

    results = ablation.ablate(
        data.open("train", rank),
        data.open(split, rank),
        out,
        rows=rows or ablation.TABLE_1,
        seeds=seeds or (config.seed,),
        size=size,
        task=Depth() if task == "depth" else None,
        overrides=changes,
        validation=data.validation(rank),
        rotations=rotations,
        draw=draw,
        preset=config,
    )
    if Team.current().leads:
        print(results)
