"""Try an item in a place, and keep it if it fits.

The item on trial is the one after the scene's last; raising `item_count` keeps it.
"""

import math

from .compiler import scalar
from .dice import between, pick
from .records import MAX_ITEMS, MODELS_PER_KIND, Record
from .vectors import (
    Vector,
    along,
    beyond,
    blend,
    dot,
    into_item,
    load,
    minus,
    out_of_item,
    real,
    store,
    times,
)


@scalar
def any_model(scene: Record, catalogue: Record, kind: int) -> Record:
    return catalogue.kinds[kind].models[pick(scene, MODELS_PER_KIND)]


@scalar
def trial(scene: Record, model: Record, style: int, scale: Vector) -> Record:
    item = scene.items[scene.item_count]
    item.first, item.count, item.casters, item.style = model.first, model.count, model.casters, style
    store(item.scale, scale)
    store(item.half, times(load(model.half), scale))
    item.centre[2] = model.lift * scale[2]
    return item


@scalar
def middle(space: Record) -> Vector:
    return blend(load(space.low), load(space.high), 0.5)


@scalar
def half_size(space: Record) -> Vector:
    return minus(load(space.high), middle(space))


@scalar
def headroom(space: Record) -> float:
    """The height of the ceiling at its lowest."""
    return space.high[2] - space.pitch * space.high[1]


@scalar
def ceiling_at(space: Record, y: float) -> float:
    drop = (
        space.high[1] - math.sqrt(max(space.high[1] * space.high[1] - y * y, 0.0))
        if space.vaulted
        else abs(y)
    )
    return space.high[2] - space.pitch * drop


@scalar
def extent(item: Record) -> Vector:
    """Half the item's size along the room's axes."""
    cos, sin = abs(item.cos), abs(item.sin)
    return cos * item.half[0] + sin * item.half[1], sin * item.half[0] + cos * item.half[1], item.half[2]


@scalar
def front(item: Record) -> Vector:
    return -item.sin, item.cos, 0.0


@scalar
def turn(item: Record, quarters: float) -> None:
    item.cos, item.sin = math.cos(1.5707964 * quarters), math.sin(1.5707964 * quarters)


@scalar
def move(item: Record, base: Vector, x: float, y: float) -> None:
    """To (x, y) from `base` along the item's own axes, at the same height."""
    item.centre[0], item.centre[1], _ = along(base, out_of_item(item, (x, y, 0.0)), 1.0)


@scalar
def to_wall(item: Record, space: Record, side: int, position: float, gap: float) -> None:
    """With its back to one of four walls, at a `position` from -1 to 1 along it."""
    turn(item, real(side))
    half = half_size(space)
    move(
        item, middle(space), position * (half[side & 1] - item.half[0]), item.half[1] + gap - half[~side & 1]
    )


@scalar
def anywhere(scene: Record, item: Record, space: Record, reach: float) -> None:
    """To a random spot in the space, within `reach` of the camera if it can be."""
    size = extent(item)
    for axis in range(2):
        low, high = space.low[axis] + size[axis], space.high[axis] - size[axis]
        near = min(max(scene.eye[axis], low), high)
        item.centre[axis] = between(scene, max(low, near - reach), min(high, near + reach))


@scalar
def meets_space(scene: Record, centre: Vector, half: Vector, own: int) -> bool:
    """Whether a box reaches into any space but `own`."""
    for k in range(scene.space_count):
        x, y, z = minus(middle(scene.spaces[k]), centre)
        reach = along(half, half_size(scene.spaces[k]), 1.0)
        if k != own and abs(x) < reach[0] and abs(y) < reach[1] and abs(z) < reach[2]:
            return True
    return False


@scalar
def has_wall_behind(scene: Record, item: Record, space: int, margin: float) -> bool:
    return not meets_space(scene, load(item.centre), along(extent(item), (1.0, 1.0, 0.0), margin), space)


@scalar
def _apart(a: Record, b: Record) -> bool:
    """Whether a side of `a` has all of `b` beyond it."""
    x, y, z = into_item(a, minus(load(b.centre), load(a.centre)))
    cos, sin = abs(a.cos * b.cos + a.sin * b.sin), abs(a.cos * b.sin - a.sin * b.cos)
    return (
        abs(z) > a.half[2] + b.half[2] - 0.02  # so furniture may stand on a rug
        or abs(x) > a.half[0] + cos * b.half[0] + sin * b.half[1]
        or abs(y) > a.half[1] + sin * b.half[0] + cos * b.half[1]
    )


@scalar
def keep(scene: Record, index: int) -> bool:
    """Keep the item on trial if it is inside space `index`, clear of the camera and of every other item."""
    item, space = scene.items[scene.item_count], scene.spaces[index]
    x, y, z = minus(load(item.centre), middle(space))
    slack = minus(half_size(space), extent(item))
    gap = beyond(into_item(item, minus(load(scene.eye), load(item.centre))), load(item.half))
    standing = item.centre[2] < item.half[2] + 0.1 and item.half[2] > (0.1 if scene.on_tripod else 0.9)
    too_close = dot(gap, gap) < 0.4 or (standing and gap[0] * gap[0] + gap[1] * gap[1] < 0.25)
    if min(min(slack[0] - abs(x), slack[1] - abs(y)), slack[2] - z) < -0.01 or too_close:
        return False
    for k in range(scene.item_count):
        if not (_apart(item, scene.items[k]) or _apart(scene.items[k], item)):
            return False
    return insist(scene, index)


@scalar
def insist(scene: Record, index: int) -> bool:
    """Keep the item on trial, whatever it touches, unless the scene is full."""
    if scene.item_count == MAX_ITEMS - 1:
        return False
    scene.items[scene.item_count].space = index
    scene.item_count += 1
    return True
