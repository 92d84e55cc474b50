"""What holds the building up, and what runs under its ceiling."""

from . import fixtures
from .catalogue import HALL, OFFICE, WORKSHOP, kind_of
from .compiler import scalar
from .dice import between, chance, pick
from .placing import (
    any_model,
    anywhere,
    ceiling_at,
    extent,
    half_size,
    has_wall_behind,
    headroom,
    insist,
    keep,
    middle,
    move,
    to_wall,
    trial,
    turn,
)
from .records import Record
from .vectors import real

_BEAM, _TRUSS, _RIB, _DUCT = map(kind_of, (fixtures.beam, fixtures.truss, fixtures.rib, fixtures.duct))
_SOFFIT, _COLUMN, _PARTITION = map(kind_of, (fixtures.soffit, fixtures.column, fixtures.partition))


@scalar
def add_overhead(scene: Record, catalogue: Record) -> None:
    """Trusses, beams, joists, ducts and soffits. Unlike furniture, they may run through each other."""
    room, large = scene.spaces[0], scene.purpose >= HALL
    size, step = min(0.3 * headroom(room) + 0.1, 1.8), between(scene, 1.5, 4.5)
    side = int(room.pitch > 0.0 or chance(scene, 0.8))
    if room.pitch > 0.0 and chance(scene, 0.75):
        _add_spans(scene, catalogue, _RIB if room.vaulted else _TRUSS, side, step, size)
    elif chance(scene, 0.65 if large else 0.35):
        _add_spans(scene, catalogue, _BEAM, side, step, size)
    if chance(scene, 0.4 if large else 0.08):
        _add_spans(
            scene, catalogue, _BEAM, 1 - side, between(scene, 0.7, 2.5), between(scene, 0.3, 0.7) * size
        )
    for _ in range(2):
        if chance(scene, 0.4 if scene.purpose == WORKSHOP else 0.12 if scene.purpose >= OFFICE else 0.01):
            _add_spans(scene, catalogue, _DUCT, pick(scene, 2), between(scene, 2.0, 7.0), size)

    if headroom(room) > 2.6 and chance(scene, 0.22):
        model, half, share = any_model(scene, catalogue, _SOFFIT), half_size(room), between(scene, 0.3, 1.3)
        for side in range(4):
            if chance(scene, share):
                scale = half[side & 1] / model.half[0], min(0.35 * half[1], 2.0), size + 0.002 * real(side)
                item = trial(scene, model, int(room.style), scale)
                item.centre[2] += headroom(room)
                to_wall(item, room, side, 0.0, 0.0)
                _keep_overhead(scene, item)


@scalar
def _add_spans(scene: Record, catalogue: Record, kind: int, side: int, step: float, size: float) -> None:
    """Like models from wall to wall, about `step` apart: along x if `side` is 0, and along y if it is 1."""
    room, model = scene.spaces[0], any_model(scene, catalogue, kind)
    half, shift = half_size(room), between(scene, 0.6, 1.4)
    count = min(max(int(2.0 * half[1 - side] / step), 1), 10)
    tall = room.high[2] - headroom(room) if kind in (_TRUSS, _RIB) else size
    for k in range(count):
        item = trial(scene, model, int(room.style), (half[side] / model.half[0], size, tall))
        turn(item, real(side))
        move(item, middle(room), 0.0, ((real(2 * k) + shift) / real(count) - 1.0) * half[1 - side])
        item.centre[2] += headroom(room) if side else ceiling_at(room, item.centre[1])
        _keep_overhead(scene, item)


@scalar
def _keep_overhead(scene: Record, item: Record) -> None:
    if item.centre[2] - item.half[2] > max(scene.eye[2] + 0.3, 2.05):
        insist(scene, 0)


@scalar
def add_uprights(scene: Record, catalogue: Record) -> None:
    """Two rows of columns, free or against the walls, and partitions."""
    room, large = scene.spaces[0], scene.purpose >= HALL
    half, style = half_size(room), int(room.style)
    model, wide = any_model(scene, catalogue, _COLUMN), between(scene, 0.7, 1.05) * (1.3 if large else 1.0)
    pairs = int(chance(scene, 0.3))
    if chance(scene, 0.65 if large else 0.27):
        pairs = min(int(half[0] / between(scene, 1.4, 2.8)) + 1, 6)
    inset = between(scene, 0.3, 0.6) * half[1] if half[1] > 2.4 and chance(scene, 0.6) else 0.0
    for k in range(2 * pairs + pick(scene, 3)):
        # They rise through the beams, so they are tried short and then stretched.
        if k < 2 * pairs:
            item = trial(scene, model, style, (wide, wide, 0.66))
            to_wall(item, room, 2 * (k & 1), real(k | 1) / real(pairs) - 1.0, inset)
        else:
            item = trial(scene, any_model(scene, catalogue, _PARTITION), style, (1.0, 1.0, 0.66))
            to_wall(item, room, pick(scene, 4), between(scene, -1.0, 1.0), 0.0)
            if half[1] > 2.2 and chance(scene, 0.4):
                turn(item, between(scene, 0.0, 4.0) if chance(scene, 0.4) else real(pick(scene, 2)))
                anywhere(scene, item, room, 30.0)

        if has_wall_behind(scene, item, 0, 0.05) and keep(scene, 0):
            height = ceiling_at(room, max(abs(item.centre[1]) - extent(item)[1], 0.0))
            item.scale[2], item.half[2], item.centre[2] = height / 3.0, 0.5 * height, 0.5 * height
