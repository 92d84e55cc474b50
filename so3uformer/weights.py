"""Saving and opening trained networks. No file that is opened here can run code."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from .atomic import write_whole
from .backbone import read_backbone
from .bundled import DATA
from .integrity import checksum, read_torch_file
from .model.base import Model
from .model.config import ModelConfig
from .model.network import SO3UFormer
from .model.photo.network import PhotoConfig, PhotoModel, projections
from .model.planar import PlanarConfig, PlanarUNet
from .model.published import check_claim, check_fit, from_published

FORMAT_VERSION = 1


def bundled_names() -> list[str]:
    """The trained models that come with the package."""
    return sorted(path.stem for path in (DATA / "weights").glob("*.safetensors"))


def save(model: nn.Module, path: str | os.PathLike[str], *, half: bool = False) -> None:
    """Write a safetensors file with the config, class names and a checksum, in float16 if `half`.

    A model that `load` could not build again from its config is refused. An existing file is replaced only
    once the new one is complete.
    """
    network = unwrapped(model)
    tensors = {
        name: (x.half() if half else x).to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, x in _own_state(network).items()
    }
    try:
        check_fit(tensors, _shapes(network.config))
    except ValueError as error:
        advice = "For other classes use with_classes; for other layers, torch.save its state_dict()."
        raise ValueError(f"so3.load could not open this model again: {error} {advice}") from None
    metadata = {"format": "so3uformer", "version": str(FORMAT_VERSION), "config": network.config.to_json()}
    metadata |= {} if network.trusts_up else {"up": "untrained"}
    metadata["checksum"] = checksum([metadata, tensors])
    write_whole(Path(path).expanduser(), safetensors.torch.save(tensors, metadata))


def can_save(model: Model) -> bool:
    """Whether a model still has the layers that its config describes."""
    return {name: x.shape for name, x in _own_state(model).items()} == _shapes(model.config)


def unwrapped(model: object) -> Model:
    """The network inside what `torch.compile` or DistributedDataParallel returned."""
    while isinstance(model, nn.Module) and not isinstance(model, Model):
        inner = dict(model.named_children())
        if inner.keys() not in ({"_orig_mod"}, {"module"}):
            break
        (model,) = inner.values()
    if not isinstance(model, Model):
        raise ValueError(f"expected a model from so3.build or so3.load, not {type(model).__name__}")
    return model


def _own_state(model: Model) -> dict[str, Tensor]:
    return {name.replace("_orig_mod.", ""): x for name, x in model.state_dict().items()}  # compiled parts


@cache
def _shapes(config: ModelConfig | PlanarConfig) -> dict[str, torch.Size]:
    with torch.random.fork_rng(devices=[]):
        model: nn.Module = PlanarUNet(config) if isinstance(config, PlanarConfig) else SO3UFormer(config)
        if isinstance(config, PhotoConfig):
            model = nn.ModuleDict({"project": projections(config), "network": model})
    return {name: x.shape for name, x in model.state_dict().items()}


def load(source: str | os.PathLike[str], rank: int = 7) -> SO3UFormer:
    """Open a bundled model by name, a file from `save`, or a `.pth` state dict from the authors' code.

    Args:
        source: A name from `bundled_names`, or a path.
        rank: The input rank of a `.pth` file, which does not record it.
    """
    path = (
        DATA / "weights" / f"{source}.safetensors" if source in bundled_names() else Path(source).expanduser()
    )
    if not path.is_file():
        raise FileNotFoundError(
            f"'{source}' is neither a file nor a bundled model ({', '.join(bundled_names())})."
        )
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"  # `save` accepts any file name
        model = _load_own(path) if is_safetensors else from_published(_read_pth(path), rank)
    except ValueError as error:
        raise ValueError(f"Cannot open {path}: {error}") from error
    return model.eval()


def _load_own(path: Path) -> SO3UFormer:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"the file is damaged or cut short ({error}).") from error
    if metadata.get("format") != "so3uformer":
        raise ValueError("it was not written by so3uformer.save.")
    if metadata.get("version") != str(FORMAT_VERSION):
        raise ValueError(f"it has format version {metadata.get('version')}; upgrade so3uformer to read it.")
    try:
        config = _read_config(metadata["config"])
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"its config is damaged ({error}).") from error
    check_claim(tensors, config.least_parameters)
    if (stored := metadata.pop("checksum", None)) and stored != checksum([metadata, tensors]):
        raise ValueError("the file is damaged: its contents do not match its checksum.")
    with torch.random.fork_rng(devices=[]):  # opening a model must not move the user's random stream
        model = _build(config)
    check_fit(tensors, {name: x.shape for name, x in model.state_dict().items()})
    if any(x.dtype == torch.float64 for x in tensors.values()):
        model.double()
    model.load_state_dict(tensors)
    model.trusts_up = metadata.get("up") != "untrained"
    return model


def _read_config(text: str) -> ModelConfig | PlanarConfig:
    fields = json.loads(text)
    kind = PhotoConfig if "backbone_layers" in fields else ModelConfig if "depths" in fields else PlanarConfig
    return kind.from_json(text)


def _build(config: ModelConfig | PlanarConfig) -> Any:
    if isinstance(config, PhotoConfig):
        return PhotoModel(config, read_backbone(), load("steered"))
    return PlanarUNet(config) if isinstance(config, PlanarConfig) else SO3UFormer(config)


def _read_pth(path: Path) -> dict[str, Tensor]:
    state = read_torch_file(path)
    if not isinstance(state, dict) or not all(isinstance(x, Tensor) for x in state.values()):
        raise ValueError("it is not a state dict. Save `model.state_dict()` alone.")
    return state
