"""Move fields between equirectangular images and the icosphere, and rotate images.

Floating-point values are interpolated. Integers and booleans are copied from the nearest pixel or node.
NaN and masked values stay missing.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped, UInt8

from .antialias import filter_to_nodes, working_height
from .arrays import (
    Field,
    as_numpy,
    is_continuous,
    is_tensor,
    like,
    read_only,
    require_finite,
    require_room,
    take,
)
from .latlon import from_latlon, is_labelled_grid, labelled_grid
from .missing import keeping_gaps
from .pixels import (
    bilinear_taps,
    checked_height,
    grid_directions,
    nearest_pixels,
    panorama_size,
    pixel_angles,
)
from .rotations import RotationLike, as_matrix, node_axis, rotation_map, sphere_of
from .sphere import Icosphere, icosphere
from .taps import BAND, Taps, fill_rows, weighted_sum

# Maps for images up to this height are kept, since a viewer asks for the same one at every frame.
_CACHED_HEIGHT = 512


def to_sphere(
    image: Shaped[Field, "H W *C"], rank: int, antialias: bool = True, rotation: RotationLike | None = None
) -> Shaped[Field, " L *C"]:
    """Sample an equirectangular image, (H, W, C) or (H, W), at the nodes of `icosphere(rank)`.

    Floats are sampled bilinearly, as in the paper, or filtered if the image is finer than the sphere and
    `antialias` is on. Integers count as labels, uint8 too: for a uint8 photo use `photo_to_sphere`.
    A `rotation` turns the scene on the way, with no second resampling. An xarray is placed by its latitudes
    and longitudes.
    """
    if is_labelled_grid(image):
        values, lat, lon = labelled_grid(image)
        return from_latlon(values, lat, lon, rank, antialias, rotation)
    return keeping_gaps(lambda image: _sample(image, icosphere(rank), antialias, rotation), image)


def photo_to_sphere(
    photo: UInt8[Field, "H W *C"], rank: int, antialias: bool = True, rotation: RotationLike | None = None
) -> Float[Field, " L *C"]:
    """`to_sphere(photo / 255, ...)` in float32, with no floating-point copy of the photo."""
    sphere = icosphere(rank)
    return keeping_gaps(
        lambda photo: _interpolate(_as_photo(photo), sphere, antialias, rotation) / 255, photo, True
    )


def to_equirect(x: Shaped[Field, " L *C"], height: int = 512) -> Shaped[Field, "H 2*H *C"]:
    """Draw a field, (L, C) or (L,), as an equirectangular image. Floats vary linearly in each triangle."""
    return keeping_gaps(lambda x: _draw(x, checked_height(height)), x)


def argmax_to_equirect(scores: Float[Field, "L classes"], height: int = 512) -> UInt8[Field, "H 2*H"]:
    """`to_equirect(scores, height).argmax(-1)`, as uint8 for up to 256 classes: labels with smooth borders.

    Scores are interpolated only near a border between classes, so this is far faster and smaller.
    """
    values, height = as_numpy(scores), checked_height(height)
    if values.ndim != 2:
        raise ValueError(f"scores have shape (L, classes), not {values.shape}")
    sphere = _sphere_of_one(values)
    winners = values.argmax(axis=1).astype(np.uint8 if values.shape[1] <= 256 else np.int64)
    # A class that is ruled out scores -inf, which a weight of zero would turn into NaN.
    values = np.maximum(values, np.float32(-1e30))
    require_finite(values, "the field")
    a, b, c = winners[sphere.faces.T]
    on_border = np.zeros(len(sphere), bool)
    on_border[sphere.faces[(a != b) | (b != c)]] = True

    nodes = _pixel_nodes(sphere, height)
    labels, unsure = winners.take(nodes), np.flatnonzero(on_border.take(nodes))
    phi, theta = pixel_angles(height, 2 * height)
    for start in range(0, len(unsure), BAND):
        rows, columns = np.divmod(unsure[start : start + BAND], 2 * height)
        x, y, z = np.cos(theta)[columns], np.sin(theta)[columns], (1 / np.tan(phi))[rows]
        taps = Taps.from_rows(*sphere.barycentric(np.stack([x, y, z], axis=-1)))
        labels[rows, columns] = weighted_sum(values[None], taps)[0].argmax(axis=1)
    return like(labels, scores)


def rotate_equirect(image: Shaped[Field, "H W *C"], rotation: RotationLike) -> Shaped[Field, "H W *C"]:
    """Rotate an equirectangular image, so that what was at p is at R·p. Floats are sampled bilinearly."""
    return keeping_gaps(lambda image: _rotate(image, as_matrix(rotation), is_continuous(image)), image)


def rotate_photo(photo: UInt8[Field, "H W *C"], rotation: RotationLike) -> UInt8[Field, "H W *C"]:
    """`rotate_equirect` for 8-bit colour: bilinear and rounded, with no floating-point copy of the photo."""
    return keeping_gaps(lambda photo: _rotate(_as_photo(photo), as_matrix(rotation), blend=True), photo, True)


def _sample(image: Any, sphere: Icosphere, antialias: bool, rotation: RotationLike | None) -> Any:
    height, width = panorama_size(image)
    require_room((len(sphere), *image.shape[2:]))
    if is_continuous(image):
        return _interpolate(image, sphere, antialias, rotation)
    if rotation is None:
        pixels = _node_pixels(sphere, height, width)
    else:
        pixels = nearest_pixels(sphere.shared_points, as_matrix(rotation), height, width)
    return image[like(pixels // width, image), like(pixels % width, image)]


def _draw(x: Any, height: int) -> Any:
    sphere, shape = _sphere_of_one(x), (height, 2 * height, *x.shape[1:])
    require_room(shape)
    if not is_continuous(x):
        return take(x, _pixel_nodes(sphere, height))
    require_finite(x, "the field")
    values = x.reshape(1, len(x), -1)
    if height <= _CACHED_HEIGHT:
        return weighted_sum(values, _cached_triangle_taps(sphere, height)).reshape(shape)
    return fill_rows(x, shape, lambda *rows: weighted_sum(values, _triangle_taps(sphere, height, *rows)))


def _as_photo(photo: Any) -> Any:
    if not str(photo.dtype).endswith("uint8"):
        raise ValueError(f"a photo must be uint8, not {photo.dtype}")
    return photo


def _rotate(image: Any, matrix: Float[np.ndarray, "3 3"], blend: bool) -> Any:
    height, width = panorama_size(image)
    phi, theta = pixel_angles(height, width)
    flat = image.reshape(height * width, -1)
    flat = flat.contiguous() if is_tensor(flat) else np.ascontiguousarray(flat)  # once, not once a band

    def rows(start: int, stop: int) -> Any:
        directions = grid_directions(phi[start:stop], theta)
        if not blend:
            return take(flat, nearest_pixels(directions, matrix, height, width))
        band = weighted_sum(flat[None], bilinear_taps(directions, matrix, height, width))
        require_finite(band, "the image")
        return band if is_continuous(image) else band.round()

    return fill_rows(image, tuple(image.shape), rows)


def _interpolate(image: Any, sphere: Icosphere, antialias: bool, rotation: RotationLike | None) -> Any:
    height, width = panorama_size(image)
    matrix = np.eye(3) if rotation is None else as_matrix(rotation)
    if antialias and height > working_height(sphere):
        x = filter_to_nodes(image.reshape(height, width, -1), sphere, matrix)
    else:
        taps = (
            _node_taps(sphere, height, width)
            if rotation is None
            else bilinear_taps(sphere.shared_points, matrix, height, width)
        )
        x = weighted_sum(image.reshape(1, height * width, -1), taps)
    require_finite(x, "the image")
    return x.reshape(len(sphere), *image.shape[2:])


def _sphere_of_one(x: Any) -> Icosphere:
    if x.ndim > 2 or node_axis(x):
        raise ValueError(f"expected one field of shape (L, C) or (L,), not {tuple(x.shape)}")
    return sphere_of(x)


@lru_cache(maxsize=8)
def _node_taps(sphere: Icosphere, height: int, width: int) -> Taps:
    return bilinear_taps(sphere.shared_points, np.eye(3), height, width)


@lru_cache(maxsize=8)
def _node_pixels(sphere: Icosphere, height: int, width: int) -> Int[np.ndarray, " L"]:
    return nearest_pixels(sphere.shared_points, np.eye(3), height, width)


def _triangle_taps(sphere: Icosphere, height: int, start: int, stop: int) -> Taps:
    phi, theta = pixel_angles(height, 2 * height)
    return Taps.from_rows(*sphere.barycentric(grid_directions(phi[start:stop], theta)))


@lru_cache(maxsize=4)
def _cached_triangle_taps(sphere: Icosphere, height: int) -> Taps:
    return _triangle_taps(sphere, height, 0, height)


def _pixel_nodes(sphere: Icosphere, height: int) -> Int[np.ndarray, "H 2*H"]:
    return (_cached_pixel_nodes if height <= _CACHED_HEIGHT else _find_pixel_nodes)(sphere, height)


def _find_pixel_nodes(sphere: Icosphere, height: int) -> Int[np.ndarray, "H 2*H"]:
    """Each pixel's nearest node. Mesh and grid share three mirrors, so only an eighth needs a search."""
    flip_x, flip_y, flip_z = (rotation_map(sphere.rank, np.diag(1 - 2 * axis)) for axis in np.eye(3))
    phi, theta = pixel_angles(height, 2 * height)
    half, rest = (height + 1) // 2, height // 2
    nodes = np.empty((height, 2 * height), np.int32)
    step = max(1, BAND // half)
    for start in range(0, half, step):
        north = nodes[start : min(start + step, half)]
        north[:, :half] = sphere.nearest(grid_directions(phi[start : start + len(north)], theta[:half]))
        north[:, half:height] = flip_x.take(north[:, :rest])[:, ::-1]
        north[:, height:] = flip_y.take(north[:, :height])[:, ::-1]
        nodes[::-1][start : start + len(north)] = flip_z.take(north)
    return read_only(nodes)


_cached_pixel_nodes = lru_cache(maxsize=8)(_find_pixel_nodes)
