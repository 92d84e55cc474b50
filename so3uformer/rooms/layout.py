"""From a 64-bit key to a finished scene."""

import math

from .compiler import scalar
from .dice import between, spanning
from .furnishing import furnish
from .lamps import light_other_rooms, light_rooms, rank_lights
from .lighting import OCCLUSION_REACH, SUN_DISTANCE, WIDEST_PENUMBRA
from .plan import add_doors, add_windows, draw_shell
from .records import LIT, NEARBY, SECTORS, SEEN, SHADOW_LIGHTS, SUNLIT, Record
from .structure import add_overhead, add_uprights
from .vectors import Vector, along, bearing, into_item, load, minus, out_of_item, real, scaled, store


@scalar
def lay_out(i: int, scenes: Record, catalogues: Record) -> None:
    """Fill `scenes[i]`, which is all zero but for its `state`."""
    scene, catalogue = scenes[i], catalogues[0]
    draw_shell(scene, catalogue)
    add_windows(scene, catalogue)
    light_rooms(scene, catalogue)
    add_doors(scene, catalogue)
    light_other_rooms(scene)
    add_overhead(scene, catalogue)
    add_uprights(scene, catalogue)
    furnish(scene, catalogue)
    rank_lights(scene)
    _draw_camera(scene)

    _sort_into_sectors(scene, SEEN, load(scene.eye), 0.01)
    _sort_into_sectors(scene, NEARBY, load(scene.eye), real(OCCLUSION_REACH))
    _sort_into_sectors(scene, SUNLIT, scaled(load(scene.sun), real(SUN_DISTANCE)), 2.0 * real(SUN_DISTANCE))
    for k in range(SHADOW_LIGHTS):
        _sort_into_sectors(scene, LIT + k, load(scene.lights[k].position), real(WIDEST_PENUMBRA))


@scalar
def _draw_camera(scene: Record) -> None:
    """`gain` is what the mean radiance should become; metering divides it by what that is."""
    level, warmth, tint = (
        spanning(scene, 0.16, 0.52),
        between(scene, -0.09, 0.18),
        between(scene, -0.04, 0.04),
    )
    store(scene.gain, scaled((math.exp(warmth), math.exp(tint), math.exp(-1.3 * warmth)), level))
    scene.shoulder, scene.gamma = between(scene, 0.0, 0.8), 1.0 / between(scene, 1.9, 2.4)
    scene.contrast, scene.saturation = between(scene, -0.1, 0.6), between(scene, 0.8, 1.25)
    scene.haze, scene.noise = spanning(scene, 0.0005, 0.012), spanning(scene, 0.004, 0.05)
    # Were the pattern of rays fixed to the room, the look of an edge would give away up.
    for axis in range(3):
        scene.filter_axis[axis] = between(scene, -1.0, 1.0)
    scene.softness, scene.balance = between(scene, 1.0, 1.65), between(scene, 0.05, 0.85)


@scalar
def _sort_into_sectors(scene: Record, row: int, viewpoint: Vector, margin: float) -> None:
    """List each item, grown by `margin`, in the wedges round `viewpoint` that it touches."""
    for index in range(scene.item_count):
        item = scene.items[index]
        if (row != SEEN and item.casters == 0) or (row > NEARBY and item.half[1] < 0.06):
            continue
        offset = minus(load(item.centre), viewpoint)
        x, y, _ = into_item(item, offset)
        width, depth, first, last = item.half[0] + margin, item.half[1] + margin, 0, SECTORS - 1
        if abs(x) > width or abs(y) > depth:
            centre, least, most = bearing(offset), 0.0, 0.0
            for corner in range(4):
                step = width if corner & 1 else -width, depth if corner & 2 else -depth, 0.0
                angle = bearing(along(offset, out_of_item(item, step), 1.0)) - centre
                angle -= real(SECTORS * math.floor(angle / real(SECTORS) + 0.5))
                least, most = min(least, angle), max(most, angle)
            first, last = math.floor(centre + least), math.floor(centre + most)
        for k in range(first, last + 1):
            wedge = scene.sectors[row, k & (SECTORS - 1)]
            wedge[0] += 1
            wedge[wedge[0]] = index
