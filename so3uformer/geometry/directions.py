"""Read a field or a picture at any directions, and come back to the sphere from values at any directions.

Floating-point values are interpolated, and integers copied from the nearest. Missing values stay missing.
"""

import hashlib
import math
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped

from .arrays import Field, as_numpy, is_continuous, require_finite, require_room, take
from .missing import keeping_gaps
from .pixels import bilinear_taps, nearest_pixels, panorama_size
from .rotations import node_axis, sphere_of
from .sphere import Icosphere, icosphere
from .taps import Taps, weighted_sum

_BLENDED = 4  # sources that a target reads
_DENSE = 4  # sources to a node, from which on they are averaged instead of sampled
_MOST_KEPT = 4
_kept: dict[bytes, tuple[Int[np.ndarray, " targets"], Taps]] = {}


def sample_nodes(
    x: Shaped[Field, "*batch L C"], directions: Float[Any, "*shape 3"]
) -> Shaped[Field, "... C"]:
    """A field, (..., L, C) or (L,), or labels, (..., L), at any directions: linear within each triangle."""
    flat, shape = _unit(directions)

    def sample(x: Any) -> Any:
        sphere = sphere_of(x)
        found = Taps.from_rows(*sphere.barycentric(flat)) if is_continuous(x) else sphere.nearest(flat)
        return read_along(x, node_axis(x), 1, found, shape)

    return keeping_gaps(sample, x)


def sample_equirect(
    images: Shaped[Field, "*batch H W C"], directions: Float[Any, "*shape 3"]
) -> Shaped[Field, "... C"]:
    """Equirectangular pictures, (..., H, W, C) or one (H, W), at any directions: bilinear, with no filter."""
    flat, shape = _unit(directions)

    def sample(images: Any) -> Any:
        axis = max(images.ndim - 3, 0)
        find = bilinear_taps if is_continuous(images) else nearest_pixels
        return read_along(images, axis, 2, find(flat, np.eye(3), *panorama_size(images[(0,) * axis])), shape)

    return keeping_gaps(sample, images)


def from_directions(
    values: Shaped[Field, "... C"],
    directions: Float[Any, "*shape 3"],
    to: int | Float[Any, "*targets 3"],
    *,
    interpolate: bool = True,
) -> Shaped[Field, "... C"]:
    """Values that are known at some directions, at the nodes of a rank or at other directions.

    A target blends its four nearest sources by inverse distance. A node with many more sources than that
    round it takes their mean, so that fine detail does not alias. However far the nearest source is, it
    counts.

    Args:
        values: Of shape (..., *shape, C), or `shape` alone for one channel.
        to: A rank, or directions.
        interpolate: Without it, floats too are copied from the nearest source.
    """
    sources, shape = _unit(directions)
    sphere = icosphere(int(to)) if isinstance(to, Integral) else None
    targets, target_shape = (sphere.shared_points, (len(sphere),)) if sphere else _unit(to)
    nearest, taps = _weights(sources, targets, sphere)

    def sample(x: Any) -> Any:
        axis = 0 if tuple(x.shape) == shape else x.ndim - len(shape) - 1
        if axis < 0 or tuple(x.shape[axis : axis + len(shape)]) != shape:
            raise ValueError(
                f"values for directions of shape {(*shape, 3)} have shape (..., *{shape}, C), not "
                f"{tuple(x.shape)}"
            )
        return read_along(
            x, axis, len(shape), taps if interpolate and is_continuous(x) else nearest, target_shape
        )

    return keeping_gaps(sample, values, blends=None if interpolate else False)


def read_along(x: Any, axis: int, axes: int, where: Taps | np.ndarray, shape: tuple[int, ...]) -> Any:
    """Replace `axes` axes of `x`, from `axis` on, by `shape`: blends by `Taps`, or copies by flat index."""
    before, after = tuple(x.shape[:axis]), tuple(x.shape[axis + axes :])
    require_room((*before, *shape, *after))
    flat = x.reshape(math.prod(before), -1, math.prod(after))
    if not isinstance(where, Taps):
        return take(flat, where, axis=1).reshape((*before, *shape, *after))
    require_finite(result := weighted_sum(flat, where), "the field")
    return result.reshape((*before, *shape, *after))


def _unit(directions: Any) -> tuple[Float[np.ndarray, "n 3"], tuple[int, ...]]:
    directions = as_numpy(directions).astype(np.float64)
    if directions.shape[-1:] != (3,) or not directions.size:
        raise ValueError(f"directions must have shape (..., 3), not {directions.shape}")
    flat = directions.reshape(-1, 3)
    lengths = np.sqrt(np.einsum("ic,ic->i", flat, flat))[:, None]
    if not ((lengths > 0) & (lengths < np.inf)).all():
        raise ValueError("a direction is zero, NaN or infinite")
    return flat / lengths, directions.shape[:-1]


def _weights(sources: np.ndarray, targets: np.ndarray, sphere: Icosphere | None) -> tuple[np.ndarray, Taps]:
    """The last few are kept, since a loop over a dataset asks for the same ones again and again."""
    key = b"".join(hashlib.sha256(np.ascontiguousarray(x).data).digest() for x in (sources, targets)) + bytes(
        sphere is None
    )
    if (found := _kept.get(key)) is None:
        found = _kept[key] = _search(sources, targets, sphere)
        for oldest in list(_kept)[:-_MOST_KEPT]:
            _kept.pop(oldest, None)
    return found


def _search(sources: np.ndarray, targets: np.ndarray, sphere: Icosphere | None) -> tuple[np.ndarray, Taps]:
    from scipy.sparse import csr_array
    from scipy.spatial import KDTree

    distances, near = KDTree(sources, balanced_tree=False).query(targets, _BLENDED + 1, workers=-1)
    # Franke and Little's weights, which reach 0 at the first source that is left out, so no seam shows.
    closeness = 1 / np.maximum(distances, 1e-12)
    weights = (closeness[:, :-1] - closeness[:, -1:]) ** 2
    weights[:, 0] += 1e-9  # all five may be equally far
    rows, columns = np.arange(len(targets)).repeat(_BLENDED), near[:, :-1].clip(max=len(sources) - 1).ravel()
    weights = (weights / weights.sum(axis=1, keepdims=True)).ravel()
    if sphere and len(sources) >= _DENSE * len(sphere):
        corners, shares = sphere.barycentric(sources)
        is_dense = np.bincount(corners.ravel(), shares.ravel(), len(sphere)) >= _DENSE / 2
        rows, columns = np.append(rows, corners), np.append(columns, np.arange(len(sources)).repeat(3))
        weights = np.append(weights * ~is_dense.repeat(_BLENDED), shares * is_dense[corners])
    matrix = csr_array(
        (weights / np.bincount(rows, weights)[rows], (rows, columns)), (len(targets), len(sources))
    )
    matrix.eliminate_zeros()
    return near[:, 0], Taps(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
