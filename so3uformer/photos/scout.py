"""Whether a picture is plainly not an interior, which the indoor classes would only mislabel."""

from functools import cache

import numpy as np
import torch
from jaxtyping import Float
from scipy.special import softmax
from torch import Tensor, nn

from .. import geometry
from ..bundled import DATA
from ..models.base import Model
from ..models.convolutions import Encoder
from ..models.files import load
from ..models.prediction import normalise
from ..nn import AreaMean

RANK = 4
CLASSES = ("other", "interior")
_WIDTHS = (16, 32, 48, 64)
_PLAINLY = 0.99  # a bare hall is much like a street, and to refuse a room is the worse mistake
_pooling = cache(geometry.symmetric_pool)


class Scout(nn.Module):
    """Two logits for the whole sphere, from colours in [0, 1]. No rotation of the mesh changes them."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.mean = Encoder(RANK, 3, _WIDTHS), AreaMean(1)
        self.head = nn.Linear(_WIDTHS[-1], len(CLASSES))

    def forward(self, rgb: Float[Tensor, "batch nodes 3"]) -> Float[Tensor, "batch 2"]:
        return self.head(self.mean(self.encoder(normalise(rgb))))


def may_be_interior(rgb: Float[np.ndarray, "nodes 3"]) -> bool:
    """For colours at any rank. In doubt, or with too few nodes to tell, a picture is an interior."""
    if (rank := geometry.rank_of(len(rgb))) < RANK:
        return True
    for finer in range(rank, RANK, -1):
        rgb = _pooling(finer) @ rgb
    return bool(softmax(_scout().predict(rgb).logits)[CLASSES.index("other")] < _PLAINLY)


@cache
def _scout() -> Model:
    with torch.random.fork_rng(devices=[]):
        return load(DATA / "scout.safetensors", module=Scout())
