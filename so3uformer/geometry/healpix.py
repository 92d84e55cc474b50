"""HEALPix (Górski et al. 2005): 12·nside² cells of equal area, on rings of equal latitude."""

from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from .. import limits
from .arrays import Field
from .directions import from_directions, sample_nodes

_MOST_NSIDE = 2048


def healpix_directions(nside: int, *, nested: bool) -> Float[np.ndarray, "cells 3"]:
    """The centre of each cell. `nested` says which of the two orders, since a map does not show it."""
    n = limits.whole_number("nside", nside, 1, _MOST_NSIDE)
    if nested and n & (n - 1):
        raise ValueError(f"the nested order needs an nside that is a power of 2, not {n}")
    face, within = np.divmod(np.arange(12 * n * n), n * n)
    if nested:  # the bits of a cell's two coordinates in its face take turns
        x, y = (sum((within >> 2 * bit + odd & 1) << bit for bit in range(n.bit_length())) for odd in (0, 1))
    else:
        x, y = np.divmod(within, n)

    # Faces come in three rows of four. A face's lowest corner is at x = y = 0. Rings count from the north.
    row, column = np.divmod(face, 4)
    ring = (row + 2) * n - x - y - 1
    quarter = np.minimum(np.minimum(ring, 4 * n - ring), n)  # a quarter of the cells of the ring
    z = np.where(
        quarter < n, np.sign(2 * n - ring) * (1 - quarter**2 / (3 * n * n)), (2 * n - ring) * 2 / (3 * n)
    )
    half_steps = ((2 * column + (row != 1)) * quarter + x - y) % (8 * quarter)
    theta, radius = half_steps * np.pi / (4 * quarter), np.sqrt(1 - z * z)
    directions = np.stack([radius * np.cos(theta), radius * np.sin(theta), z], axis=-1)
    return directions if nested else directions[np.argsort(ring * 8 * n + half_steps)]


def to_healpix(
    x: Shaped[Field, "*batch L C"], nside: int, *, nested: bool
) -> Shaped[Field, "*batch cells C"]:
    """A field at the centres of the cells."""
    return sample_nodes(x, healpix_directions(nside, nested=nested))


def from_healpix(
    values: Shaped[Any, "*batch cells C"], rank: int, *, nested: bool
) -> Shaped[Any, "*batch L C"]:
    """A map, (..., cells, C) or (cells,), at the nodes of a rank, as `from_directions` gives it."""
    cells = np.shape(values)[max(np.ndim(values) - 2, 0)]
    if 12 * (nside := round((cells / 12) ** 0.5)) ** 2 != cells:
        raise ValueError(
            f"a HEALPix map has shape (..., 12·nside², C) or (12·nside²,), not {tuple(np.shape(values))}"
        )
    return from_directions(values, healpix_directions(nside, nested=nested), rank)
