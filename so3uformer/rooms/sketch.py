"""Describe a model as a list of rounded boxes. Its front faces +y, and lengths are in metres."""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from ..classes import INDOOR_CLASSES
from .finishes import Family

type Triple = tuple[float, float, float]
# Radii of a box's edges. A radius is cut down to half the box's size, so `ROUND` makes a drum.
SHARP = 0.004
ROUND = (9.0, 9.0, SHARP)


class Sketch:
    """Collects parts, each of the class named by `label` when it was added."""

    def __init__(self, rng: Random, label: str) -> None:
        self.between, self.count = rng.uniform, rng.randint
        self.choice: Callable[[Sequence[Any]], Any] = rng.choice
        self.label = label
        self.lamp = 0.0
        self.rows: list[tuple[float, ...]] = []

    def chance(self, probability: float) -> bool:
        return self.between(0, 1) < probability

    def box(
        self,
        family: Family,
        size: Triple,
        at: Triple = (0, 0, 0),
        radius: float | Triple = SHARP,
        tilt: float = 0,
        turn: float = 0,
        salt: int = 0,
    ) -> None:
        """A box whose base is centred `at`, tilted about x and then turned about z, in radians.

        Parts of one family share their finish, unless their `salt` differs.
        """
        radii = radius if isinstance(radius, tuple) else (radius, radius, radius)
        centre = at[0], at[1], at[2] + size[2] / 2
        self.rows.append((*centre, *size, *radii, tilt, turn, INDOOR_CLASSES.index(self.label), family, salt))

    def drum(
        self, family: Family, width: float, height: float, at: Triple = (0, 0, 0), salt: int = 0
    ) -> None:
        self.box(family, (width, width, height), at, ROUND, salt=salt)

    def ball(self, family: Family, width: float, height: float, at: Triple, salt: int = 0) -> None:
        self.box(family, (width, width, height), at, max(width, height), salt=salt)

    def rod(self, family: Family, width: float, start: Triple, end: Triple) -> None:
        x, y, z = (b - a for a, b in zip(start, end, strict=True))
        length = math.hypot(x, y, z)
        at = start[0] + x / 2, start[1] + y / 2, start[2] + (z - length) / 2
        tilt, turn = math.atan2(math.hypot(x, y), z), math.atan2(x, -y)
        self.box(family, (width, width, length), at, ROUND, tilt, turn)

    def legs(self, family: Family, thickness: float, size: Triple, splay: float = 0) -> None:
        """Four legs under the corners of a box."""
        for x in (-size[0] / 2, size[0] / 2):
            for y in (-size[1] / 2, size[1] / 2):
                if splay:
                    self.rod(family, thickness, (x, y, 0), (x * (1 - splay), y * (1 - splay), size[2]))
                else:
                    self.box(family, (thickness, thickness, size[2]), (x, y, 0))

    def frame(
        self, family: Family, size: Triple, bar: float, at: Triple = (0, 0, 0), sill: bool = True
    ) -> None:
        """Bars round an upright rectangle."""
        (width, depth, height), (x, y, z) = size, at
        for side in (-1, 1):
            self.box(family, (bar, depth, height), (x + side * (width - bar) / 2, y, z))
        for level in (height - bar, 0)[: 1 + sill]:
            self.box(family, (width - 2 * bar, depth, bar), (x, y, z + level))

    def railing(self, width: float, at: Triple = (0, 0, 0)) -> None:
        (x, y, z), family, posts = at, self.choice([Family.METAL, Family.TRIM]), self.choice([4, 5, 14])
        for k in range(posts):
            self.drum(family, 0.035, 1.0, (x + (k / (posts - 1) - 0.5) * width, y, z))
        for level in (1.0, 0.12, 0.4, 0.7)[: 2 if posts > 5 else 4]:
            self.box(family, (width, 0.05 * level + 0.02, 0.03 * level + 0.02), (x, y, z + level), 0.02)

    def things(self, count: int, width: float, depth: float, at: Triple, tallest: float = 0.4) -> None:
        """A row of odds and ends on a surface: clutter, whatever they stand on."""
        label, self.label = self.label, "clutter"
        for k in range(count):
            size = min(self.between(0.12, 0.42), 0.8 * width / count, 0.8 * depth)
            x = at[0] + (k + 0.5 - count / 2) * width / count
            spot = x, at[1] + self.between(-0.4, 0.4) * (depth - size), at[2]
            height, salt, shape = self.between(0.3, 1) * tallest, self.count(1, 999), self.count(0, 4)
            if shape == 0:
                self.drum(Family.THING, 0.6 * size, height, spot, salt)
            elif shape == 1:
                self.ball(Family.THING, 0.6 * size, 0.5 * height, spot, salt)
                self.ball(Family.LEAF, size, 0.6 * height, (x, spot[1], at[2] + 0.4 * height))
            else:
                height *= (0.15, 0.5, 0.9)[shape - 2]
                self.box(
                    Family.THING, (size, 0.7 * size, height), spot, turn=self.between(-0.5, 0.5), salt=salt
                )
        self.label = label
