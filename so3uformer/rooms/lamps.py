"""Light a plan: daylight from its windows, the sun, the lights in its ceiling, and its lamps."""

import math

from .catalogue import OFFICE
from .compiler import scalar
from .dice import between, chance, pick, spanning
from .finishes import Family
from .placing import half_size, headroom, middle
from .records import MAX_LIGHTS, SHADOW_LIGHTS, Record
from .textures import finish_of
from .vectors import Vector, along, blend, dot, load, minus, real, saturate, scaled, store, unit

_DOWN = (0.0, 0.0, -1.0)


@scalar
def _add_light(
    scene: Record, position: Vector, facing: Vector, colour: Vector, radius: float, focus: float, space: int
) -> None:
    """A light that, spread evenly, would give the space an irradiance of `colour`."""
    if scene.light_count == MAX_LIGHTS or colour[1] <= 0.0:
        return
    light = scene.lights[scene.light_count]
    scene.light_count += 1
    x, y, z = half_size(scene.spaces[space])
    area = 8.0 * (x * y + y * z + z * x)
    store(light.position, position)
    store(light.facing, facing)
    flux = 3.14 * (4.0 - 3.0 * focus)
    store(light.colour, scaled(colour, area / flux))
    light.radius, light.focus, light.zone = radius, focus, scene.spaces[space].zone
    light.bounce, light.reach = between(scene, 0.7, 2.2) * flux / area, 0.3 * math.sqrt(area)


@scalar
def _white(warmth: float) -> Vector:
    return math.exp(0.4 * warmth), 1.0, math.exp(-0.7 * warmth)


@scalar
def _tint(finish: Record, share: float, strength: float) -> Vector:
    """The colour of light that has bounced about a room with much of this finish."""
    colour = blend(load(finish.colour), load(finish.second), saturate(finish.cover))
    return scaled(
        blend((0.8, 0.8, 0.8), scaled(colour, 1.0 / (0.15 + max(colour[0], colour[1]))), share), strength
    )


@scalar
def add_lamp(scene: Record, position: Vector, space: int) -> None:
    half = half_size(scene.spaces[space])
    power = spanning(scene, 0.05, 0.4) / (1.0 + 0.1 * half[0] * half[1])
    _add_light(scene, position, _DOWN, scaled(load(scene.lamp_colour), power), 0.3, 0.3, space)


@scalar
def light_rooms(scene: Record, catalogue: Record) -> None:
    """Called when the plan's only recesses are its windows."""
    room = scene.spaces[0]
    floor, wall = (
        finish_of(catalogue, Family.FLOOR.value, int(room.style)),
        finish_of(catalogue, Family.WALL.value, int(room.style)),
    )
    store(scene.floor_tint, _tint(floor, between(scene, 0.1, 0.7), spanning(scene, 0.7, 1.8)))
    store(scene.wall_tint, _tint(wall, between(scene, 0.1, 0.5), 0.9))
    scene.patchiness = between(scene, 0.1, 1.0)
    store(scene.lamp_colour, _white(between(scene, -0.15, 1.0)))

    day, sky = chance(scene, 0.88), _white(between(scene, -0.35, 0.1))
    store(scene.daylight, scaled(sky, spanning(scene, 1.8, 14.0) if day else 0.1))
    windows = 0
    for k in range(scene.space_count):
        windows += 1 - scene.spaces[k].is_room
    for k in range(scene.space_count):
        if day and not scene.spaces[k].is_room:
            centre, half = middle(scene.spaces[k]), half_size(scene.spaces[k])
            inward = unit((-centre[0], 0.0, 0.0) if half[0] < half[1] else (0.0, -centre[1], 0.0))
            position, facing = along(centre, inward, -0.3), unit(along(inward, _DOWN, 0.35))
            radius = math.sqrt(max(half[0], half[1]) * half[2])
            _add_light(scene, position, facing, scaled(sky, 1.0 / real(windows)), radius, 0.93, 0)
            if k == scene.sun_first and chance(scene, 0.35):
                slant = between(scene, -0.7, 0.7), between(scene, -0.7, 0.7), between(scene, 0.4, 1.4)
                store(scene.sun, unit(minus(slant, inward)))
                store(scene.sunlight, scaled(_white(between(scene, 0.0, 0.5)), spanning(scene, 3.0, 12.0)))

    power = spanning(scene, 0.15, 1.2) if day and windows > 0 else 1.0
    scene.fitting_step_x = scene.fitting_step_y = 1.0
    if chance(scene, 0.3 if scene.purpose < OFFICE else 0.7):
        _add_fittings(scene, scaled(load(scene.lamp_colour), power))
    elif not (day and windows > 0) or chance(scene, 0.3):
        position = 0.0, 0.0, headroom(room) - 0.7
        _add_light(scene, position, _DOWN, scaled(load(scene.lamp_colour), power), 0.8, 0.7, 0)

    # Pools of light, from sources too small to see.
    half = half_size(room)
    for _ in range(pick(scene, 5)):
        position = (
            between(scene, -0.92, 0.92) * half[0],
            between(scene, -0.92, 0.92) * half[1],
            between(scene, 0.6, 0.9) * headroom(room),
        )
        colour = scaled(_white(between(scene, -0.4, 1.2)), spanning(scene, 0.02, 0.2))
        _add_light(scene, position, _DOWN, colour, 0.6, between(scene, 0.3, 1.0), 0)


@scalar
def _add_fittings(scene: Record, colour: Vector) -> None:
    """A grid of spots, panels or strips. Six lights at most stand for them all."""
    room = scene.spaces[0]
    half, step = half_size(room), between(scene, 0.45, 1.1) * headroom(room)
    columns, rows = max(int(half[0] / step + 0.5), 1), max(int(half[1] / step + 0.5), 1)
    scene.fitting_step_x, scene.fitting_step_y = half[0] / real(columns), half[1] / real(rows)
    design, spot = pick(scene, 6), between(scene, 0.025, 0.08) * headroom(room)
    scene.fitting_x = min((spot, spot, 0.6, 1.2, 1.3, 0.15)[design], 0.7 * scene.fitting_step_x)
    scene.fitting_y = min((spot, spot, 0.6, 0.35, 0.12, 1.5)[design], 0.5 * scene.fitting_step_y)
    scene.fitting_round = real(design < 2)
    columns = min(2 * columns, 3)
    for k in range(2 * columns):
        x, y = real(k | 1) / real(columns) * half[0], (real(k & 1) - 0.5) * half[1]
        position = x - half[0], y, headroom(room) - 0.02
        _add_light(
            scene, position, _DOWN, scaled(colour, 0.5 / real(columns)), 0.25 * step + 0.04 * half[0], 1.0, 0
        )


@scalar
def light_other_rooms(scene: Record) -> None:
    for k in range(1, scene.space_count):
        space = scene.spaces[k]
        if space.is_room:
            colour = scaled(
                _white(between(scene, -0.3, 0.8)), spanning(scene, 0.15, 2.0 if space.zone else 0.4)
            )
            x, y, z = middle(space)
            _add_light(scene, (x, y, 1.5 * z), _DOWN, colour, 0.8, 0.75, k)


@scalar
def rank_lights(scene: Record) -> None:
    """Bring to the front the lights that are brightest at the camera: only they cast shadows."""
    spare = MAX_LIGHTS
    for place in range(min(int(scene.light_count), SHADOW_LIGHTS)):
        best, brightest = place, 0.0
        for k in range(place, scene.light_count):
            light = scene.lights[k]
            offset = minus(load(light.position), load(scene.eye))
            brightness = light.colour[1] / (dot(offset, offset) + 4.0) * saturate(1.0 - real(light.zone))
            if brightness > brightest:
                best, brightest = k, brightness
        scene.lights[spare] = scene.lights[place]
        scene.lights[place] = scene.lights[best]
        scene.lights[best] = scene.lights[spare]
