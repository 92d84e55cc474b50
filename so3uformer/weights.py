"""Saving and opening trained networks. No file that is opened here can run code."""

import json
import os
import pickle
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from .atomic import write_whole
from .backbone import read_backbone
from .bundled import DATA
from .model.config import ModelConfig
from .model.network import SO3UFormer
from .model.photo.network import PhotoConfig, PhotoModel
from .model.planar import PlanarConfig, PlanarUNet
from .model.published import check_fit, from_published

FORMAT_VERSION = 1


def bundled_names() -> list[str]:
    """The trained models that come with the package."""
    return sorted(path.stem for path in (DATA / "weights").glob("*.safetensors"))


def save(
    model: SO3UFormer | PhotoModel | PlanarUNet, path: str | os.PathLike[str], *, half: bool = False
) -> None:
    """Write a safetensors file with the config, class names and format version, in float16 if `half`.

    An existing file is replaced only once the new one is complete.
    """
    tensors = {name: (x.half() if half else x).cpu().contiguous() for name, x in model.state_dict().items()}
    metadata = {"format": "so3uformer", "version": str(FORMAT_VERSION), "config": model.config.to_json()}
    write_whole(Path(path).expanduser(), safetensors.torch.save(tensors, metadata))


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
    with torch.random.fork_rng(devices=[]):  # opening a model must not move the user's random stream
        try:
            model = _build(metadata["config"])
        except (KeyError, TypeError) as error:
            raise ValueError(f"its config is damaged ({error}).") from error
    check_fit(tensors, {name: x.shape for name, x in model.state_dict().items()})
    if any(x.dtype == torch.float64 for x in tensors.values()):
        model.double()
    model.load_state_dict(tensors)
    return model


def _build(config: str) -> Any:
    fields = json.loads(config)
    if "backbone_layers" in fields:
        return PhotoModel(PhotoConfig.from_json(config), read_backbone(), load("steered"))
    if "depths" not in fields:
        return PlanarUNet(PlanarConfig.from_json(config))
    return SO3UFormer(ModelConfig.from_json(config))


def _read_pth(path: Path) -> dict[str, Tensor]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError, OSError) as error:
        raise ValueError("it is empty, damaged, or holds more than plain tensors.") from error
    if not isinstance(state, dict) or not all(isinstance(x, Tensor) for x in state.values()):
        raise ValueError("it is not a state dict. Save `model.state_dict()` alone.")
    return state
