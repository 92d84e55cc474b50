"""A run, from its folder alone."""

import os
from dataclasses import fields
from pathlib import Path

from torch import nn

from ..models.base import Model
from ..models.files import load
from ..tasks.base import Task
from ..tasks.kinds import BUILT_IN
from .config import TrainConfig
from .folder import RunFolder
from .run import Run


def open_run(
    path: str | os.PathLike[str], *, module: nn.Module | None = None, task: Task | None = None
) -> Run:
    """The `Run` in a folder that `train` wrote, as of its last checkpoint. Nothing there is changed.

    `module` and `task` are as for `load`. If the run needs one that is not given, it has its history and its
    settings, and no `.model` or `.best`.
    """
    folder = RunFolder(path)
    stored = folder.read_identity()
    if stored is None or (state := folder.read_checkpoint()) is None:
        raise FileNotFoundError(f"{folder.path} holds no run that has written a checkpoint")
    config = TrainConfig(
        **{field.name: stored[field.name] for field in fields(TrainConfig) if field.name in stored}
    )
    # The first release stored neither: its metric was mIoU, and with epochs it has no length but the present.
    about = {
        "steps": state["step"] if config.epochs else config.total_steps(0),
        "metric": "mIoU",
    } | stored.get("about", {})
    run = Run(
        None,
        config,
        about["steps"],
        folder.path,
        state["step"],
        state["history"],
        name=stored["model.name"],
        metric=about["metric"],
    )
    run.best_record, run.interrupted = state["best_record"], run.step < run.steps

    lacks_module = about.get("needs_module") and module is None
    lacks_task = "model.task" in stored and stored["model.task"]["kind"] not in BUILT_IN and task is None
    if not (lacks_module or lacks_task):
        run.model = _weights(folder.path / "last.safetensors", module, task, run.origin())
        if run.best_record:
            run.best = _weights(folder.path / "best.safetensors", module, task, run.origin(run.best_record))
    return run


def _weights(path: Path, module: nn.Module | None, task: Task | None, origin: str) -> Model | None:
    if not path.exists():
        return None
    model = load(path, module=module, task=task)
    model.origin = origin
    return model
