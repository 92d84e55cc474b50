"""From rays to a photograph: filtering, exposure, white balance, the tone curve and noise."""

import math

from .compiler import scalar
from .records import Record
from .shading import shade
from .surfaces import surface_at
from .textures import byte, scramble
from .tracing import Hit, trace
from .vectors import Vector, along, blend, cross, dot, load, real, saturate, scaled, store, times, unit


@scalar
def render_ray(
    i: int,
    scenes: Record,
    catalogues: Record,
    frames: Record,
    directions: Record,
    order: Record,
    footprint: float,
    rgb: Record,
    labels: Record,
    depths: Record,
) -> None:
    """Fill one entry of `rgb` (rooms, rays, 3) and of `labels` and `depths` (rooms, rays).

    `frames` (rooms, 3, 3) take `directions` (rays, 3) into each room's axes. Rays are cast in the given
    `order`, and are `footprint` radians apart. With a footprint of 0 the result is one ray's linear radiance.
    """
    room = i // len(order)
    ray = order[i - room * len(order)]
    scene, catalogue, d = scenes[room], catalogues[0], load(directions[ray])
    d = dot(load(frames[room, 0]), d), dot(load(frames[room, 1]), d), dot(load(frames[room, 2]), d)

    # Three more rays ring the first, and are shaded only where they meet another surface.
    footprint *= scene.softness
    side = scaled(unit(cross(d, load(scene.filter_axis))), 0.5 * footprint)
    above = cross(d, side)
    total = first = latest = (0.0, 0.0, 0.0)
    first_surface = latest_surface = -1
    for tap in range(4 if footprint > 0.0 else 1):
        x, y = (0.0, 1.0, -0.5, -0.5)[tap], (0.0, 0.0, 0.866, -0.866)[tap]
        direction = unit(along(along(d, side, x), above, y))
        hit = trace(scene, catalogue, load(scene.eye), direction, 0)
        distance, normal, space, item, part = hit
        label, family, style = surface_at(scene, catalogue, hit, along(load(scene.eye), direction, distance))
        surface = (((part * 256 + item + 1) * 32 + space) * 32 + family) * 2 + (style & 1)
        surface = surface * 8 + int(2.75 + dot(normal, (0.5, 1.0, 1.9)))
        if surface != first_surface and surface != latest_surface:
            latest, latest_surface = _radiance(scene, catalogue, direction, hit, footprint), surface
            if footprint > 0.0:
                r, g, b = times(latest, load(scene.gain))
                latest = _shoulder(scene, r), _shoulder(scene, g), _shoulder(scene, b)
        if tap == 0:
            first, first_surface = latest, surface
            labels[room, ray], depths[room, ray] = label, distance
        total = along(total, first if surface == first_surface else latest, 0.25)
    store(rgb[room, ray], _develop(scene, total, d, footprint) if footprint > 0.0 else first)


@scalar
def _radiance(scene: Record, catalogue: Record, direction: Vector, hit: Hit, footprint: float) -> Vector:
    """What is seen at a hit, with one reflection in a polished floor."""
    origin, total, weight = load(scene.eye), (0.0, 0.0, 0.0), 1.0
    for bounce in range(2):
        radiance, mirrored = shade(scene, catalogue, origin, direction, hit, footprint)
        total = along(total, radiance, weight)
        if mirrored <= 0.0 or bounce == 1:
            break
        origin, direction = (
            along(origin, direction, hit[0] - 1e-3),
            (direction[0], direction[1], -direction[2]),
        )
        hit = trace(scene, catalogue, origin, direction, hit[2])
        weight, footprint = mirrored / (1.0 + 0.4 * hit[0]), 2.0 * footprint + 0.15
    return total


@scalar
def _shoulder(scene: Record, x: float) -> float:
    """Roll highlights off towards white; gently, like a merged exposure, as `shoulder` nears 1."""
    x = max(x, 0.0)
    return 1.04 * x / math.sqrt(1.0 + x * (x + 2.0 * scene.shoulder))


@scalar
def _develop(scene: Record, colour: Vector, d: Vector, footprint: float) -> Vector:
    r, g, b = _curve(scene, colour[0]), _curve(scene, colour[1]), _curve(scene, colour[2])
    grey = 0.3 * r + 0.6 * g + 0.1 * b
    r, g, b = blend((grey, grey, grey), (r, g, b), scene.saturation)
    # The noise belongs to the direction, not to the pixel, so it turns with the room.
    x, y, z = along((9999.3, 9999.3, 9999.3), d, 2.0 / footprint)
    bits = scramble(scramble(int(x), int(y)), int(z) + scene.spaces[0].style)
    amount = scene.noise * (1.2 - grey) / (1.0 + 30.0 * footprint)
    grain = 2.0 * byte(bits, 3)
    return (
        saturate(r + amount * (grain + byte(bits, 0))),
        saturate(g + amount * (grain + byte(bits, 1))),
        saturate(b + amount * (grain + byte(bits, 2))),
    )


@scalar
def _curve(scene: Record, x: float) -> float:
    x = real(math.exp(scene.gamma * math.log(min(x + scene.haze, 1.0))))
    return x + scene.contrast * x * (1.0 - x) * (2.0 * x - 1.0)
