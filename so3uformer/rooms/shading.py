"""The radiance of what a ray has hit."""

import math

from .compiler import scalar
from .finishes import Family
from .lighting import illuminate
from .records import Record
from .surfaces import CEILING, FLOOR, surface_at
from .textures import albedo, byte, finish_of, fractal, scramble, stripes
from .tracing import Hit
from .vectors import (
    Vector,
    along,
    bearing,
    blend,
    dot,
    into_item,
    load,
    minus,
    real,
    saturate,
    times,
)


@scalar
def shade(
    scene: Record, catalogue: Record, origin: Vector, direction: Vector, hit: Hit, footprint: float
) -> tuple[Vector, float]:
    """Linear radiance along a ray `footprint` radians wide, and the share that a polished floor mirrors."""
    distance, normal, space, index, part = hit
    p = along(origin, direction, distance)
    label, family, style = surface_at(scene, catalogue, hit, p)
    if family == Family.VIEW.value:
        return _view(scene, catalogue, direction, footprint), 0.0
    q, facing, heading, seed = p, normal, direction, style + part
    if index >= 0:
        item, shape, seed = scene.items[index], catalogue.parts[part], scramble(index, part)
        corner = times(minus(load(shape.centre), load(shape.bounds)), load(item.scale))
        q = minus(into_item(item, minus(p, load(item.centre))), corner)
        facing, heading = into_item(item, normal), into_item(item, direction)

    # Lay the texture on the plane that the surface most nearly faces. A slanting ray's footprint is long.
    u, v, du, dv = q[0], q[1], heading[0], heading[1]
    if abs(facing[2]) < 0.7:
        if abs(facing[0]) > abs(facing[1]):
            u, du = v, dv
        v, dv = q[2], heading[2]
    cosine = max(-dot(normal, direction), 0.02)
    width = (distance * footprint + 1e-4) / cosine
    blur_u, blur_v = (
        width * math.sqrt(cosine * cosine + du * du),
        width * math.sqrt(cosine * cosine + dv * dv),
    )
    finish = finish_of(catalogue, family, style)
    colour = albedo(finish, u, v, blur_u, blur_v, seed)

    mirrored = along(direction, normal, 2.0 * cosine)
    own = part if index >= 0 else -1
    light, highlights = illuminate(scene, catalogue, along(p, normal, 0.004), normal, mirrored, space, own)
    glow = load(scene.daylight) if family == Family.SHEER.value else load(scene.lamp_colour)
    radiance = times(colour, along(light, glow, finish.glow * (0.6 + 0.4 * cosine)))
    grazing = (1.0 - cosine) * (1.0 - cosine)
    fresnel = 0.05 + 0.6 * grazing * grazing
    radiance = along(radiance, along(highlights, light, 0.3), finish.gloss * fresnel)
    if index < 0 and label == CEILING and scene.fitting_x > 0.0:
        halo = 0.5 * _fittings(scene, p, blur_u + 0.35, blur_v + 0.35)
        radiance = along(
            radiance, load(scene.lamp_colour), 7.0 * _fittings(scene, p, blur_u, blur_v) + halo * halo
        )
    return radiance, finish.polish * fresnel if label == FLOOR and normal[2] > 0.999 else 0.0


@scalar
def _fittings(scene: Record, p: Vector, blur_x: float, blur_y: float) -> float:
    """How much of the footprint lies on the grid of lights that is set into the ceiling."""
    x, y = p[0] / scene.fitting_step_x - 0.5, p[1] / scene.fitting_step_y - 0.5
    width = scene.fitting_x
    if scene.fitting_round > 0.0:
        off_centre = max(abs(y - real(math.floor(y + 0.5))) * scene.fitting_step_y - 0.5 * blur_y, 0.0)
        width = math.sqrt(max(width * width - 4.0 * off_centre * off_centre, 0.0))
    across = stripes(x, width / scene.fitting_step_x, blur_x / scene.fitting_step_x)
    return across * stripes(y, scene.fitting_y / scene.fitting_step_y, blur_y / scene.fitting_step_y)


@scalar
def _view(scene: Record, catalogue: Record, direction: Vector, footprint: float) -> Vector:
    """The world outside, far away: sky over trees or buildings, over the ground."""
    style = int(scene.spaces[0].style)
    bits = scramble(style, 1)
    u, v, blur = 2.0 * bearing(direction), 10.0 * direction[2], 10.0 * footprint + 1e-3
    land = albedo(finish_of(catalogue, Family.VIEW.value, style), u, v, blur, blur, style)
    land = blend(land, (0.5, 0.5 - 0.1 * byte(bits, 0), 0.42), saturate(-1.0 - v) * (0.5 + byte(bits, 1)))
    clouds = fractal(0.6 * u, 0.8 * v, blur, bits)
    sky = blend((1.2, 1.25, 1.3), (0.45, 0.75, 1.35), saturate(0.1 * v + 2.0 * byte(bits, 2) + clouds))
    skyline = 1.5 + 4.0 * byte(bits, 3) + 2.5 * clouds
    return times(blend(land, sky, saturate(0.5 + (v - skyline) / (blur + 0.05))), load(scene.daylight))
