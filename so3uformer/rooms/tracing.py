"""What a ray hits first."""

import math

from .compiler import scalar
from .records import SEEN, Record
from .vectors import (
    Vector,
    along,
    beyond,
    dot,
    into_item,
    load,
    minus,
    out_of_item,
    reciprocal,
    scaled,
    sector,
    times,
    unit,
)

type Hit = tuple[float, Vector, int, int, int]
"""Distance, normal, space, item and part. On the room's shell the item is -1 and the part is the face."""

FLOOR_FACE, CEILING_FACE = 4, 5


@scalar
def trace(scene: Record, catalogue: Record, origin: Vector, direction: Vector, space: int) -> Hit:
    """The first surface on a ray that starts in `space` and, in plan, runs straight from the camera."""
    distance, normal, space, part = _leave_spaces(scene, origin, direction, space)
    nearest = -1
    candidates = scene.sectors[SEEN, sector(direction)]
    for k in range(candidates[0]):
        index = int(candidates[k + 1])
        item = scene.items[index]
        start, heading = into_item(item, minus(origin, load(item.centre))), into_item(item, direction)
        inverse = reciprocal(heading)
        if _enter_box(start, inverse, load(item.half)) >= distance:
            continue
        shrink = reciprocal(load(item.scale))
        start, heading, inverse = (
            times(start, shrink),
            times(heading, shrink),
            times(inverse, load(item.scale)),
        )
        for j in range(item.first, item.first + item.count):
            shape = catalogue.parts[j]
            offset = minus(start, load(shape.centre))
            t = _enter_box(offset, inverse, load(shape.bounds))
            if t < distance:
                t, gradient = _enter_part(shape, offset, heading, t)
                if t < distance:
                    distance, space, nearest, part = t, int(item.space), index, j
                    normal = out_of_item(item, times(gradient, shrink))
    return distance, unit(normal), space, nearest, part


@scalar
def _enter_box(start: Vector, inverse: Vector, half: Vector) -> float:
    """How far a ray goes before it is in the box ± `half`; 1e9 if it never is."""
    x, y, z = times(start, inverse)
    dx, dy, dz = half[0] * abs(inverse[0]), half[1] * abs(inverse[1]), half[2] * abs(inverse[2])
    enter = max(max(-x - dx, -y - dy), max(-z - dz, 0.0))
    return enter if enter <= min(min(dx - x, dy - y), dz - z) else 1e9


@scalar
def _enter_part(part: Record, start: Vector, heading: Vector, t: float) -> tuple[float, Vector]:
    """Distance and normal on a rounded box, the one shape that also makes slabs, drums, rods and balls.

    Its surface is |beyond(p, core) · sharpness| = 1. That length is convex along a ray, so Newton's method
    from outside never overshoots, and the ray has missed as soon as the length stops falling.
    """
    x, y, z = load(part.axis_x), load(part.axis_y), load(part.axis_z)
    start = dot(x, start), dot(y, start), dot(z, start)
    heading = dot(x, heading), dot(y, heading), dot(z, heading)
    sharpness = load(part.sharpness)
    for _ in range(12):
        excess = times(beyond(along(start, heading, t), load(part.core)), sharpness)
        gradient = times(excess, sharpness)
        length, slope = math.sqrt(dot(excess, excess)), dot(gradient, heading)
        if length < 1.005:
            return t, along(along(scaled(x, gradient[0]), y, gradient[1]), z, gradient[2])
        if slope >= 0.0:
            break
        t -= (length - 1.0) * length / slope
    return 1e9, heading


@scalar
def _leave_spaces(
    scene: Record, origin: Vector, direction: Vector, index: int
) -> tuple[float, Vector, int, int]:
    """Follow a ray from one box of air into the next, to the wall, floor or ceiling that stops it."""
    inverse = reciprocal(direction)
    t, normal, face = 0.0, direction, 0
    while True:
        space = scene.spaces[index]
        east, north, rising = inverse[0] > 0.0, inverse[1] > 0.0, inverse[2] > 0.0
        t = (space.high[0] if east else space.low[0]) - origin[0]
        t, normal, face = t * inverse[0], (-1.0 if east else 1.0, 0.0, 0.0), int(east)
        other = ((space.high[1] if north else space.low[1]) - origin[1]) * inverse[1]
        if other < t:
            t, normal, face = other, (0.0, -1.0 if north else 1.0, 0.0), 2 + int(north)
        other = ((space.high[2] if rising else space.low[2]) - origin[2]) * inverse[2]
        if other < t:
            t, normal, face = other, (0.0, 0.0, -1.0 if rising else 1.0), FLOOR_FACE + int(rising)
        if space.pitch > 0.0:
            other, slope = _meet_roof(space, origin, direction)
            if other < t:
                t, normal, face = other, slope, CEILING_FACE
        if face >= FLOOR_FACE:
            break
        # Spaces that join overlap a little, and each leads only to later ones.
        (x, y, z), previous = along(origin, direction, t), index
        for k in range(index + 1, scene.space_count):
            low, high = scene.spaces[k].low, scene.spaces[k].high
            if (
                (low[0] < x)
                & (x < high[0])
                & (low[1] < y)
                & (y < high[1])
                & (low[2] - 1e-4 < z)
                & (z < high[2])
            ):
                index = k
        if index == previous:
            break
    return t, normal, index, face


@scalar
def _meet_roof(space: Record, origin: Vector, direction: Vector) -> tuple[float, Vector]:
    """Distance and normal on a pitched roof or a barrel vault over the main room."""
    t, normal = 1e9, direction
    if space.vaulted:
        # Stretched upright, the vault is half a circle.
        radius, stretch = space.high[1], 1.0 / space.pitch
        y, z, v, w = (
            origin[1],
            (origin[2] - space.high[2]) * stretch + radius,
            direction[1],
            direction[2] * stretch,
        )
        a, b = v * v + w * w + 1e-12, y * v + z * w
        discriminant = b * b - a * (y * y + z * z - radius * radius)
        far = (math.sqrt(max(discriminant, 0.0)) - b) / a
        if discriminant > 0.0 and far > 0.0 and z + far * w > 0.0:
            t, normal = far, (0.0, -y - far * v, -(z + far * w) * stretch)
    else:
        for slope in (space.pitch, -space.pitch):
            climb, clearance = (
                direction[2] + slope * direction[1],
                space.high[2] - origin[2] - slope * origin[1],
            )
            if climb > 0.0 and clearance < t * climb:
                t, normal = clearance / climb, (0.0, -slope, -1.0)
    return t, normal
