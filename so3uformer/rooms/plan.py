"""The building: the main room, its wings, its windows, and the rooms beyond its doors."""

from . import fixtures
from .catalogue import CORRIDOR, HALL, OFFICE, WORKSHOP, kind_of
from .compiler import scalar
from .dice import between, chance, new_style, pick, spanning
from .finishes import Family
from .placing import (
    any_model,
    front,
    half_size,
    has_wall_behind,
    headroom,
    keep,
    meets_space,
    move,
    to_wall,
    trial,
    turn,
)
from .records import MAX_SPACES, Record
from .textures import finish_of
from .vectors import Vector, along, load, real, store

_WINDOW, _CURTAINS, _DOOR = map(kind_of, (fixtures.window, fixtures.curtains, fixtures.door))
_FRAME, _OPEN_DOOR, _OPENING = map(kind_of, (fixtures.door_frame, fixtures.open_door, fixtures.opening))

_PURPOSES = (0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 5, 5, 6, 6)
# By purpose: the least and greatest length, width and height.
_SIZES = (
    (4.0, 9.0, 3.4, 6.0, 2.4, 3.5),
    (3.4, 6.5, 3.0, 4.8, 2.4, 3.2),
    (3.5, 10.0, 3.0, 7.0, 2.5, 3.6),
    (5.5, 12.0, 4.5, 8.0, 2.7, 4.0),
    (7.0, 24.0, 1.7, 3.4, 2.4, 3.8),
    (8.0, 28.0, 6.0, 16.0, 3.0, 8.0),
    (6.0, 24.0, 4.5, 13.0, 2.8, 7.0),
)


@scalar
def _add_space(scene: Record, centre: Vector, half: Vector, style: int, zone: int, is_room: bool) -> Record:
    space = scene.spaces[scene.space_count]
    scene.space_count += 1
    store(space.low, along(centre, half, -1.0))
    store(space.high, along(centre, half, 1.0))
    if space.low[2] < 0.02:
        space.low[2] = 0.0
    space.style, space.zone, space.is_room, space.accent = style, zone, is_room, -1
    space.dado, space.skirting = scene.spaces[0].dado, scene.spaces[0].skirting
    return space


@scalar
def draw_shell(scene: Record, catalogue: Record) -> None:
    """The main room, centred on the origin, with the camera in it, and wings that make an L, a U or a Z."""
    scene.purpose = _PURPOSES[pick(scene, len(_PURPOSES))]
    sizes = _SIZES[scene.purpose]
    x, y = 0.5 * spanning(scene, sizes[0], sizes[1]), 0.5 * spanning(scene, sizes[2], sizes[3])
    z = 0.5 * spanning(scene, sizes[4], sizes[5])
    room = _add_space(scene, (0.0, 0.0, z), (x, y, z), new_style(scene), 0, True)
    # Most homes have a plain, light ceiling, and few workshops do.
    for _ in range(2 if scene.purpose < OFFICE or scene.purpose == WORKSHOP else 0):
        ceiling = finish_of(catalogue, Family.CEILING.value, int(room.style))
        if (ceiling.cell_u == 0.0 and ceiling.colour[1] > 0.5) == (scene.purpose == WORKSHOP):
            room.style = new_style(scene)
    room.dado = between(scene, 0.8, 1.5) if chance(scene, 0.18) else -1.0
    room.skirting = between(scene, 0.06, 0.16) if chance(scene, 0.8) else -1.0
    room.accent = pick(scene, 12)
    if chance(scene, 0.4 if scene.purpose >= HALL else 0.2 if scene.purpose == CORRIDOR else 0.06):
        room.vaulted = chance(scene, 0.35)
        room.pitch = between(scene, 0.15, 0.6) + 0.3 * real(room.vaulted)
        room.high[2] += room.pitch * y

    height = between(scene, 1.1, 1.75) if chance(scene, 0.8) else between(scene, 0.7, min(1.4 * z, 2.6))
    store(scene.eye, (between(scene, -0.8, 0.8) * (x - 0.5), between(scene, -0.85, 0.85) * (y - 0.5), height))

    scene.on_tripod = chance(scene, 0.8)

    scene.inlay = 1 + pick(scene, 3) if chance(scene, 0.4 if scene.purpose >= CORRIDOR else 0.1) else 0
    scene.inlay_line = between(scene, -0.08, 0.1)
    store(scene.inlay_centre, (between(scene, -0.5, 0.5) * x, between(scene, -0.5, 0.5) * y, 0.0))
    store(scene.inlay_half, (spanning(scene, 0.6, 4.0), spanning(scene, 0.5, 2.5), 0.0))

    for _ in range(2):
        if chance(scene, 0.3):
            width, depth = max(between(scene, 0.25, 0.6) * x, 0.6), between(scene, 0.4, 2.5)
            tall = min(z, between(scene, 1.2, 2.5))
            end = x - width if chance(scene, 0.5) else width - x
            side = y + depth - 0.01 if chance(scene, 0.5) else 0.01 - y - depth
            if not meets_space(scene, (end, side, tall), (width, depth, tall), 0):
                _add_space(scene, (end, side, tall), (width, depth, tall), int(room.style), 0, True)


@scalar
def _cut_recess(scene: Record, item: Record, half: Vector, depth: float) -> None:
    """Open the wall behind an item that stands against it."""
    centre = along(load(item.centre), front(item), 0.01 - item.half[1] - 0.5 * depth)
    x, y = (half[0], 0.5 * depth) if abs(item.cos) > 0.5 else (0.5 * depth, half[0])
    _add_space(scene, centre, (x, y, half[2]), int(scene.spaces[0].style), 0, False)


@scalar
def add_windows(scene: Record, catalogue: Record) -> None:
    """A row of like windows on each of up to three walls. The sun may shine through the first row."""
    room = scene.spaces[0]
    style, draped = new_style(scene), chance(scene, 0.6 if scene.purpose < OFFICE else 0.15)
    scene.sun_first = scene.sun_last = scene.space_count
    for row in range((0, 1, 1, 1, 1, 2, 2, 2, 2, 3)[pick(scene, 10)]):
        model, side = any_model(scene, catalogue, _WINDOW), pick(scene, 4)
        tall = min((headroom(room) - 0.15) / (model.lift + model.half[2]), between(scene, 1.0, 2.2))
        rise = 0.0
        if headroom(room) > 4.2 and chance(scene, 0.4):
            tall = between(scene, 0.7, 1.3)
            rise = headroom(room) - between(scene, 0.2, 0.6) - tall * (model.lift + model.half[2])
        wide, depth = between(scene, 0.85, 1.15) * max(0.8 * tall, 1.0), between(scene, 0.12, 0.35)
        length = half_size(room)[side & 1]
        count = min(max(int(length / (model.half[0] * wide + between(scene, 0.2, 1.2))), 1), 5)
        shift = between(scene, -0.6, 0.6) if count == 1 else 0.0
        for k in range(count):
            item = trial(scene, model, style, (wide, 1.0, tall))
            item.centre[2] += rise
            position = shift + (real(2 * k + 1) / real(count) - 1.0) * length / (length - item.half[0])
            to_wall(item, room, side, position, 0.0)
            if scene.space_count > MAX_SPACES - 8 or not (
                has_wall_behind(scene, item, 0, 0.2) and keep(scene, 0)
            ):
                continue
            _cut_recess(scene, item, load(item.half), depth)
            spot = along(load(item.centre), front(item), -item.half[1])
            move(item, load(item.centre), 0.0, 0.01 - depth)
            if draped and rise == 0.0:
                size = 2.0 * item.half[0], 1.0, (item.centre[2] + item.half[2] + 0.12) / 2.5
                drapes = trial(scene, any_model(scene, catalogue, _CURTAINS), style, size)
                turn(drapes, real(side))
                move(drapes, spot, 0.0, drapes.half[1] + 0.02)
                keep(scene, 0)
        if row == 0:
            scene.sun_last = scene.space_count


@scalar
def add_doors(scene: Record, catalogue: Record) -> None:
    """Closed doors, and up to three ways through to other rooms."""
    room, style = scene.spaces[0], new_style(scene)
    wanted, zone = 1 + pick(scene, 8 if scene.purpose in (CORRIDOR, HALL) else 3), 0
    for _ in range(3 * wanted):
        kind = (
            (_DOOR, _DOOR, _DOOR, _FRAME, _FRAME, _OPENING, _OPENING)[pick(scene, 7)] if zone < 3 else _DOOR
        )
        size = between(scene, 0.97, 1.0 + 0.1 * (headroom(room) - 2.3))
        look = int(room.style) if kind == _OPENING else style
        item, side = trial(scene, any_model(scene, catalogue, kind), look, (size, 1.0, size)), pick(scene, 4)
        to_wall(item, room, side, between(scene, -0.95, 0.95), 0.0)
        width, depth = item.half[0] + between(scene, 0.2, 2.0), between(scene, 0.7, 2.5)
        tall = max(between(scene, 1.2, 1.6), item.half[2] + 0.1)
        x, y, _ = along(load(item.centre), front(item), -item.half[1] - 0.14 - depth)
        half = (depth, width, tall) if side & 1 else (width, depth, tall)
        if wanted == 0 or (kind != _DOOR and meets_space(scene, (x, y, tall), half, 0)):
            continue
        if not (has_wall_behind(scene, item, 0, 0.1) and keep(scene, 0)):
            continue
        wanted -= 1
        if kind == _DOOR:
            move(item, load(item.centre), 0.0, -0.035)
            continue
        zone += 1
        _cut_recess(scene, item, (item.half[0] - 0.05, 0.0, item.half[2]), 0.16)
        beyond = _add_space(scene, (x, y, tall), half, new_style(scene), zone, True)
        beyond.style = room.style if chance(scene, 0.5) else beyond.style
        if kind == _FRAME:
            leaf = trial(scene, any_model(scene, catalogue, _OPEN_DOOR), style, (size, 1.0, size))
            hinge = along(
                along(load(item.centre), (item.cos, item.sin, 0.0), 0.08 - item.half[0]), front(item), 0.1
            )
            turn(leaf, real(side) + between(scene, 0.6, 1.7))
            move(leaf, hinge, leaf.half[0], 0.0)
            keep(scene, 0)

    for k in range(1, scene.space_count):
        if scene.spaces[k].is_room and chance(scene, 0.6):
            item = trial(scene, any_model(scene, catalogue, _DOOR), style, (1.0, 1.0, 1.0))
            to_wall(item, scene.spaces[k], pick(scene, 4), between(scene, -0.9, 0.9), 0.0)
            if has_wall_behind(scene, item, k, 0.1) and keep(scene, k):
                move(item, load(item.centre), 0.0, -0.035)
