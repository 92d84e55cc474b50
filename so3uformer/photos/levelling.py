"""A photograph's up, as exactly as its edges give it."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from jaxtyping import Float

from ..classes import INDOOR_CLASSES
from ..geometry.arrays import as_numpy
from ..images.sampling import is_crop
from ..models.base import Model
from ..models.files import shared_model
from ..models.prediction import CLEAR_UP, is_shown, normalise
from ..nn import Vertical

RANK = 7
"""Its nodes are half a degree apart, as are the pixels of a panorama 720 wide."""
_SAME_SIDE = 0.5  # the least cosine between two guesses that agree


class PhotoEdges:
    """The straight edges of one picture, from its colours at `RANK`, which are black where it is invalid."""

    def __init__(self, rgb: Float[np.ndarray, "nodes 3"]) -> None:
        x = normalise(torch.from_numpy(rgb))[None]
        self._edges = _vertical().edges(x, is_shown(x))

    def sharpen(self, rough: Float[np.ndarray, " 3"]) -> Float[np.ndarray, " 3"] | None:
        """The unit up near a rough one, or None if the picture supports none."""
        up, confidence = _vertical().fit(self._edges, torch.tensor(rough, dtype=torch.float32)[None])
        return as_numpy(up[0] / up.norm()) if confidence * up.norm() >= CLEAR_UP else None


def finds_up_in_rooms(network: Model) -> bool:
    """Only rooms are sure to have straight edges."""
    return network.config.classes == INDOOR_CLASSES and network.infers_up


def needs_guess(network: Model, rgb: Float[np.ndarray, "nodes 3"]) -> bool:
    """Whether `guess_up` and the edges are to replace the up of `network.predict`."""
    return finds_up_in_rooms(network) and (network.sharpens_up_at < RANK or is_crop(rgb))


def guess_up(colours: Callable[[int], Float[np.ndarray, "nodes 3"]]) -> Float[np.ndarray, " 3"]:
    """The best rough up at hand, or zero, for a photograph that `colours` gives at any rank.

    Of the bundled models, `steered` least often takes a real room's floor for its ceiling. But only `upright`
    has been trained on crops, so for a crop the two must agree.
    """
    guess = _rough_up("steered", colours)
    if not is_crop(colours(shared_model("steered").config.rank)):
        return guess
    second = _rough_up("upright", colours)
    return second * (second @ guess > _SAME_SIDE * np.linalg.norm(guess))


def _rough_up(name: str, colours: Callable[[int], np.ndarray]) -> Float[np.ndarray, " 3"]:
    guide = shared_model(name)
    with torch.no_grad():
        return as_numpy(guide.rough_up(normalise(torch.from_numpy(colours(guide.config.rank)))[None]))[0]


@cache
def _vertical() -> Vertical:
    return Vertical(RANK)
