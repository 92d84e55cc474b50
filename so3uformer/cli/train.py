"""`so3uformer train`."""

from pathlib import Path
from typing import Any, Literal

from .data import DataOptions
from .errors import INTERRUPTED
from .settings import Overrides, Settings, TaskName, check_task, parse_overrides


def train(
    *,
    out: Path,
    model: Literal["baseline", "paper", "steered", "upright"] | None = None,
    task: TaskName | None = None,
    size: Literal["tiny", "small", "full"] | None = None,
    overrides: Overrides = (),
    weights: str | None = None,
    preset: Literal["fast", "paper"] = "fast",
    data: DataOptions = DataOptions(),  # noqa: B008 (frozen)
    settings: Settings = None,
) -> int:
    """Train a model. The same command again resumes the run.

    For several GPUs: torchrun --nproc-per-node 2 -m so3uformer train ...

    Parameters
    ----------
    out
        The folder for the checkpoint, last.safetensors, best.safetensors and metrics.jsonl.
    model
        The variant to train from scratch; steered by default. upright learns much faster on data with
        a true up.
    task
        What it is to give at each node: a class, by default, or metres. Rooms and Stanford2D3D have depth.
    size
        Its size; tiny by default, and full with the paper's preset.
    overrides
        Change a field of the model's config, such as quadrature=false or widths=16,32. May be repeated.
    weights
        Fine-tune this bundled model or file instead, by default at a learning rate of 3e-4. The data's
        classes keep their weights where their names match.
    preset
        The recipe.
    """
    from ..models.config import preset as model_config
    from ..training.config import configure

    config = configure(preset, **settings or {})
    changes = parse_overrides(overrides, model or "steered")
    if weights is not None and (model or size or changes):
        raise ValueError("--weights fixes the model, so it does not go with --model, --size or --set")
    variant, size = model or "steered", size or ("full" if preset == "paper" else "tiny")
    rank = model_config(variant, size, **changes).rank

    import torch  # only now, so that a refusal does not wait for it

    from .. import Classification, Depth, Digits, build, load
    from ..training.devices import Team
    from ..training.loop import train as train_model

    network = None if weights is None else load(weights)
    if network is not None:
        check_task(network, task)
    dataset = data.open("train", network.config.rank if network else rank)
    torch.manual_seed(config.seed)
    if network is None:
        labelling: dict[str, Any] = {"classes": dataset.classes, "ignore_index": dataset.ignore_index}
        if isinstance(dataset, Digits):
            labelling = {"task": Classification(dataset.classes), "in_channels": 1}
        network = build(variant, size, **({"task": Depth()} if task == "depth" else labelling) | changes)
    elif not isinstance(network.task, Depth):
        network = network.with_classes(dataset.classes, dataset.ignore_index)

    run = train_model(network, dataset, preset=config, out=out, validation=data.validation(dataset.rank))
    if Team.current().leads and run.step:
        print(f"last weights: {out / 'last.safetensors'} (step {run.step} of {run.steps})")
        if best := run.best_record:
            found = f"step {best['step']}, validation {run.metric} {best[run.score_keys[0]]:.3g}"
            print(f"best weights: {out / 'best.safetensors'} ({found})")
    return INTERRUPTED if run.interrupted else 0
