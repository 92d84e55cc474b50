"""What goes into a network, and what comes out."""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float
from torch import Tensor

Array = TypeVar("Array", np.ndarray, Tensor)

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


def normalise(rgb: Array) -> Array:
    """The input of a network from `build`, from colours in [0, 1]."""
    return (rgb - 0.5) / 0.225
