"""The Earth's land, as the signal of the explorers of harmonics and of convolution."""

from functools import cache

import numpy as np
from jaxtyping import Float

import so3uformer as so3
from so3uformer.geometry import symmetric_pool

from ..fields import Scalars

RANK = 5
OVER_AFRICA = [20.0, 15.0, 1.0]


@cache
def land() -> Float[np.ndarray, " nodes"]:
    """The share of each node's cell that is not ocean."""
    is_land = so3.Earth(None, count=1, rank=RANK + 1)[0].labels.numpy() > 0
    return symmetric_pool(RANK + 1) @ is_land.astype(float)


def as_land(values: np.ndarray) -> Scalars:
    return Scalars(values.round(2), "land", (-0.15, 1.15), "cividis")


def as_signed(values: np.ndarray, reach: float | None = None) -> Scalars:
    reach = reach or float(abs(values).max()) or 1.0
    return Scalars((values / reach).round(2) * reach, limits=(-reach, reach))
