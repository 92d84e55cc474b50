"""A photograph's up, as exactly as its edges give it."""

from functools import cache

import numpy as np
import torch
from jaxtyping import Float

from ..classes import INDOOR_CLASSES
from ..geometry.arrays import as_numpy
from ..models.base import Model
from ..models.prediction import CLEAR_UP, is_shown, normalise
from ..modes import evaluating
from ..nn import Vertical

RANK = 7
"""Its nodes are half a degree apart, as are the pixels of a panorama 720 wide."""


class PhotoEdges:
    """The straight edges of one picture, from its colours at `RANK`, which are black where it is invalid."""

    def __init__(self, rgb: Float[np.ndarray, "nodes 3"]) -> None:
        x = normalise(torch.from_numpy(rgb))[None]
        self._edges = _vertical().edges(x, is_shown(x))

    def sharpen(self, rough: Float[np.ndarray, " 3"]) -> Float[np.ndarray, " 3"] | None:
        """The unit up near a rough one, or None if the picture supports none."""
        up, confidence = _vertical().fit(self._edges, torch.tensor(rough, dtype=torch.float32)[None])
        return as_numpy(up[0] / up.norm()) if confidence * up.norm() >= CLEAR_UP else None


def needs_edges(network: Model) -> bool:
    """Whether a photograph's edges can improve on a model's up. Only a model of rooms is sure to have any."""
    return network.config.classes == INDOOR_CLASSES and network.infers_up and network.sharpens_up_at < RANK


def rough_up(network: Model, rgb: Float[np.ndarray, "nodes channels"]) -> Float[np.ndarray, " 3"]:
    """A model's own guess, for a picture as its `predict` takes it."""
    with evaluating(network):
        x = torch.tensor(rgb[None], dtype=network.dtype, device=network.device)
        return as_numpy(network.rough_up(network.prepare(x)))[0]


@cache
def _vertical() -> Vertical:
    return Vertical(RANK)
