"""A default scene that suits its use: the Earth is the easiest globe to read, but models know only rooms."""

from collections.abc import Collection
from functools import partial

import numpy as np

import so3uformer as so3
from so3uformer.bundled import DATA

from ..scenes import PhotoScene, Shelf

AUTOMATIC = "automatic"
_EARTH_GAMMA = 0.6  # its oceans are too dark for a projector


class AutomaticShelf(Shelf):
    def __init__(self, models: "Collection[so3.Model]" = ()) -> None:
        super().__init__(models)
        self._openers = {AUTOMATIC: partial(PhotoScene, DATA / "earth" / "earth.jpg"), **self._openers}

    def input_for(self, name: str, model: "so3.Model") -> np.ndarray:
        """The unturned scene as a model reads it."""
        return self["room 0" if name == AUTOMATIC else name].seen_by(model, np.eye(3))[0]

    def colours(self, name: str, rank: int, for_model: bool) -> np.ndarray:
        """The unturned scene, (nodes, 3) in [0, 1]."""
        name = "room 0" if for_model and name == AUTOMATIC else name
        colours = self[name].turned(rank, np.eye(3))[0]
        return colours**_EARTH_GAMMA if name == AUTOMATIC else colours
