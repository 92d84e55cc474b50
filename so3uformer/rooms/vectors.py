"""Arithmetic on triples of float32, which compiled code keeps in registers."""

import math

import numpy as np

from .compiler import scalar
from .records import SECTORS, Record

type Vector = tuple[float, float, float]


@scalar
def real(x: float) -> float:
    """`x` as float32. An integer times a float32 would be a float64."""
    return np.float32(x)  # type: ignore[return-value]


@scalar
def load(field: Record) -> Vector:
    return field[0], field[1], field[2]


@scalar
def store(field: Record, a: Vector) -> None:
    field[0], field[1], field[2] = a


@scalar
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@scalar
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@scalar
def along(a: Vector, b: Vector, t: float) -> Vector:
    """a + t·b"""
    return a[0] + t * b[0], a[1] + t * b[1], a[2] + t * b[2]


@scalar
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@scalar
def times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@scalar
def scaled(a: Vector, t: float) -> Vector:
    return a[0] * t, a[1] * t, a[2] * t


@scalar
def unit(a: Vector) -> Vector:
    return scaled(a, 1.0 / math.sqrt(dot(a, a) + 1e-20))


@scalar
def blend(a: Vector, b: Vector, t: float) -> Vector:
    return along(a, minus(b, a), t)


@scalar
def reciprocal(a: Vector) -> Vector:
    """1 / a, kept finite."""
    return (
        1.0 / (a[0] if abs(a[0]) > 1e-9 else 1e-9),
        1.0 / (a[1] if abs(a[1]) > 1e-9 else 1e-9),
        1.0 / (a[2] if abs(a[2]) > 1e-9 else 1e-9),
    )


@scalar
def beyond(p: Vector, half: Vector) -> Vector:
    """From the nearest point of the box ± `half` to `p`."""
    return (
        p[0] - min(max(p[0], -half[0]), half[0]),
        p[1] - min(max(p[1], -half[1]), half[1]),
        p[2] - min(max(p[2], -half[2]), half[2]),
    )


@scalar
def saturate(x: float) -> float:
    return min(max(x, 0.0), 1.0)


@scalar
def into_item(item: Record, a: Vector) -> Vector:
    """A direction of the room, in the item's axes."""
    return item.cos * a[0] + item.sin * a[1], item.cos * a[1] - item.sin * a[0], a[2]


@scalar
def out_of_item(item: Record, a: Vector) -> Vector:
    return item.cos * a[0] - item.sin * a[1], item.cos * a[1] + item.sin * a[0], a[2]


@scalar
def bearing(a: Vector) -> float:
    """A cheap stand-in for the azimuth, rising from 0 to `SECTORS` in one turn."""
    x = a[0] / (abs(a[0]) + abs(a[1]) + 1e-20)
    return (1.0 - x if a[1] >= 0.0 else 3.0 + x) * real(SECTORS / 4)


@scalar
def sector(a: Vector) -> int:
    return int(bearing(a)) & (SECTORS - 1)
