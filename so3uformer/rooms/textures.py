"""The colour of a finish, averaged over a ray's footprint so that fine patterns fade and do not alias."""

import math

import numpy as np

from .compiler import scalar
from .records import FINISHES_PER_FAMILY, Record
from .vectors import Vector, blend, load, real, saturate, scaled


@scalar
def scramble(a: int, b: int) -> int:
    """32 random bits that depend only on two integers."""
    bits = np.uint32(a * 0x2C1B3C6D + b * 0x297A2D39)
    bits = np.uint32((bits ^ (bits >> 15)) * 0x7FEB352D)
    bits = np.uint32((bits ^ (bits >> 13)) * 0x46CA68B5)
    return np.int64(bits ^ (bits >> 16))  # type: ignore[return-value]


@scalar
def byte(bits: int, index: int) -> float:
    """One of the four bytes of `bits`, as a number from -0.5 to 0.5."""
    return real((bits >> (8 * index)) & 255) * (1.0 / 255.0) - 0.5


@scalar
def finish_of(catalogue: Record, family: int, style: int) -> Record:
    return catalogue.finishes[family, scramble(style, family) & (FINISHES_PER_FAMILY - 1)]


@scalar
def noise(u: float, v: float, seed: int) -> float:
    """Smooth value noise from -0.5 to 0.5, with features one unit wide."""
    i, j = int(math.floor(u)), int(math.floor(v))  # noqa: RUF046 (on CUDA, floor gives a float)
    s, t = u - real(i), v - real(j)
    s, t = s * s * (3.0 - 2.0 * s), t * t * (3.0 - 2.0 * t)
    i += seed
    near = byte(scramble(i, j), 3) * (1.0 - s) + byte(scramble(i + 1, j), 3) * s
    far = byte(scramble(i, j + 1), 3) * (1.0 - s) + byte(scramble(i + 1, j + 1), 3) * s
    return near + (far - near) * t


@scalar
def fractal(u: float, v: float, blur: float, seed: int) -> float:
    """Up to four octaves of noise, without those finer than `blur`."""
    total, weight = 0.0, 1.0
    for _ in range(4):
        if blur > 1.5:
            break
        total += weight * saturate(1.5 - blur) * noise(u, v, seed)
        u, v, blur, weight = 2.6 * u + 0.4 * v, 2.6 * v - 0.4 * u, 2.6 * blur, 0.6 * weight
    return total


@scalar
def stripes(x: float, width: float, blur: float) -> float:
    """The share of x ± blur / 2 that is covered by stripes of the given width, centred on the integers."""
    start = x + 0.5 * (width - blur)
    start -= real(math.floor(start))
    whole = real(math.floor(start + blur))
    return (whole * width + min(start + blur - whole, width) - min(start, width)) / blur


@scalar
def albedo(finish: Record, u: float, v: float, blur_u: float, blur_v: float, seed: int) -> Vector:
    """A grid of cells (planks, tiles, bricks, books) over a grain (wood, weave, veins) and broad stains."""
    shade = 1.0 + finish.stain * fractal(0.9 * u + 3.7, 0.9 * v, 0.3 + max(blur_u, blur_v), seed)
    mix, bits, clarity = 0.0, seed, 0.0
    if finish.cell_u > 0.0:
        wide, tall = blur_u / finish.cell_u, blur_v / finish.cell_v
        y = v / finish.cell_v
        row = int(math.floor(y))  # noqa: RUF046
        x = u / finish.cell_u + finish.stagger * real(row)
        column = int(math.floor(x))  # noqa: RUF046
        bits = scramble(column + seed, row)
        clarity = 1.0 / math.sqrt((1.0 + wide * wide) * (1.0 + tall * tall))
        gaps = 1.0 - stripes(x, finish.joint / finish.cell_u, wide)
        gaps = 1.0 - gaps * (1.0 - stripes(y, finish.joint / finish.cell_v, tall))
        shade *= (1.0 + finish.variety * clarity * byte(bits, 3)) * (1.0 + (finish.joint_shade - 1.0) * gaps)
        shade *= 1.0 - 0.85 * saturate((y - real(row) - 1.0 + finish.ragged * (byte(bits, 1) + 0.5)) / tall)
        if finish.checker > 0.0:
            odd = (stripes(0.5 * x - 0.25, 0.5, 0.5 * wide) - 0.5) * (
                stripes(0.5 * y - 0.25, 0.5, 0.5 * tall) - 0.5
            )
            mix = finish.checker * (0.5 + 2.0 * odd)
    blur = max(blur_u * finish.grain_u, blur_v * finish.grain_v)
    grain = fractal(u * finish.grain_u, v * finish.grain_v, blur, bits)
    mix += finish.cover + grain * finish.contrast / (1.0 + 0.3 * finish.contrast * blur)
    colour = blend(load(finish.colour), load(finish.second), saturate(mix))
    if finish.motley > 0.0:
        tone = 0.62 + 0.7 * byte(bits, 0)
        red, blue = tone * (1.0 + 0.8 * byte(bits, 1)), tone * (0.9 + 0.7 * byte(bits, 2))
        colour = blend(colour, (red * red, tone * tone * 0.85, blue * blue), finish.motley * clarity)
    return scaled(colour, shade)
