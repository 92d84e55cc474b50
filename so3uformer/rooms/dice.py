"""A scene's own stream of random numbers (SplitMix64), so that a room depends on its key alone."""

import math

import numpy as np

from .compiler import scalar
from .records import Record
from .vectors import real


@scalar
def pick(scene: Record, count: int) -> int:
    """An integer below `count`."""
    scene.state += np.uint64(0x9E3779B97F4A7C15)
    bits = scene.state
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(33)) * count >> 31  # type: ignore[return-value]


@scalar
def between(scene: Record, low: float, high: float) -> float:
    return low + (high - low) * real(pick(scene, 1 << 24)) / 16777216.0


@scalar
def spanning(scene: Record, low: float, high: float) -> float:
    """Uniform in the logarithm."""
    return math.exp(between(scene, math.log(low), math.log(high)))


@scalar
def chance(scene: Record, probability: float) -> bool:
    return between(scene, 0.0, 1.0) < probability


@scalar
def new_style(scene: Record) -> int:
    return pick(scene, 1 << 24)
