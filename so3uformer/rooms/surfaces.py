"""The class and the finish of what a ray has hit."""

import math

from ..classes import INDOOR_CLASSES
from .compiler import scalar
from .finishes import Family
from .records import CROSS, DISC, PANEL, Record
from .tracing import CEILING_FACE, FLOOR_FACE, Hit
from .vectors import Vector

type Surface = tuple[int, int, int]
"""The label, the family of finishes, and the style that picks one of them."""

CEILING, FLOOR, WALL = (INDOOR_CLASSES.index(name) for name in ("ceiling", "floor", "wall"))


@scalar
def surface_at(scene: Record, catalogue: Record, hit: Hit, p: Vector) -> Surface:
    _, _, index, item, part = hit
    if item >= 0:
        shape = catalogue.parts[part]
        return int(shape.label), int(shape.family), scene.items[item].style + shape.salt

    space = scene.spaces[index]
    label, family, style = WALL, Family.WALL.value, int(space.style)
    if part == FLOOR_FACE and space.low[2] == 0.0:
        label, family, outside = FLOOR, Family.FLOOR.value, _outside_inlay(scene, p)
        if abs(outside) < scene.inlay_line:
            family = Family.THING.value
        elif outside < 0.0:
            style += 1
    elif part == CEILING_FACE and space.is_room:
        label, family = CEILING, Family.CEILING.value
    elif p[2] < space.skirting or abs(p[2] - space.dado) < 0.025:
        family = Family.TRIM.value
    elif p[2] < space.dado or part == space.accent:
        family = Family.ACCENT.value
    elif space.is_room and style & 1 and p[2] > space.high[2] - space.skirting:
        family = Family.TRIM.value
    return label, family, style


@scalar
def _outside_inlay(scene: Record, p: Vector) -> float:
    """How far `p` is outside the part of the floor that has a second finish."""
    x, y = abs(p[0] - scene.inlay_centre[0]), abs(p[1] - scene.inlay_centre[1])
    if scene.inlay == PANEL:
        return max(x - scene.inlay_half[0], y - scene.inlay_half[1])
    if scene.inlay == CROSS:
        return min(x - scene.inlay_half[0], y - scene.inlay_half[1])
    return math.sqrt(x * x + y * y) - scene.inlay_half[0] if scene.inlay == DISC else 1.0
