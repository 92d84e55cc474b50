"""The light that reaches a point. Shadows and occlusion are closed-form, so they leave no speckle."""

import math

from .compiler import scalar
from .records import LIT, NEARBY, SHADOW_LIGHTS, SUNLIT, Record
from .textures import noise, stripes
from .vectors import (
    Vector,
    along,
    beyond,
    blend,
    dot,
    into_item,
    load,
    minus,
    real,
    saturate,
    scaled,
    sector,
    times,
)

OCCLUSION_REACH = 0.7
WIDEST_PENUMBRA = 0.35
SUN_DISTANCE = 40.0


@scalar
def illuminate(
    scene: Record, catalogue: Record, p: Vector, normal: Vector, mirrored: Vector, space: int, own: int
) -> tuple[Vector, Vector]:
    """Diffuse light at `p`, and highlights seen in the direction `mirrored`. Part `own` casts no shadow."""
    openness = _openness(scene, catalogue, p, normal, space, own)
    zone = scene.spaces[space].zone
    direct = bounced = highlights = (0.0, 0.0, 0.0)
    for k in range(scene.light_count):
        light = scene.lights[k]
        if light.zone != zone:
            continue
        offset = minus(load(light.position), p)
        square = dot(offset, offset) + 1e-6
        distance = math.sqrt(square)
        towards, colour = scaled(offset, 1.0 / distance), load(light.colour)
        falloff = 1.0 / (square + light.radius * light.radius)
        cosine, spread = dot(normal, towards), min(light.radius * distance * falloff, 0.5)
        bounce = light.bounce * (1.0 + 0.3 * cosine) / (1.0 + square / (light.reach * light.reach))
        bounced = along(bounced, colour, bounce)
        # A large light still shines on a surface that faces a little away from its centre.
        strength = 1.0 - light.focus + light.focus * max(-dot(load(light.facing), towards), 0.0)
        strength *= falloff * max(cosine + 0.5 * spread, 0.0)
        if strength <= 0.0:
            continue
        # Where a light is faint, occlusion stands in for its shadows.
        seen, share = openness, saturate(25.0 * strength * colour[1] - 1.0)
        if k < SHADOW_LIGHTS and share > 0.0:
            seen += share * (_visibility(scene, catalogue, LIT + k, p, towards, distance, spread, own) - seen)
        strength *= seen
        direct = along(direct, colour, strength)
        width = 0.02 + 0.5 * spread * spread
        lobe = width / (width + 1.0 - dot(mirrored, towards))
        highlights = along(highlights, colour, strength * lobe * lobe * lobe / (width * (0.25 + abs(cosine))))

    sun = load(scene.sun)
    if zone == 0 and dot(normal, sun) > 0.0:
        strength = _through_windows(scene, p)
        if strength > 0.0:
            strength *= _visibility(scene, catalogue, SUNLIT, p, sun, real(SUN_DISTANCE), 0.015, own)
            direct = along(direct, load(scene.sunlight), strength * dot(normal, sun))

    # A ceiling is lit by the floor, and takes its colour.
    tint = blend(load(scene.wall_tint), load(scene.floor_tint), 0.4 - 0.4 * normal[2])
    # Real bounced light is uneven in strength and colour.
    patch = scene.patchiness * noise(
        0.4 * p[0] + 0.3 * p[2], 0.4 * p[1] - 0.2 * p[2], int(scene.spaces[0].style)
    )
    tint = times(tint, (1.0 + 1.2 * patch, 1.0 + patch, 1.0 + 0.7 * patch))
    return along(direct, times(bounced, tint), openness), highlights


@scalar
def _through_windows(scene: Record, p: Vector) -> float:
    """How much of the sun is seen from `p`, past the windows' edges and bars."""
    sun, seen = load(scene.sun), 0.0
    for k in range(scene.sun_first, scene.sun_last):
        low, high = scene.spaces[k].low, scene.spaces[k].high
        depth = int(high[1] - low[1] < high[0] - low[0])
        t = (0.5 * (low[depth] + high[depth]) - p[depth]) / sun[depth]
        if t > 0.0:
            q, blur, width = along(p, sun, t), 0.01 + 0.02 * t, high[1 - depth] - low[1 - depth]
            across = q[1 - depth] - low[1 - depth]
            inside = saturate(min(min(across, width - across), min(q[2] - low[2], high[2] - q[2])) / blur)
            seen += inside * (1.0 - stripes(2.0 * across / width, 0.1, 2.0 * blur / width))
    return seen


@scalar
def _visibility(
    scene: Record,
    catalogue: Record,
    row: int,
    p: Vector,
    towards: Vector,
    distance: float,
    spread: float,
    own: int,
) -> float:
    """The share that is seen of a light `spread` radians in radius, with each large part taken as a box."""
    seen = 1.0
    candidates = scene.sectors[row, sector(scaled(towards, -1.0))]
    for k in range(candidates[0]):
        item = scene.items[candidates[k + 1]]
        start, heading = into_item(item, minus(p, load(item.centre))), into_item(item, towards)
        if _misses(start, heading, load(item.half), distance):
            continue
        scale = load(item.scale)
        for j in range(item.first, item.first + item.casters):
            part = catalogue.parts[j]
            offset, half = minus(start, times(load(part.centre), scale)), times(load(part.bounds), scale)
            gap = beyond(offset, half)
            ahead = -dot(gap, heading)
            if ahead <= 0.0 or ahead > distance or j == own:
                continue
            # Seen along the ray, a box is where three strips cross; blur each by the penumbra.
            length = math.sqrt(dot(gap, gap))
            blur = min(0.01 + spread * length, real(WIDEST_PENUMBRA))
            cover = _strip(offset[0], offset[1], heading[0], heading[1], half[0], half[1], blur)
            cover = min(cover, _strip(offset[1], offset[2], heading[1], heading[2], half[1], half[2], blur))
            cover = min(cover, _strip(offset[2], offset[0], heading[2], heading[0], half[2], half[0], blur))
            fade = saturate(5.0 * ahead / length) * saturate(3.0 * (distance - ahead))
            seen *= 1.0 - fade * saturate(cover * (1.6 - 0.6 * cover))
    return seen


@scalar
def _misses(start: Vector, heading: Vector, half: Vector, distance: float) -> bool:
    """Whether a ray passes the box ± `half` by more than any penumbra."""
    (x, y, z), (u, v, w), margin = start, heading, real(WIDEST_PENUMBRA)
    gap = beyond(start, half)
    ahead = -dot(gap, heading)
    return (
        (ahead < 0.0)
        | (ahead > distance)
        | (abs(x * v - y * u) > half[0] * abs(v) + half[1] * abs(u) + margin)
        | (abs(y * w - z * v) > half[1] * abs(w) + half[2] * abs(v) + margin)
        | (abs(z * u - x * w) > half[2] * abs(u) + half[0] * abs(w) + margin)
    )


@scalar
def _strip(x: float, y: float, u: float, v: float, half_x: float, half_y: float, blur: float) -> float:
    """The share of a beam ± `blur` wide, through (x, y) along (u, v), that a rectangle stops."""
    miss, width = abs(x * v - y * u), half_x * abs(v) + half_y * abs(u)
    blur *= math.sqrt(u * u + v * v) + 1e-6
    return max(min(miss + blur, width) - max(miss - blur, -width), 0.0) / (2.0 * blur)


@scalar
def _openness(scene: Record, catalogue: Record, p: Vector, normal: Vector, space: int, own: int) -> float:
    """Ambient occlusion: 1 in the open, less in corners and near furniture."""
    openness, room = 1.0, scene.spaces[space]
    for axis in range(3):
        below, above = max(p[axis] - room.low[axis], 0.0), max(room.high[axis] - p[axis], 0.0)
        corner = (1.0 - normal[axis]) / (1.0 + 3.0 * below) + (1.0 + normal[axis]) / (1.0 + 3.0 * above)
        openness *= 1.0 - 0.27 * corner * (1.0 - normal[axis] * normal[axis])

    candidates, reach = scene.sectors[NEARBY, sector(minus(p, load(scene.eye)))], real(OCCLUSION_REACH)
    for k in range(candidates[0]):
        item = scene.items[candidates[k + 1]]
        start = into_item(item, minus(p, load(item.centre)))
        gap = beyond(start, load(item.half))
        if dot(gap, gap) > reach * reach:
            continue
        facing, scale = into_item(item, normal), load(item.scale)
        for j in range(item.first, item.first + item.casters):
            part = catalogue.parts[j]
            offset, half = minus(start, times(load(part.centre), scale)), times(load(part.bounds), scale)
            gap = beyond(offset, half)
            square = dot(gap, gap) + 1e-5
            height = dot(half, (abs(facing[0]), abs(facing[1]), abs(facing[2]))) - dot(offset, facing)
            if square > reach * reach or height <= 0.0 or j == own:
                continue
            length, area = math.sqrt(square), half[0] * half[1] + half[1] * half[2] + half[2] * half[0]
            cover = area * height / ((area + 0.25 * square) * (height + 0.5 * length + 0.02))
            cover *= 0.55 - 0.4 * dot(gap, facing) / length
            openness *= 1.0 - cover * (1.0 - square / (reach * reach))
    # Parts that hide one another are each counted, so a corner would otherwise go black.
    return 0.12 + 0.88 * openness
