"""What makes a run the same run, so that it is resumed, and never taken for another."""

import json
from dataclasses import replace
from typing import Any

from ..datasets.base import SphereDataset
from ..integrity import checksum
from ..models.base import Model
from ..models.files import can_save
from ..models.fit import layers, shapes
from .config import TrainConfig
from .folder import RunFolder, check_same

_FROM_SCRATCH = "untrained"


def with_rate(config: TrainConfig, model: Model, stored: dict[str, Any] | None) -> TrainConfig:
    """The config with its learning rate settled. A default never changes in the middle of a run."""
    if not (rates := config.default_rates()):
        return config
    from_scratch, fine_tuning = rates
    if stored and stored.get("learning_rate") in rates:
        rate, head_rate = stored["learning_rate"], stored.get("head_learning_rate")
    else:
        head = set(model.last_layer.parameters() if model.last_layer else ())
        moves_features = model.is_trained and any(
            p.requires_grad and p not in head for p in model.parameters()
        )
        rate = fine_tuning if moves_features else from_scratch
        head_rate = from_scratch if moves_features and model.has_new_classes else None
    return replace(config, learning_rate=rate, head_learning_rate=config.head_learning_rate or head_rate)


def describe(
    model: Model, config: TrainConfig, dataset: SphereDataset, validation: SphereDataset | None
) -> dict[str, Any]:
    """What `run.json` holds."""
    return {
        "dataset": dataset.fingerprint,
        "validation": None if validation is None else validation.fingerprint,
        **config.recipe(),
        **{f"model.{key}": value for key, value in json.loads(model.config.to_json()).items()},
        **({} if model.is_ours and can_save(model) else {"layers": checksum([layers(model), shapes(model)])}),
        "frozen": [name for name, p in model.named_parameters() if not p.requires_grad],
        "start": checksum(model.state_dict()) if model.is_trained else _FROM_SCRATCH,
    }


def check_resumable(
    folder: RunFolder,
    stored: dict[str, Any],
    identity: dict[str, Any],
    model: Model,
    state: dict[str, Any] | None,
) -> None:
    """Refuse another run. The model may be new, or hold the weights that this run began or stopped with."""
    identity = dict.fromkeys(stored.keys() & {"model.task", "model.in_channels"}) | identity
    check_same(
        folder.path, stored, {k: v for k, v in identity.items() if k not in ("frozen", "start", "layers")}
    )
    # The first release recorded none of the rest.
    if stored.get("layers", identity.get("layers")) != identity.get("layers"):
        raise FileExistsError(f"{folder.path} holds a run of a model with other layers: choose another place")
    if changed := set(stored.get("frozen", identity["frozen"])) ^ set(identity["frozen"]):
        here = "is" if min(changed) in identity["frozen"] else "is not"
        raise FileExistsError(
            f"{folder.path} holds another run ({min(changed)} {here} frozen here, unlike there): freeze the "
            "same parameters, or start from its last.safetensors in another place"
        )
    start = identity["start"]
    if start in (_FROM_SCRATCH, stored.get("start", start)) or model.left_run == (str(folder.path), start):
        return
    if state is None or start != checksum(state["model"]):
        raise FileExistsError(
            f"{folder.path} holds a run that started from other weights: choose another place"
        )
