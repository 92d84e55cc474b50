"""Filter an image on its way to a coarser sphere, equally in every direction and at every latitude.

The image is first shrunk to a working grid that depends on the rank alone. Each node then takes a smooth
average over a disc of that grid. Together the two steps are close to a Gaussian of half a node spacing.
"""

from functools import lru_cache

import numpy as np
from jaxtyping import Float, Shaped
from numba import njit

from .arrays import Field, concatenate
from .pixels import pixel_angles
from .sphere import Icosphere
from .tangent import spherical_angles
from .taps import Taps, weighted_sum

_PIXELS_PER_SPACING = 2
_DISC_RADIUS = 1.2  # in node spacings
_VALUES_PER_BAND = 1 << 20


def working_height(sphere: Icosphere) -> int:
    """The height of the working grid. An image no higher than this needs no filter."""
    return 2 * round(_PIXELS_PER_SPACING * np.pi / sphere.spacing / 2)


def filter_to_nodes(
    image: Shaped[Field, "H W C"], sphere: Icosphere, origins: Float[np.ndarray, "L 3"] | None
) -> Float[Field, "L C"]:
    """The filtered image at the nodes, or at `origins`. It is read in bands, to need little extra memory."""
    height, width, channels = image.shape
    small = working_height(sphere)
    rows, row_weights = _tent(height, small)
    rows = rows.clip(0, height - 1)
    columns, column_weights = _tent(width, 2 * small)
    across = Taps.from_rows(columns % width, column_weights)

    bands = []
    step = max(1, _VALUES_PER_BAND // (width * channels))
    for start in range(0, small, step):
        band = rows[start : start + step]
        first, last = band.min(), band.max()
        down = Taps.from_rows(band - first, row_weights[start : start + step])
        short = weighted_sum(image[first : last + 1].reshape(1, -1, width * channels), down)
        bands.append(weighted_sum(short.reshape(-1, width, channels), across))
    discs = _node_discs(sphere) if origins is None else _discs(sphere, origins)
    return weighted_sum(concatenate(bands).reshape(1, -1, channels), discs)[0]


def _tent(size: int, smaller: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels (some past either end) and weights of a tent filter that shrinks one axis."""
    scale = size / smaller
    centres = (np.arange(smaller)[:, None] + 0.5) * scale - 0.5
    reach = max(scale, 1)
    pixels = np.floor(centres - reach).astype(np.int64) + 1 + np.arange(np.ceil(2 * reach), dtype=np.int64)
    weights = (1 - abs(pixels - centres) / reach).clip(min=0)
    return pixels, weights / weights.sum(axis=1, keepdims=True)


@lru_cache(maxsize=4)
def _node_discs(sphere: Icosphere) -> Taps:
    return _discs(sphere, sphere.points.copy())


def _discs(sphere: Icosphere, centres: Float[np.ndarray, "L 3"]) -> Taps:
    height, radius = working_height(sphere), _DISC_RADIUS * sphere.spacing
    phi, theta = pixel_angles(height, 2 * height)
    # A pixel lies in π·_DISC_RADIUS², about 4.5, discs on average, and in 5.9 where nodes are densest.
    capacity = 8 * 2 * height**2
    starts, pixels, weights = (
        np.zeros(len(sphere) + 1, np.int64),
        np.empty(capacity, np.int64),
        np.empty(capacity),
    )
    grid = np.sin(phi), np.cos(phi), np.sin(theta), np.cos(theta)
    _fill_discs(centres, *spherical_angles(centres), radius, *grid, starts, pixels, weights)
    return Taps(starts, pixels[: starts[-1]], weights[: starts[-1]])


@njit(nogil=True, cache=True, error_model="numpy")
def _fill_discs(
    points: np.ndarray,
    phi: np.ndarray,
    theta: np.ndarray,
    radius: float,
    sin_row: np.ndarray,
    cos_row: np.ndarray,
    sin_column: np.ndarray,
    cos_column: np.ndarray,
    starts: np.ndarray,
    pixels: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Weigh each pixel by its area, sin φ, and by (1 - d²/r²)², with d and r measured as chords."""
    height, width = len(sin_row), len(sin_column)
    per_radian, rim, sin_radius = height / np.pi, np.cos(radius), np.sin(radius)
    t = 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        first, count = 0, width
        if radius < phi[i] < np.pi - radius:  # otherwise the disc holds a pole, and so every longitude
            reach = np.arcsin(min(sin_radius / np.sqrt(x * x + y * y), 1.0))
            first = int(np.ceil((theta[i] + np.pi - reach) * per_radian - 0.5))
            count = int(np.ceil((theta[i] + np.pi + reach) * per_radian - 0.5)) - first
        top, bottom = (phi[i] - radius) * per_radian - 0.5, (phi[i] + radius) * per_radian - 0.5
        total = 0.0
        for row in range(max(int(np.ceil(top)), 0), min(int(np.ceil(bottom)), height)):
            for k in range(first, first + count):
                column = k + width if k < 0 else k - width if k >= width else k
                inside = (
                    sin_row[row] * (x * cos_column[column] + y * sin_column[column]) + z * cos_row[row] - rim
                )
                pixels[t], weights[t] = row * width + column, inside * inside * sin_row[row]
                total += weights[t] * (inside > 0)
                t += inside > 0
        for k in range(starts[i], t):
            weights[k] /= total
        starts[i + 1] = t
