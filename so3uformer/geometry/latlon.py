"""Grids of latitude and longitude, placed by their own coordinates.

Degrees north run from -90 to 90, and degrees east from anywhere: 0° is +x, the centre of a panorama.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from .antialias import filter_to_nodes, working_height
from .arrays import Field, as_numpy, concatenate, is_continuous, is_masked, is_tensor, like, require_finite
from .directions import read_along, sample_nodes
from .missing import keeping_gaps
from .pixels import grid_directions, pixel_angles
from .rotations import RotationLike, as_matrix
from .sphere import icosphere
from .tangent import spherical_angles
from .taps import Taps

_LATITUDES, _LONGITUDES = ("lat", "latitude"), ("lon", "longitude")
_FINEST = 4  # times the filter's own grid: what a finer grid is read at
_WIDEST_GAP = 1.5  # times the largest step: a wider gap between two lines is the outside of a regional grid


class _Between(NamedTuple):
    """For each place, the lines or cells of the grid that it lies between, and their weights."""

    lines: Int[np.ndarray, "*places k"]
    weights: Float[np.ndarray, "*places k"]
    inside: np.ndarray


def latlon_directions(lat: Any, lon: Any) -> Float[np.ndarray, "lat lon 3"]:
    """The unit vector at each pair of a latitude and a longitude, in degrees."""
    lat, lon = _checked(lat, lon)
    return grid_directions(np.radians(90 - lat), np.radians(lon))


def to_latlon(x: Shaped[Field, "*batch L C"], lat: Any, lon: Any) -> Shaped[Field, "*batch lat lon C"]:
    """A field on the grid of these latitudes and longitudes, in degrees."""
    return sample_nodes(x, latlon_directions(lat, lon))


def from_latlon(
    values: Shaped[Field, "*batch lat lon C"],
    lat: Any,
    lon: Any,
    rank: int,
    antialias: bool = True,
    rotation: RotationLike | None = None,
) -> Shaped[Field, "*batch L C"]:
    """`to_sphere` for a grid, (..., lat, lon, C) or one (lat, lon), with its coordinates in degrees.

    They may run either way, be unevenly spaced, include the poles, and repeat 0° as 360°. The nodes outside a
    regional grid are missing: NaN, or masked if `values` is a masked array.
    """
    lat, lon = _checked(lat, lon)
    sphere, matrix = icosphere(rank), np.eye(3) if rotation is None else as_matrix(rotation)
    at_nodes = _taps(lat, lon, *spherical_angles(sphere.shared_points @ matrix))
    height = min(round(180 / np.median(np.diff(np.unique(lat)))), _FINEST * working_height(sphere))

    def sample(x: Any) -> Any:
        axis = max(x.ndim - 3, 0)
        if tuple(x.shape[axis : axis + 2]) != (len(lat), len(lon)):
            raise ValueError(
                f"a grid of {len(lat)} latitudes and {len(lon)} longitudes has shape (..., {len(lat)}, "
                f"{len(lon)}, C), not {tuple(x.shape)}; for a stack of one channel, pass x[..., None]"
            )
        if not (antialias and is_continuous(x) and height > working_height(sphere)):
            return _read(x, axis, at_nodes)
        row_phi, column_theta = pixel_angles(height, 2 * height)
        pictures = _read(x, axis, _taps(lat, lon, row_phi[:, None], column_theta[None]))
        stack = pictures.reshape(-1, height, 2 * height, x.shape[-1] if x.ndim > 2 else 1)
        nodes = concatenate([filter_to_nodes(picture, sphere, matrix) for picture in stack])
        return nodes.reshape(*x.shape[:axis], len(sphere), *x.shape[axis + 2 :])

    result, outside = keeping_gaps(sample, values), ~at_nodes.inside
    return _without(result, outside if result.ndim == 1 else outside[:, None]) if outside.any() else result


def is_labelled_grid(x: object) -> bool:
    """Whether `x` is an xarray with a latitude and a longitude for two of its axes."""
    xarray = sys.modules.get("xarray")
    return bool(xarray and isinstance(x, xarray.DataArray) and _grid_axes(x))


def labelled_grid(x: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """The values of such an xarray, (lat, lon) or (lat, lon, C), and its two coordinates."""
    lat, lon = _grid_axes(x)
    if x.ndim > 3:
        raise ValueError(
            f"beside {lat} and {lon}, a grid has at most one axis, of channels; this has {x.dims}"
        )
    return x.transpose(lat, lon, ...).to_numpy(), x[lat].to_numpy(), x[lon].to_numpy()


def _grid_axes(x: Any) -> tuple[str, ...]:
    found = [
        name
        for names in (_LATITUDES, _LONGITUDES)
        for name in x.dims
        if str(name).lower() in names and name in x.coords
    ]
    return tuple(found) if len(found) == 2 else ()


def _checked(lat: Any, lon: Any) -> tuple[Float[np.ndarray, " lat"], Float[np.ndarray, " lon"]]:
    lat, lon = (as_numpy(x).astype(np.float64) for x in (lat, lon))
    if lat.ndim != 1 or lon.ndim != 1:
        raise ValueError(
            "lat and lon have one axis each; for a curved grid, use from_directions or sample_nodes"
        )
    require_finite(np.append(lat, lon), "a coordinate")
    if abs(lat).max() > 90 + 1e-4:
        raise ValueError(
            f"latitudes are from -90 to 90 degrees, not up to {abs(lat).max():g}; is lat before lon?"
        )
    return lat.clip(-90, 90), lon


def _taps(lat: np.ndarray, lon: np.ndarray, phi: np.ndarray, theta: np.ndarray) -> _Between:
    """The four cells round each (φ, θ), as flat indices. Past a pole is its row again, half a turn on."""
    rows, across = _between_rows(lat, phi)
    near, far = _between_columns(lon, theta), _between_columns(lon, theta + np.pi)
    across = (across & far.inside[..., None])[..., None]
    lines, weights = (
        np.where(across, there[..., None, :], here[..., None, :])
        for here, there in zip(near[:2], far[:2], strict=True)
    )
    cells, weights = rows.lines[..., None] * len(lon) + lines, rows.weights[..., None] * weights
    inside = rows.inside & near.inside
    return _Between(cells.reshape(*inside.shape, 4), weights.reshape(*inside.shape, 4), inside)


def _between_rows(lat: np.ndarray, phi: np.ndarray) -> tuple[_Between, np.ndarray]:
    """Also which of the two rows are past a pole. A grid that stops short reaches half a step on."""
    lines, order = _distinct(lat)
    places, steps = 90 - np.degrees(phi), np.diff(lines)
    south, north = lines[0] + 90 <= 1.001 * steps[0], 90 - lines[-1] <= 1.001 * steps[-1]
    inside = (south | (places >= lines[0] - steps[0] / 2)) & (north | (places <= lines[-1] + steps[-1] / 2))
    lines = np.concatenate(
        [[-180 - lines[0] - 1e-9] * int(south), lines, [180 - lines[-1] + 1e-9] * int(north)]
    )
    order = np.pad(order, (int(south), int(north)), mode="edge")
    rows = _between(lines, np.arange(len(lines)), places, inside)
    return rows._replace(lines=order[rows.lines]), abs(lines[rows.lines]) > 90


def _between_columns(lon: np.ndarray, theta: np.ndarray) -> _Between:
    lines, order = _distinct(lon.round(9) % 360)
    gaps = np.diff(lines, append=lines[0] + 360)
    first = (gaps.argmax() + 1) % len(lines)  # so that the widest gap comes last
    lines, order, gaps = (np.roll(x, -first) for x in (lines, order, gaps))
    is_global, margin = gaps[-1] <= _WIDEST_GAP * gaps[:-1].max(), gaps[-1] / 2
    places, lines = (np.degrees(theta) - lines[0]), (lines - lines[0]) % 360
    if is_global:
        return _between(
            np.append(lines, 360), np.append(order, order[0]), places % 360, np.ones(theta.shape, bool)
        )
    places = (places + margin) % 360 - margin
    return _between(lines, order, places, (-gaps[0] / 2 <= places) & (places <= lines[-1] + gaps[-2] / 2))


def _distinct(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lines, order = np.unique(coordinates, return_index=True)
    if len(lines) < 2:
        raise ValueError("a grid needs at least two latitudes and two longitudes")
    return lines, order


def _between(lines: np.ndarray, order: np.ndarray, places: np.ndarray, inside: np.ndarray) -> _Between:
    position = np.interp(places, lines, np.arange(len(lines)))
    below = np.minimum(position.astype(np.int64), len(lines) - 2)
    share = position - below
    return _Between(
        order[np.stack([below, below + 1], axis=-1)], np.stack([1 - share, share], axis=-1), inside
    )


def _read(x: Any, axis: int, cells: _Between) -> Any:
    nearest = (
        None
        if is_continuous(x)
        else np.take_along_axis(cells.lines, cells.weights.argmax(-1, keepdims=True), -1)
    )
    where = Taps.from_rows(cells.lines, cells.weights) if nearest is None else nearest.ravel()
    return read_along(x, axis, 2, where, cells.inside.shape)


def _without(x: Any, outside: np.ndarray) -> Any:
    if is_masked(x):
        return np.ma.masked_where(np.broadcast_to(outside, x.shape), x)
    if not is_continuous(x):
        raise ValueError(
            "this grid leaves part of the sphere out, and integers have no NaN: pass a masked array"
        )
    return x.masked_fill(like(outside, x), np.nan) if is_tensor(x) else np.where(outside, np.nan, x)
