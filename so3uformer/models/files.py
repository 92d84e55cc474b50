"""Saving and opening trained networks. No file that is opened here can run code."""

import json
import os
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from ..atomic import write_whole
from ..bundled import DATA
from ..integrity import checksum, read_torch_file
from ..tasks.base import Task
from .base import Model, as_model
from .fit import check_claim, check_layers, check_shapes, check_weights, layers, own_state, shapes
from .published import from_published

FORMAT_VERSION = 1
# Each is imported only when a file asks for it.
_KINDS = {
    "so3uformer": "so3uformer.models.network:SO3UFormer",
    "upright": "so3uformer.models.upright:UprightNet",
    "planar": "so3uformer.models.planar:PlanarUNet",
    "levelled": "so3uformer.models.levelled:LevelledUNet",
    "spin": "so3uformer.models.spin:SpinNet",
    "module": "so3uformer.models.wrapped:SphereModel",
    "photo": "so3uformer.photos.model:PhotoModel",
}
_blueprints: dict[tuple[type, str], tuple[dict[str, torch.Size], dict[str, str]]] = {}


def bundled_names() -> list[str]:
    """The trained models that come with the package."""
    return sorted(path.stem for path in (DATA / "weights").glob("*.safetensors"))


def save(model: nn.Module, path: str | os.PathLike[str], *, half: bool = False) -> None:
    """Write a safetensors file with the config, the task and a checksum, in float16 if `half`.

    A model that `load` could not build again from its config is refused. An existing file is replaced only
    once the new one is complete.
    """
    network = as_model(model)
    tensors = {
        name: (x.half() if half and x.is_floating_point() else x).to(
            "cpu", memory_format=torch.contiguous_format, copy=True
        )
        for name, x in own_state(network).items()
    }
    try:
        _check_rebuilds(network)
        check_weights(tensors, network)
    except ValueError as error:
        advice = "For other classes use with_classes; with other layers, wrap it in a so3.SphereModel."
        raise ValueError(f"so3.load could not open this model again: {error} {advice}") from None
    metadata = {"format": "so3uformer", "version": str(FORMAT_VERSION), "kind": network.kind}
    metadata |= {"config": network.config.to_json(), **network.notes()}
    metadata |= {} if network.is_ours else {"layers": json.dumps(layers(network))}
    metadata["checksum"] = checksum([metadata, tensors])
    write_whole(Path(path).expanduser(), safetensors.torch.save(tensors, metadata))


def can_save(model: Model) -> bool:
    """Whether a model still has the layers that its config describes."""
    try:
        _check_rebuilds(model)
    except ValueError:
        return False
    return True


def load(
    source: str | os.PathLike[str],
    rank: int = 7,
    *,
    module: nn.Module | None = None,
    task: Task | None = None,
) -> Model:
    """Open a bundled model by name, a file from `save`, or a `.pth` state dict from the authors' code.

    Args:
        source: A name from `bundled_names`, or a path.
        rank: The input rank of a `.pth` file, which does not record it.
        module: For the file of a `SphereModel`: a module like the one that was saved. A copy gets the
            weights.
        task: For a file whose task is of your own making: that task.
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
        with torch.random.fork_rng(devices=[]):  # opening a model must not move the user's random stream
            model = _load_own(path, module, task) if is_safetensors else from_published(_read_pth(path), rank)
    except ValueError as error:
        raise ValueError(f"Cannot open {path}: {error}") from error
    return model.eval()


@cache
def shared_model(name: str | os.PathLike[str]) -> Model:
    """A bundled model, opened once for all callers, none of which may change it or hand it on."""
    return load(name)


def _check_rebuilds(model: Model) -> None:
    if not model.is_ours:
        return
    key = type(model), model.config.to_json()
    if key not in _blueprints:
        with torch.random.fork_rng(devices=[]):
            blueprint = model.blueprint()
        _blueprints[key] = shapes(blueprint), layers(blueprint)
    expected_shapes, expected_layers = _blueprints[key]
    check_shapes(shapes(model), expected_shapes)
    check_layers(layers(model), expected_layers)


def _load_own(path: Path, module: nn.Module | None, task: Task | None) -> Model:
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
        kind = _model_type(metadata.get("kind") or _kind_in_first_release(metadata["config"]))
        config = kind.config_type.from_json(metadata["config"], task)
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"its config is damaged ({error}).") from error
    check_claim(tensors, config.least_parameters)
    if (stored := metadata.pop("checksum", None)) and stored != checksum([metadata, tensors]):
        raise ValueError("the file is damaged: its contents do not match its checksum.")

    model = kind.restore(config, metadata, module)
    check_weights(tensors, model)
    if "layers" in metadata:
        check_layers(layers(model), json.loads(metadata["layers"]))
    if model.is_ours and any(x.dtype == torch.float64 for x in tensors.values()):
        model.double()
    model.load_state_dict(
        {name: tensors[own] for name, own in zip(model.state_dict(), own_state(model), strict=True)}
    )
    model.trusts_up, model.was_trained = metadata.get("up") != "untrained", "trained" in metadata
    return model


def _model_type(kind: str) -> type[Model]:
    if kind not in _KINDS:
        raise ValueError(f"it holds a model of the kind {kind!r}; upgrade so3uformer to read it.")
    return resolve_name(_KINDS[kind])


def _kind_in_first_release(config: str) -> str:
    """Its files do not name their kind, but it had only three, and each had a setting of its own."""
    settings = json.loads(config)
    return "photo" if "backbone_layers" in settings else "so3uformer" if "depths" in settings else "planar"


def _read_pth(path: Path) -> dict[str, Tensor]:
    state = read_torch_file(path)
    if not isinstance(state, dict) or not all(isinstance(x, Tensor) for x in state.values()):
        raise ValueError("it is not a state dict. Save `model.state_dict()` alone.")
    return state
