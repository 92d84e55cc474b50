"""From colours to labels, with the conventions that surround the network."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..geometry.arrays import as_numpy
from ..modes import evaluating

Array = TypeVar("Array", np.ndarray, Tensor)

CLEAR_UP = 0.5
"""The length of the network's û below which a picture is said to have no up."""


class Prediction(NamedTuple):
    """Arrays of the same kind as the input, with its batch axis if it had one."""

    labels: Any
    """(batch, nodes) uint8, never the ignored class."""
    logits: Any
    """(batch, nodes, classes)"""
    up: Any
    """(batch, 3) unit vectors, zero where none is clear. None unless the model has learned to infer it."""


def normalise(rgb: Array) -> Array:
    """The network's input, from colours in [0, 1]."""
    return (rgb - 0.5) / 0.225


def predict(model: Any, run: Callable[[Tensor], tuple[Tensor, Tensor | None]], rgb: Any) -> Prediction:
    """`run`, which is one of the model's methods, on colours in [0, 1]."""
    weight = next(model.parameters())
    x = rgb.detach() if isinstance(rgb, Tensor) else torch.tensor(np.ascontiguousarray(as_numpy(rgb)))
    if not x.is_floating_point():
        raise ValueError(f"Colours must be floats in [0, 1], not {x.dtype}: divide 8-bit values by 255.")
    if x.is_cpu and x.numel():  # a look at a GPU's values would stall it
        low, high = map(float, x.aminmax())
        if not -1 <= low <= high <= 2:  # room for a filter's overshoot or added noise
            raise ValueError(
                f"Colours must be in [0, 1], not normalised or NaN: got {low:.3g} to {high:.3g}."
            )
    with evaluating(model):
        logits, up = run(normalise((x[None] if x.ndim == 2 else x).to(weight)))
    up = up if model.trusts_up else None
    logits = logits.to(torch.promote_types(weight.dtype, torch.float32))
    if up is not None:
        up = torch.nn.functional.normalize(up, dim=1) * (up.norm(dim=1, keepdim=True) >= CLEAR_UP)

    def like_input(result: Tensor | None) -> Any:
        if result is None:
            return None
        result = (result[0] if x.ndim == 2 else result).to(x.device)
        return result if isinstance(rgb, Tensor) else result.numpy()

    return Prediction(*map(like_input, (best_class(logits, model.config.ignore_index), logits, up)))


def best_class(logits: Tensor, *ignored: int | None) -> Tensor:
    """The class with the highest score along the last axis, as uint8, but never one of those `ignored`."""
    if indices := [index for index in ignored if index is not None]:
        logits = logits.clone()
        logits[..., indices] = -torch.inf
    return logits.max(dim=-1).indices.to(torch.uint8)
