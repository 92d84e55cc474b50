"""What goes into a network, and what comes out."""

from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from ..geometry.arrays import as_numpy

_GREY, _CONTRAST = 0.5, 0.225
CLEAR_UP = 0.5
"""The length of the network's û below which a picture is said to have no up."""


class Output(NamedTuple):
    """What `Model.run` gives."""

    logits: Float[Tensor, "batch *nodes outputs"]
    up: Float[Tensor, "batch 3"] | None
    """At most 1 long, and short where the picture has no clear up. None unless the model infers it."""


class Prediction(NamedTuple):
    """Arrays of the same kind as the input, with its batch axis if it had one."""

    labels: Any
    """The task's answer: uint8 classes, (batch, nodes) or (batch,), and never the ignored one; or numbers."""
    logits: Any
    """The network's outputs, (batch, nodes, outputs) or (batch, outputs)."""
    up: Any
    """(batch, 3) unit vectors, zero where none is clear. None unless the model has learned to infer it."""

    @property
    def values(self) -> Any:
        """`labels`, by a name that suits a regression."""
        return self.labels


def normalise[Array: (np.ndarray, Tensor)](rgb: Array) -> Array:
    """The input of a network from `build`, from colours in [0, 1]."""
    return (rgb - _GREY) / _CONTRAST


def is_shown(x: Float[Tensor, "batch nodes channels"]) -> Bool[Tensor, "batch nodes"] | None:
    """Where normalised colours are not pure black, which marks what a picture does not show."""
    return x.amax(dim=2) > (1e-4 - _GREY) / _CONTRAST if x.shape[2] == 3 else None


def unit_ups(up: Any, count: int) -> Float[Tensor, "count 3"]:
    """A caller's known up, of any length, for each of `count` pictures."""
    try:
        ups = np.broadcast_to(as_numpy(up).astype(float), (count, 3) if np.shape(up)[-1:] == (3,) else -1)
    except (TypeError, ValueError):
        raise ValueError(f"up is three numbers (x, y, z), or those for each picture, not {up!r}") from None
    lengths = np.linalg.norm(ups, axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise ValueError("up is a direction, so it is finite and not zero")
    return torch.from_numpy(ups / lengths)
