"""The equirectangular grid: where each pixel looks, and which pixels a direction falls between.

In an image of H×W, (φ, θ) is at row φ/π·H - ½ and column (θ + π)/2π·W - ½.
"""

from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numba import njit

from ..parallel import parallel_for
from .arrays import read_only
from .taps import Taps

MAX_PIXELS = 300_000_000
_GRAIN = 8192
# Positions are rounded to this fraction of a pixel, so that a whole-pixel move copies values exactly.
_SUBPIXELS = 2.0**30


def checked_height(height: int) -> int:
    """The height of an image that is about to be made, if it is within the limit."""
    if not isinstance(height, Integral) or height < 1:
        raise ValueError(f"the height must be a whole number of pixels, 1 or more, not {height!r}")
    if 2 * int(height) ** 2 > MAX_PIXELS:
        raise ValueError(f"{2 * height}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return int(height)


def is_two_to_one(width: int, height: int) -> bool:
    """Whether a picture has the proportions of the whole sphere. Either side may be two pixels off."""
    return abs(width - 2 * height) <= min(4, height // 2)


def panorama_size(image: Any) -> tuple[int, int]:
    """(H, W) of an image of shape (H, W, C) or (H, W), if it is 2:1 to within two pixels of height."""
    if image.ndim not in (2, 3) or 0 in image.shape:
        raise ValueError(f"an image has shape (H, W, C) or (H, W), not {tuple(image.shape)}")
    height, width = image.shape[:2]
    if not is_two_to_one(width, height):
        raise ValueError(
            f"an equirectangular image is twice as wide as it is high, but this one is {width}×{height} "
            f"(its shape, {tuple(image.shape)}, is read as height, width, channels)"
        )
    if height * width > MAX_PIXELS:
        raise ValueError(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return height, width


def pixel_angles(height: int, width: int) -> tuple[Float[np.ndarray, " H"], Float[np.ndarray, " W"]]:
    """φ of each row's centre and θ of each column's."""
    return (np.arange(height) + 0.5) * np.pi / height, (np.arange(width) + 0.5) * 2 * np.pi / width - np.pi


def pixel_directions(height: int) -> Float[np.ndarray, "H 2*H 3"]:
    """The unit vector through each pixel's centre. The top row looks up, and the middle along +x."""
    height = checked_height(height)
    return grid_directions(*pixel_angles(height, 2 * height))


def grid_directions(
    phi: Float[np.ndarray, " H"], theta: Float[np.ndarray, " W"]
) -> Float[np.ndarray, "H W 3"]:
    """The unit vectors at every pair of angles."""
    along = np.stack([np.cos(theta), np.sin(theta), np.zeros_like(theta)], axis=-1)
    directions = np.sin(phi)[:, None, None] * along
    directions[..., 2] = np.cos(phi)[:, None]
    return directions


def bilinear_taps(
    directions: Float[np.ndarray, "*shape 3"], rotation: Float[np.ndarray, "3 3"], height: int, width: int
) -> Taps:
    """Four pixels around each R⁻¹·direction. Columns wrap; past a pole is the same row, half a turn round."""
    rows, columns = _positions(directions, rotation, height, width)
    pixels, weights = np.empty((len(rows), 4), np.int64), np.empty((len(rows), 4))
    parallel_for(_surround, len(rows), rows, columns, height, width, pixels, weights, grain=_GRAIN)
    return Taps.from_rows(pixels, weights)


def nearest_pixels(
    directions: Float[np.ndarray, "*shape 3"], rotation: Float[np.ndarray, "3 3"], height: int, width: int
) -> Int[np.ndarray, " n"]:
    """The flat index of the pixel that each R⁻¹·direction falls in."""
    rows, columns = (_positions(directions, rotation, height, width) + 0.5).astype(np.int64)
    columns[columns == width] = 0
    return np.minimum(rows, height - 1) * width + columns


def _positions(
    directions: Float[np.ndarray, "*shape 3"], rotation: Float[np.ndarray, "3 3"], height: int, width: int
) -> Float[np.ndarray, "2 n"]:
    """Fractional rows and columns. The kernel rotates, as a matrix product would wake BLAS's own threads."""
    flat, entries = read_only(directions.reshape(-1)), tuple(rotation.ravel().tolist())
    positions = np.empty((2, len(flat) // 3))
    parallel_for(_project, len(flat) // 3, flat, entries, height, width, *positions, grain=_GRAIN)
    return positions


@njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"})
def _project(
    start: int,
    stop: int,
    directions: np.ndarray,
    r: tuple[float, ...],
    height: int,
    width: int,
    rows: np.ndarray,
    columns: np.ndarray,
) -> None:
    directions, rows, columns = directions[3 * start : 3 * stop], rows[start:stop], columns[start:stop]
    for i in range(stop - start):
        u, v, w = directions[3 * i], directions[3 * i + 1], directions[3 * i + 2]
        x, y, z = (
            u * r[0] + v * r[3] + w * r[6],
            u * r[1] + v * r[4] + w * r[7],
            u * r[2] + v * r[5] + w * r[8],
        )
        phi, theta = _arctan2(np.sqrt(x * x + y * y), z), _arctan2(y, x)
        rows[i] = np.rint(phi * (height / np.pi * _SUBPIXELS)) / _SUBPIXELS - 0.5
        columns[i] = np.rint((theta + np.pi) * (width / (2 * np.pi) * _SUBPIXELS)) / _SUBPIXELS - 0.5


@njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"}, inline="always")
def _arctan2(y: float, x: float) -> float:
    """atan2 to 1e-15 in plain arithmetic, which the compiler can vectorise, unlike the C library's."""
    low, high = min(abs(x), abs(y)), max(abs(x), abs(y), 1e-100)
    high += np.sqrt(low * low + high * high)  # each of these two lines halves the angle
    high += np.sqrt(low * low + high * high)
    t = low / high
    series = 0.0
    for n in range(19, 0, -2):
        series = 1 / n - t * t * series
    angle = 4 * t * series
    angle = np.pi / 2 - angle if abs(y) > abs(x) else angle
    angle = np.pi - angle if x < 0 else angle
    return -angle if y < 0 else angle


@njit(nogil=True, cache=True)
def _surround(
    start: int,
    stop: int,
    rows: np.ndarray,
    columns: np.ndarray,
    height: int,
    width: int,
    pixels: np.ndarray,
    weights: np.ndarray,
) -> None:
    for i in range(start, stop):
        top, west = int(np.floor(rows[i])), int(np.floor(columns[i]))
        down, across = rows[i] - top, columns[i] - west
        for k in range(2):
            row, left, share = top + k, west, down if k else 1 - down
            if not 0 <= row < height:
                row, left = min(max(row, 0), height - 1), (left + width // 2) % width
            pixels[i, 2 * k] = row * width + (left if left >= 0 else width - 1)
            pixels[i, 2 * k + 1] = row * width + (left + 1 if left + 1 < width else 0)
            weights[i, 2 * k], weights[i, 2 * k + 1] = share * (1 - across), share * across
