"""Distances, tangent planes, and where a node's neighbours lie in its own plane."""

from functools import cache

import numpy as np
from jaxtyping import Float, Int

from .arrays import Field, as_numpy, like, read_only
from .sphere import Icosphere

# Anchors whose tangent magnitudes agree to this relative difference are tied. Rounding stays below 1e-12.
_TIE = 1e-9


def geodesic_distance(p: Float[Field, "*#shape 3"], q: Float[Field, "*#shape 3"]) -> Float[Field, " *shape"]:
    """δ = arccos(p·q) of Eq. 7, in radians, in a form that keeps its digits near 0 and π."""
    a, b = as_numpy(p).astype(float, copy=False), as_numpy(q).astype(float, copy=False)
    normal = np.cross(a, b)
    return like(np.arctan2(np.sqrt(np.vecdot(normal, normal)), np.vecdot(a, b)), p)


def spherical_angles(
    points: Float[Field, "*shape 3"],
) -> tuple[Float[Field, " *shape"], Float[Field, " *shape"]]:
    """(φ, θ) in radians: φ = arccos z in [0, π], and θ = atan2(y, x) in (-π, π], which is 0 at the poles."""
    x, y, z = np.moveaxis(as_numpy(points), -1, 0) + np.float64(0)  # atan2 tells -0 from 0
    return like(np.arctan2(np.sqrt(x * x + y * y), z), points), like(np.arctan2(y, x), points)


def tangent_frames(points: Float[Field, "*shape 3"]) -> Float[Field, "*shape 2 3"]:
    """Unit (east, north) at each unit vector p, so that east × north = p. The poles use θ = 0."""
    p = as_numpy(points)
    _, theta = spherical_angles(p)
    east = np.stack([-np.sin(theta), np.cos(theta), np.zeros_like(theta)], axis=-1)
    return like(np.stack([east, np.cross(p, east)], axis=-2), points)


def parallel_transport(
    v: Float[Field, "*#shape 3"], p: Float[Field, "*#shape 3"], q: Float[Field, "*#shape 3"]
) -> Float[Field, "*shape 3"]:
    """Carry v, tangent at the unit vector p, along the shortest arc to q without turning it."""
    vector, start, end = as_numpy(v), as_numpy(p), as_numpy(q)
    closeness = 1 + np.vecdot(start, end)
    if np.any(closeness < 1e-12):
        raise ValueError("opposite points have no single shortest arc to carry a vector along")
    return like(vector - (np.vecdot(vector, end) / closeness)[..., None] * (start + end), v)


def tangent_offsets(
    sphere: Icosphere, rings: int = 2, frames: Float[np.ndarray, "L 2 3"] | None = None
) -> Float[np.ndarray, "L K 2"]:
    """z_ij: each neighbour projected on the node's tangent plane, in node spacings; 0 for self and padding.

    The axes are `frames`, by default those of `tangent_frames`.
    """
    if frames is None:
        return _east_north_offsets(sphere, rings)
    neighbours = sphere.neighbours(rings)
    offsets = sphere.points.take(neighbours, axis=0) @ (frames.transpose(0, 2, 1) / sphere.spacing).copy()
    offsets[:, 0] = 0
    offsets[np.nonzero(neighbours < 0)] = 0
    return offsets


@cache
def _east_north_offsets(sphere: Icosphere, rings: int) -> Float[np.ndarray, "L K 2"]:
    return read_only(tangent_offsets(sphere, rings, tangent_frames(sphere.points)))


@cache
def chart_offsets(sphere: Icosphere, rings: int = 2) -> Float[np.ndarray, "L K 2"]:
    """SphereUFormer's offsets: each neighbour's (φ - π/2, θ) once the node is turned to +x, north still up.

    They are divided by the largest absolute value of the rank, to span [-1, 1]. Padding is 0.
    """
    neighbours = sphere.neighbours(rings)
    east, north = np.moveaxis(tangent_offsets(sphere, rings) * sphere.spacing, -1, 0)
    outward = (sphere.points.take(neighbours, axis=0) @ sphere.points[:, :, None])[..., 0]
    offsets = np.stack([-np.arcsin(north.clip(-1, 1)), np.arctan2(east, outward)], axis=-1)
    offsets[np.nonzero(neighbours < 0)] = 0
    return read_only(offsets / (abs(offsets).max() or 1))


def anchors(sphere: Icosphere, rings: int = 2, count: int = 3) -> Int[np.ndarray, "L F"]:
    """a_f(i) of Eq. 8: the `count` neighbours that project farthest from the node, farthest first.

    Of neighbours equally far, to 1 part in 10⁹, the lowest index wins, on every machine. If the neighbours
    run out, the last one is repeated.
    """
    return np.take_along_axis(sphere.neighbours(rings), _anchor_slots(sphere, rings, count), axis=1)


def tangent_angles(sphere: Icosphere, rings: int = 2, count: int = 3) -> Float[np.ndarray, "L K F"]:
    """α_ijf of Eq. 9: the angle from anchor f to neighbour j, in [-π, π], anticlockwise seen from outside.

    It is 0 for the node itself and for padding.
    """
    z = tangent_offsets(sphere, rings).view(complex)
    to_anchors = np.take_along_axis(z[..., 0], _anchor_slots(sphere, rings, count), axis=1)
    return np.angle(z * to_anchors[:, None].conj() + 0j)  # adding zero clears the sign of a zero


@cache
def _anchor_slots(sphere: Icosphere, rings: int, count: int) -> Int[np.ndarray, "L F"]:
    """The anchors as columns of the neighbour table."""
    if rings < 1 or count < 1:
        raise ValueError(f"anchors need 1 or more rings and a count of 1 or more, not {rings} and {count}")
    neighbours, nodes = sphere.neighbours(rings), np.arange(len(sphere))
    reach = np.where(neighbours < 0, -1.0, abs(tangent_offsets(sphere, rings).view(complex)[..., 0]))
    reach[:, 0] = -1
    slots = [np.zeros_like(nodes)]
    for _ in range(count):
        farthest = reach.max(axis=1)
        tied = reach >= farthest[:, None] * (1 - _TIE)
        slots.append(
            np.where(farthest < 0, slots[-1], np.where(tied, neighbours, len(sphere)).argmin(axis=1))
        )
        reach[nodes, slots[-1]] = -1
    return read_only(np.stack(slots[1:], axis=1))
