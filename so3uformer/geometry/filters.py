"""Small functions of a field to try `equivariance_error` on. Some respect rotations and some do not."""

from functools import lru_cache

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array

from .resampling import midpoint_lift, symmetric_pool
from .rotations import sphere_of
from .sphere import icosphere
from .tangent import tangent_frames, tangent_offsets

_BLUR_PASSES = 3


def blur(x: Float[np.ndarray, "L C"]) -> Float[np.ndarray, "L C"]:
    """Pool and lift a few times. No direction is special."""
    pool, lift = _pool_and_lift(sphere_of(x).rank)
    for _ in range(_BLUR_PASSES):
        x = lift @ (pool @ x)
    return x


def slope(x: Float[np.ndarray, "L C"]) -> Float[np.ndarray, "L 2"]:
    """How fast the mean of the channels rises to the east and to the north, per node spacing, blurred."""
    sphere, brightness = sphere_of(x), x.mean(axis=1)
    rises = brightness[sphere.neighbours(1)] - brightness[:, None]
    frames, fits = _plane_fits(sphere.rank)
    # Blurred as 3D vectors, because neighbours' frames differ.
    return np.einsum("lac,lc->la", frames, blur(np.einsum("lck,lk->lc", fits, rises)))


def edge_strength(x: Float[np.ndarray, "L C"]) -> Float[np.ndarray, " L"]:
    """The length of the slope, which is the same in every tangent frame."""
    return np.linalg.norm(slope(x), axis=1)


def northward_slope(x: Float[np.ndarray, "L C"]) -> Float[np.ndarray, " L"]:
    """One component of the slope, as a planar convolution might compute. It needs to know where north is."""
    return slope(x)[:, 1]


def shade_by_latitude(x: Float[np.ndarray, "L C"]) -> Float[np.ndarray, "L C"]:
    """Darken towards the south pole. Like a latitude encoding, it reads each node's coordinates."""
    return x * (1 + sphere_of(x).points[:, 2:]) / 2


@lru_cache(maxsize=2)
def _pool_and_lift(rank: int) -> tuple[csr_array, csr_array]:
    return symmetric_pool(rank), midpoint_lift(rank)


@lru_cache(maxsize=2)
def _plane_fits(rank: int) -> tuple[Float[np.ndarray, "L 2 3"], Float[np.ndarray, "L 3 K"]]:
    """Tangent frames, and least squares from the rises over each 1-ring to a slope. Padding has no weight."""
    frames, offsets = tangent_frames(icosphere(rank).points), tangent_offsets(icosphere(rank), 1)
    return frames, frames.mT @ np.linalg.solve(offsets.mT @ offsets, offsets.mT)
