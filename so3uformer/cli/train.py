"""`so3uformer train`."""

from pathlib import Path
from typing import Literal

from .data import DataOptions
from .settings import Overrides, Settings, parse_overrides


def train(
    *,
    out: Path,
    model: Literal["baseline", "paper", "steered"] | None = None,
    size: Literal["tiny", "small", "full"] | None = None,
    overrides: Overrides = (),
    weights: str | None = None,
    preset: Literal["fast", "paper"] = "fast",
    data: DataOptions = DataOptions(),  # noqa: B008 (frozen)
    settings: Settings = None,
) -> None:
    """Train a model. The same command again resumes the run.

    For several GPUs: torchrun --nproc-per-node 2 -m so3uformer train ...

    Parameters
    ----------
    out
        The folder for the checkpoint, last.safetensors, best.safetensors and metrics.jsonl.
    model
        The variant to train from scratch; steered by default.
    size
        Its size; tiny by default, and full with the paper's preset.
    overrides
        Change a field of the model's config, such as quadrature=false or widths=16,32. May be repeated.
    weights
        Fine-tune this bundled model or file instead, best with a lower --learning-rate. It gets a new head
        if the data has other classes.
    preset
        The recipe.
    """
    import torch

    from .. import build, load
    from ..training.config import configure
    from ..training.devices import Team
    from ..training.loop import train as train_model

    config = configure(preset, **settings or {})
    changes = parse_overrides(overrides)
    if weights is not None and (model or size or changes):
        raise ValueError("--weights fixes the model, so it does not go with --model, --size or --set")
    variant, size = model or "steered", size or ("full" if preset == "paper" else "tiny")
    network = build(variant, size, **changes) if weights is None else load(weights)
    dataset = data.open("train", network.config.rank)
    labels = {"classes": dataset.classes, "ignore_index": dataset.ignore_index}
    torch.manual_seed(config.seed)
    if weights is None:
        network = build(variant, size, **labels | changes)
    elif (network.config.classes, network.config.ignore_index) != tuple(labels.values()):
        network = network.with_classes(dataset.classes, dataset.ignore_index)

    run = train_model(network, dataset, preset=config, out=out, validation=data.validation(dataset.rank))
    if Team.current().leads and run.step:
        print(f"last weights: {out / 'last.safetensors'} (step {run.step} of {run.steps})")
        if best := run.best_record:
            found = f"step {best['step']}, validation mIoU {best['base_miou']:.1f}"
            print(f"best weights: {out / 'best.safetensors'} ({found})")
    if run.interrupted:
        raise KeyboardInterrupt
