"""Filter an image on its way to a coarser sphere, equally in every direction and at every latitude.

The image is first shrunk to a working grid that depends on the rank alone. Each node then takes a smooth
average over a disc of that grid. Together the two steps are close to a Gaussian of half a node spacing.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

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
_NODES_PER_BAND = 1 << 15
_CACHED_RANK = 7  # its taps take 75 MB, and each finer rank would take four times more


def working_height(sphere: Icosphere) -> int:
    """The height of the working grid. An image no higher than this needs no filter."""
    return 2 * round(_PIXELS_PER_SPACING * np.pi / sphere.spacing / 2)


def filter_to_nodes(
    image: Shaped[Field, "H W C"], sphere: Icosphere, rotation: Float[np.ndarray, "3 3"]
) -> Float[Field, "L C"]:
    """The filtered image, rotated, at the nodes. It is read in bands, to need little extra memory."""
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
    shrunk = concatenate(bands).reshape(1, -1, channels)
    is_cached = sphere.rank <= _CACHED_RANK and np.array_equal(rotation, np.eye(3))
    discs = _node_discs(sphere) if is_cached else _discs(sphere, rotation)
    return concatenate([weighted_sum(shrunk, taps)[0] for taps in discs])


def _tent(size: int, smaller: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels (some past either end) and weights of a tent filter that shrinks one axis."""
    scale = size / smaller
    centres = (np.arange(smaller)[:, None] + 0.5) * scale - 0.5
    reach = max(scale, 1)
    pixels = np.floor(centres - reach).astype(np.int64) + 1 + np.arange(np.ceil(2 * reach), dtype=np.int64)
    weights = (1 - abs(pixels - centres) / reach).clip(min=0)
    return pixels, weights / weights.sum(axis=1, keepdims=True)


@cache
def _node_discs(sphere: Icosphere) -> list[Taps]:
    return list(_discs(sphere, np.eye(3)))


def _discs(sphere: Icosphere, rotation: Float[np.ndarray, "3 3"]) -> Iterator[Taps]:
    """The working grid's pixels around R⁻¹·p_i, for a band of nodes at a time."""
    height, radius = working_height(sphere), _DISC_RADIUS * sphere.spacing
    row_phi, column_theta = pixel_angles(height, 2 * height)
    grid = np.sin(row_phi), np.cos(row_phi), np.sin(column_theta), np.cos(column_theta)

    def span(angle: np.ndarray, reach: Any) -> np.ndarray:
        """The first pixel within reach, and the one after the last."""
        return np.ceil(np.stack([angle - reach, angle + reach], axis=1) * height / np.pi - 0.5).astype(
            np.int64
        )

    for start in range(0, len(sphere), _NODES_PER_BAND):
        centres = np.einsum(
            "li,ij->lj", sphere.shared_points[start : start + _NODES_PER_BAND], rotation, order="C"
        )
        phi, theta = spherical_angles(centres)
        rows = span(phi, radius).clip(0, height)
        columns = span(theta + np.pi, np.arcsin(np.sin(radius) / np.maximum(np.sin(phi), np.sin(radius))))
        columns[(phi <= radius) | (phi >= np.pi - radius)] = 0, 2 * height  # these discs hold a pole
        most = int((np.diff(rows) * np.diff(columns)).sum())
        taps = Taps(np.zeros(len(centres) + 1, np.int64), np.empty(most, np.int64), np.empty(most))
        _fill_discs(centres, rows, columns, np.cos(radius), *grid, *taps)
        yield Taps(taps.starts, taps.sources[: taps.starts[-1]], taps.weights[: taps.starts[-1]])


@njit(nogil=True, cache=True, error_model="numpy")
def _fill_discs(
    centres: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    cos_radius: float,
    sin_row: np.ndarray,
    cos_row: np.ndarray,
    sin_column: np.ndarray,
    cos_column: np.ndarray,
    starts: np.ndarray,
    pixels: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Weigh each pixel by its area, sin φ, and by (1 - d²/r²)², with d and r measured as chords."""
    width, t = len(sin_column), 0
    for i in range(len(centres)):
        x, y, z = centres[i, 0], centres[i, 1], centres[i, 2]
        total = 0.0
        for row in range(rows[i, 0], rows[i, 1]):
            for k in range(columns[i, 0], columns[i, 1]):
                column = k + width if k < 0 else k - width if k >= width else k
                level = x * cos_column[column] + y * sin_column[column]
                inside = sin_row[row] * level + z * cos_row[row] - cos_radius
                pixels[t], weights[t] = row * width + column, inside * inside * sin_row[row]
                total += weights[t] * (inside > 0)
                t += inside > 0
        for k in range(starts[i], t):
            weights[k] /= total
        starts[i + 1] = t
