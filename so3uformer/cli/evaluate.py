"""`so3uformer evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from ..training.config import Precision
from .data import DataOptions, Split
from .settings import TaskName, check_task


def evaluate(
    model: str,
    /,
    *,
    task: TaskName | None = None,
    split: Split | None = None,
    rotations: int | None = None,
    draw: Literal["paper", "uniform", "published"] | None = None,
    seed: int = 0,
    afresh: Annotated[bool, Parameter(negative=())] = False,
    tilt_curve: bool = True,
    json: Path | None = None,
    device: str | None = None,
    precision: Precision = "float32",
    data: DataOptions = DataOptions(),  # noqa: B008 (frozen)
) -> None:
    """Print a model's base score, and its scores in an SO(3) stress test.

    Parameters
    ----------
    model
        A bundled model's name, or a weights file such as runs/first/last.safetensors.
    task
        By default the one that the weights were trained for. Another is refused.
    split
        The part of the data to score; test by default.
    rotations
        The number of rotations; 30 by default.
    draw
        By default Euler angles as the paper describes, which are not uniform on SO(3); or uniform rotations;
        or the authors' own.
    seed
        The seed of the rotations.
    afresh
        Ray-cast the rooms again under each rotation, instead of resampling them.
    tilt_curve
        Also score the data at tilts from 15° to 180°.
    json
        Write the report, with its confusion matrix, to this file too.
    device
        cpu, cuda or cuda:N; by default a GPU if there is one.
    precision
        auto is bfloat16 on a GPU that has it.
    """
    from dataclasses import replace

    from .. import load
    from ..jsonfiles import write_json
    from ..training import evaluation
    from ..training.devices import Team, choose_device

    split, rotations, draw = data.stress_test(split, rotations, draw)
    json = json and json.expanduser()
    if (Path(model).expanduser() / "run.json").exists():
        raise ValueError(f"{model} is a run: say which weights, its last.safetensors or best.safetensors")
    if json is not None and (json.is_dir() or not json.parent.is_dir()):
        raise ValueError(f"--json needs a file in a folder that exists, not {json}")
    place = choose_device(device)
    team = Team.join(place)
    network = load(model)
    check_task(network, task)
    report = evaluation.evaluate(
        network,
        data.open(split, network.config.rank),
        rotations,
        draw=draw,
        seed=seed,
        tilts=evaluation.TILTS if tilt_curve else (),
        afresh=afresh,
        device=str(place),
        precision=precision,
    )
    report = replace(report, weights=model, data=f"{report.data}, {data.part(split)}")
    if team.leads:
        print(report)
        if json is not None:
            write_json(json, report.to_dict())
