"""A photograph's up, as exactly as its edges give it."""

from functools import cache

import numpy as np
import torch
from jaxtyping import Float

from ..classes import INDOOR_CLASSES
from ..geometry.arrays import as_numpy
from ..images.sampling import is_crop
from ..models.base import Model
from ..models.files import load
from ..models.prediction import CLEAR_UP, is_shown, normalise
from ..models.up_first import UpFirst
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


def guide_for(network: Model, rgb: Float[np.ndarray, "nodes 3"]) -> Model | None:
    """The model whose guess the edges are to sharpen, or None if `network.predict` gives the best there is.

    Of the bundled models only `upright` has learned to find up in a crop.
    """
    if network.config.classes != INDOOR_CLASSES or not network.infers_up:  # only rooms are sure to have edges
        return None
    if is_crop(rgb) and not isinstance(network, UpFirst):
        return _crop_guide()
    return network if network.sharpens_up_at < RANK else None


def rough_up(network: Model, rgb: Float[np.ndarray, "nodes 3"]) -> Float[np.ndarray, " 3"]:
    """A model's own guess, for colours at its rank."""
    with evaluating(network):
        x = torch.tensor(network.from_colours(rgb)[None], dtype=network.dtype, device=network.device)
        return as_numpy(network.rough_up(network.prepare(x)))[0]


@cache
def _vertical() -> Vertical:
    return Vertical(RANK)


@cache
def _crop_guide() -> Model:
    return load("upright")
