"""Fill the rooms of a plan from the catalogue."""

from . import furniture
from .catalogue import kind_of
from .compiler import scalar
from .dice import between, chance, new_style, pick, spanning
from .lamps import add_lamp
from .placing import (
    any_model,
    anywhere,
    ceiling_at,
    half_size,
    has_wall_behind,
    insist,
    keep,
    move,
    to_wall,
    trial,
    turn,
)
from .records import AT_WALL, ON_CEILING, ON_WALL, Record
from .vectors import along, dot, into_item, load, minus, real

_CHAIR, _TRIPOD = kind_of(furniture.chair), kind_of(furniture.tripod)


@scalar
def furnish(scene: Record, catalogue: Record) -> None:
    half = half_size(scene.spaces[0])
    density = spanning(scene, 0.8, 2.2) if chance(scene, 0.88) else between(scene, 0.0, 0.35)
    density *= min(0.7 + 0.035 * half[0] * half[1], 1.6)
    chair, chair_style = any_model(scene, catalogue, _CHAIR), new_style(scene)
    for k in range(catalogue.kind_count):
        kind = catalogue.kinds[k]
        model, style = any_model(scene, catalogue, k), new_style(scene)
        for _ in range(int(kind.expected[scene.purpose] * density + between(scene, 0.0, 1.0))):
            if kind.mount != ON_CEILING and chance(scene, 0.6):
                model, style = any_model(scene, catalogue, k), new_style(scene)
            space = _place(scene, model, style, int(kind.mount))
            if space < 0:
                continue
            item = scene.items[scene.item_count - 1]
            if model.lamp != 0.0:
                add_lamp(scene, along(load(item.centre), (0.0, 0.0, 1.0), model.lamp - model.lift), space)
            _draw_up_chairs(scene, item, space, int(kind.seats), chair, chair_style)

    if scene.on_tripod and scene.eye[2] > 1.0 and chance(scene, 0.12):
        item = trial(scene, any_model(scene, catalogue, _TRIPOD), chair_style, (1.0, 1.0, 1.0))
        turn(item, between(scene, 0.0, 4.0))
        move(item, load(scene.eye), 0.0, 0.0)
        insist(scene, 0)


@scalar
def _place(scene: Record, model: Record, style: int, mount: int) -> int:
    """The space in which the model has found a place, or -1."""
    size = between(scene, 0.92, 1.1)
    for _ in range(30 if model.half[0] * model.half[1] > 0.6 else 10):
        reach = spanning(scene, 1.8, 12.0)
        index = pick(scene, int(scene.space_count)) if chance(scene, 0.4) else 0
        if not scene.spaces[index].is_room:
            index = 0
        space = scene.spaces[index]
        item = trial(scene, model, style, (size * between(scene, 0.92, 1.1), size, size))
        if mount == AT_WALL or mount == ON_WALL:  # noqa: SIM109 (quicker to compile)
            gap = between(scene, 0.01, 0.08) if mount == AT_WALL else 0.0
            to_wall(item, space, pick(scene, 4), 0.0, gap)
            spot = load(item.centre)
            # In a long room, most things go near the camera.
            length = abs(dot(half_size(space), (item.cos, item.sin, 0.0))) - item.half[0]
            near = min(max(into_item(item, minus(load(scene.eye), spot))[0], -length), length)
            move(item, spot, between(scene, max(near - reach, -length), min(near + reach, length)), 0.0)
            if not has_wall_behind(scene, item, index, 0.1):
                continue
        else:
            askew = mount != ON_CEILING and chance(scene, 0.4)
            turn(item, between(scene, 0.0, 4.0) if askew else real(pick(scene, 4)))
            anywhere(scene, item, space, reach)
            if mount == ON_CEILING:
                item.centre[2] += ceiling_at(space, abs(item.centre[1]) + 0.3)
        if keep(scene, index):
            return index
    return -1


@scalar
def _draw_up_chairs(scene: Record, table: Record, space: int, sides: int, chair: Record, style: int) -> None:
    for side in range(sides):
        # The front, the back, then the ends.
        quarters = (2.0, 0.0, 1.0, 3.0)[side]
        length, depth = table.half[side >> 1], table.half[1 - (side >> 1)]
        places = max(int(length / 0.36), 1) if sides > 1 else 1
        for place in range(places):
            if chance(scene, 0.8 if side < 2 else 0.4):
                item = trial(scene, chair, style, (1.0, 1.0, 1.0))
                _face(item, table, quarters)
                x = (real(2 * place + 1) / real(places) - 1.0) * length
                move(item, load(table.centre), x, -depth - item.half[1] - between(scene, 0.05, 0.2))
                _face(item, table, quarters + between(scene, -0.2, 0.2))
                keep(scene, space)


@scalar
def _face(item: Record, other: Record, quarters: float) -> None:
    """Turn the item by `quarters` from the way that `other` faces."""
    turn(item, quarters)
    item.cos, item.sin = (
        item.cos * other.cos - item.sin * other.sin,
        item.sin * other.cos + item.cos * other.sin,
    )
