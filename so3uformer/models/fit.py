"""Whether stored tensors, or a model's present layers, fit the network that a config describes."""

from collections.abc import Container, Mapping

import torch
from torch import Tensor, nn

from ..hooks import without_compile_marks
from ..nn import Linear


def check_claim(state: Mapping[str, Tensor], least_parameters: int) -> None:
    """Refuse, before it is built, a network that is far larger than the tensors that are to fill it."""
    if least_parameters > 1_000_000 + 2 * (held := sum(x.numel() for x in state.values())):
        raise ValueError(f"it describes over {least_parameters:,} parameters, and holds {held:,}.")


def check_shapes(found: Mapping[str, torch.Size], expected: Mapping[str, torch.Size]) -> None:
    """Raise an error that names the keys that are missing, unknown or of the wrong shape."""
    faults = [f"{key} is missing" for key in expected if key not in found]
    for key, shape in found.items():
        if key not in expected:
            faults.append(f"{key} is not part of the network")
        elif shape != expected[key]:
            faults.append(f"{key} has shape {tuple(shape)}, not {tuple(expected[key])}")
    if faults:
        raise ValueError("; ".join(faults[:20]) + (f"; and {len(faults) - 20} more." if faults[20:] else "."))


def check_fit(
    state: Mapping[str, Tensor], expected: Mapping[str, torch.Size], buffers: Container[str] = ()
) -> None:
    """`check_shapes`, and that the tensors are finite. `buffers` need not be: a mask may hold -inf."""
    check_shapes({key: x.shape for key, x in state.items()}, expected)
    for key, x in state.items():
        if key not in buffers and x.is_floating_point() and not x.sum(dtype=torch.float32).isfinite():
            raise ValueError(f"{key} holds NaN or infinity.")


def check_weights(state: Mapping[str, Tensor], model: nn.Module) -> None:
    """`check_fit` for the tensors of a file that is to fill this model."""
    check_fit(state, shapes(model), {without_compile_marks(name) for name, _ in model.named_buffers()})


def own_state(model: nn.Module) -> dict[str, Tensor]:
    """The state dict, under the names that it would have if no part were compiled."""
    return {without_compile_marks(name): x for name, x in model.state_dict().items()}


def shapes(model: nn.Module) -> dict[str, torch.Size]:
    return {name: x.shape for name, x in own_state(model).items()}


def layers(model: nn.Module) -> dict[str, str]:
    """The layers whose tensors do not show what they compute: ours with their settings, and activations.

    Files and run folders store these texts, so a layer's `extra_repr` must not change between releases.
    """
    described = {}
    for name, part in model.named_modules():
        if type(part).__module__.startswith("so3uformer.nn.") and not isinstance(
            part, Linear | nn.LayerNorm | nn.GroupNorm
        ):
            described[without_compile_marks(name)] = f"{type(part).__name__}({part.extra_repr()})"
        elif type(part).__module__.startswith(("torch.nn.modules.activation", "torch.nn.modules.dropout")):
            described[without_compile_marks(name)] = type(part).__name__
    return described


def check_layers(found: Mapping[str, str], expected: Mapping[str, str]) -> None:
    for name in sorted(found.keys() | expected.keys()):
        if found.get(name) != expected.get(name):
            raise ValueError(
                f"{name} is {found.get(name, 'something else')}, not {expected.get(name, 'absent')}."
            )
