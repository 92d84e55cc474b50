"""Models of what is fixed to the building. Heights are from the floor, or down from the ceiling."""

import math
from itertools import pairwise

from .finishes import Family as F
from .sketch import ROUND, SHARP, Sketch


def window(s: Sketch) -> None:
    sill, panes, pane = (
        s.choice([0.08, 0.5, 0.8, 0.9, 1.0]),
        s.choice([1, 2, 2, 3, 3, 4]),
        s.between(0.5, 0.95),
    )
    width, height, bar = panes * pane + 0.15, s.between(2.1, 2.45) - sill, s.between(0.04, 0.08)
    s.box(F.VIEW, (width, 0.01, height), (0, -0.03, sill))
    s.frame(F.TRIM, (width, 0.07, height), bar + 0.02, (0, 0, sill))
    for k in range(1, panes):
        s.box(F.TRIM, (bar, 0.06, height), ((k / panes - 0.5) * width, 0, sill))
    for level in s.choice([(), (), (0.72,), (0.5,), (0.33, 0.67), (0.25, 0.5, 0.75)]):
        s.box(F.TRIM, (width, 0.05, 0.6 * bar), (0, 0, sill + level * height))
    if s.chance(0.3):
        drop = s.choice([0.25, 0.5, 0.97, 0.97]) * height
        s.box(F.SHEER, (width - 0.04, 0.01, drop), (0, 0.045, sill + height - drop))


def curtains(s: Sketch) -> None:
    """For a window one metre wide, in a room 2.5 m high."""
    folds = s.count(3, 5)
    s.rod(F.METAL, 0.03, (-0.7, 0, 2.47), (0.7, 0, 2.47))
    sill = s.choice([0.04, 0.6, 0.9])
    for k in range(s.choice([0, 0, 12])):
        s.box(F.SHEER, (0.11, 0.05, 2.46 - sill), (0.09 * k - 0.5, -0.03, sill), ROUND)
        s.box(F.LINEN, (0.11, 0.05, sill), (0.09 * k - 0.5, -0.03, 0.01), ROUND)
    for side in (-1, 1):
        for k in range(folds):
            spot = side * (0.67 - 0.055 * k), s.between(-0.015, 0.015), 0.04
            s.box(F.CURTAIN, (s.between(0.06, 0.08), 0.11, 2.42), spot, ROUND)


def _leaf(s: Sketch, width: float, x: float, hinge: int) -> None:
    family, design = s.choice([F.TRIM, F.PANEL]), s.count(0, 6)
    s.box(family, (width - 0.012, 0.04, 2.03), (x, 0, 0.012))
    if design <= 1:
        for z, height in ((0.18, 0.68), (1.05, 0.82)):
            s.frame(family, (width - 0.24, 0.07, height), 0.035, (x, 0, z))
    elif design == 2:
        glass = s.choice([(0.18, 0.046, 0.8), (width - 0.25, 0.046, 0.8), (width - 0.2, 0.046, 1.65)])
        s.box(s.choice([F.DARK, F.SHEER]), glass, (x, 0, 1.88 - glass[2]))
    elif design == 3:
        s.box(F.METAL, (width - 0.04, 0.046, 0.22), (x, 0, 0.03))
    x -= hinge * (width / 2 - 0.08)
    s.box(F.METAL, (0.05, 0.06, 0.2), (x, 0, 0.92))
    s.box(F.METAL, (0.14, 0.13, 0.028), (x + hinge * 0.05, 0, 1.03), 0.012)


def open_door(s: Sketch) -> None:
    _leaf(s, 0.85, 0, -1)


def door(s: Sketch) -> None:
    leaves, width, bar = s.choice([1, 1, 1, 1, 2]), s.between(0.72, 1.0), s.choice([0.02, 0.05, 0.08, 0.11])
    s.box(F.DARK, (leaves * width, 0.01, 2.05), (0, -0.01, 0))
    s.frame(
        s.choice([F.TRIM, F.PANEL]),
        (leaves * width + 2 * bar, s.between(0.045, 0.08), 2.05 + bar),
        bar,
        sill=False,
    )
    first = len(s.rows)
    _leaf(s, width, (leaves - 1) * width / 2, s.choice([-1, 1]) if leaves == 1 else 1)
    if leaves == 2:
        s.rows += [(-row[0], *row[1:]) for row in s.rows[first:]]


def door_frame(s: Sketch) -> None:
    s.frame(F.TRIM, (s.between(1.0, 1.25), 0.05, 2.15), s.between(0.08, 0.11), sill=False)


def opening(s: Sketch) -> None:
    """The edges of a wide way through a wall."""
    s.frame(F.WALL, (s.between(1.3, 3.0), 0.02, s.between(2.1, 2.4)), 0.08, sill=False)


def board(s: Sketch) -> None:
    width, height, z = s.between(1.2, 3.0), s.between(0.95, 1.3), s.between(0.85, 1.0)
    s.box(F.BOARD, (width, 0.02, height), (0, 0, z))
    s.frame(s.choice([F.METAL, F.TRIM]), (width + 0.04, 0.035, height + 0.04), 0.035, (0, 0.008, z - 0.02))
    s.box(F.METAL, (s.between(0.4, 1) * width, 0.09, 0.025), (0, 0.035, z - 0.045))


def picture(s: Sketch) -> None:
    width, height, count = s.between(0.35, 1.1), s.between(0.4, 0.9), s.choice([1, 1, 1, 2, 3])
    if count == 1 and s.chance(0.2):
        width, height = s.between(0.8, 2.0), s.between(1.0, 1.5)
    width, z, mat = width / count**0.5, s.between(1.45, 1.7) - height / 2, s.choice([0.02, 0.05, 0.14])
    for k in range(count):
        x = k * (width + 0.12)
        s.box(s.choice([F.TRIM, F.DARK]), (width + 0.06, 0.03, height + 0.06), (x, 0, z - 0.03))
        s.box(F.WALL, (width, 0.03, height), (x, 0.002, z), salt=1)
        s.box(F.PICTURE, (width - mat, 0.03, height - mat), (x, 0.004, z + mat / 2), salt=k)


def appliance(s: Sketch) -> None:
    """A radiator, a screen, a clock, a shelf or a switch box."""
    design = s.choice([0, 1, 1, 2, 3, 4, 4])
    if design == 0:
        for k in range(s.count(7, 14)):
            s.box(F.TRIM, (0.07, 0.1, 0.58), (0.085 * k, 0, 0.14), 0.03)
    elif design == 1:
        width = s.between(0.8, 1.4)
        s.box(F.DARK, (width, 0.06, 0.57 * width), (0, 0, s.between(1.0, 1.4)))
    elif design == 2:
        s.box(F.THING, (0.34, 0.05, 0.34), (0, 0, 1.95), (1, SHARP, 1))
    elif design == 3:
        width, z = s.between(0.6, 1.5), s.between(1.2, 1.7)
        s.box(F.PANEL, (width, 0.24, 0.035), (0, 0, z - 0.035))
        s.things(s.count(2, 4), width, 0.24, (0, 0, z), 0.3)
    else:
        size = s.between(0.1, 0.6), s.between(0.03, 0.2), s.between(0.1, 0.6)
        s.box(F.THING, size, (0, 0, s.between(0.3, 1.7)), 0.015)


def wall_lamp(s: Sketch) -> None:
    s.lamp = s.between(1.7, 2.05)
    s.box(F.METAL, (0.08, 0.2, 0.04), (0, 0, s.lamp - 0.13))
    s.box(F.SHADE, (0.18, 0.16, 0.2), (0, 0.08, s.lamp - 0.1), s.choice([SHARP, 0.1, ROUND]))


def column(s: Sketch) -> None:
    """For a room 3 m high."""
    width, family = s.between(0.35, 0.75), s.choice([F.WALL, F.WALL, F.STRUCTURE])
    depth, radius = (width, ROUND) if s.chance(0.35) else (s.between(0.3, 0.6), (0.012, 0.012, SHARP))
    s.box(family, (width, depth, 3), radius=radius)
    for z in s.choice([(), (0,), (0,), (0, 2.88)]):
        s.box(s.choice([family, F.TRIM]), (width + 0.05, depth + 0.05, 0.12), (0, 0, z), radius)


def partition(s: Sketch) -> None:
    """A chimney breast, a stub or a slanting wall, for a room 3 m high."""
    width, depth = s.between(1.3, 2.6), s.between(0.12, 0.45)
    s.box(s.choice([F.WALL, F.WALL, F.ACCENT]), (width, depth, 3))
    s.box(F.TRIM, (width + 0.02, depth + 0.02, 0.1))


def beam(s: Sketch) -> None:
    """Five metres long."""
    width, height = s.between(0.16, 0.5), s.between(0.22, 0.5)
    family, design = s.choice([F.WALL, F.STRUCTURE, F.STRUCTURE]), s.count(0, 6)
    if design > 1:
        s.box(family, (5, width, height), (0, 0, -height))
        return
    for z in (-0.05, -height):
        s.box(F.STRUCTURE, (5, 0.25, 0.05), (0, 0, z))
    if design == 0:
        s.box(F.STRUCTURE, (5, 0.03, height), (0, 0, -height))
        return
    for k in range(12):
        ends = (-0.03, 0.03 - height)[:: 1 if k % 2 else -1]
        s.rod(F.STRUCTURE, 0.05, (0.4 * k - 2.4, 0, ends[0]), (0.4 * k - 2.0, 0, ends[1]))


def truss(s: Sketch) -> None:
    """For a roof five metres wide that rises one metre."""
    bays, bar = s.choice([0, 2, 3, 4]), s.between(0.04, 0.12)
    for side in (-1, 1):
        s.rod(F.STRUCTURE, 1.5 * bar, (side * 2.5, 0, -0.03), (0, 0, 0.97))
        for k in range(bays):
            x, top = side * 2.5 * k / bays, 0.97 - k / bays
            s.rod(F.STRUCTURE, 0.6 * bar, (x, 0, top), (x + side * 1.25 / bays, 0, 0))
            s.rod(F.STRUCTURE, 0.6 * bar, (x, 0, top), (x, 0, 0))
    if bays:
        s.box(F.STRUCTURE, (5, 1.5 * bar, bar), (0, 0, -bar / 2))


def rib(s: Sketch) -> None:
    """For a vault five metres wide that rises one metre."""
    family, width = s.choice([F.CEILING, F.WALL, F.STRUCTURE]), s.between(0.12, 0.3)
    arch = [(2.5 * math.cos(k * math.pi / 12), 0.0, math.sin(k * math.pi / 12)) for k in range(13)]
    for start, end in pairwise(arch):
        s.rod(family, width, start, end)


def soffit(s: Sketch) -> None:
    """Five metres of lowered ceiling along a wall, perhaps with spots or a glowing edge."""
    depth, drop = s.between(0.9, 1.5), s.between(0.2, 0.4)
    s.box(s.choice([F.CEILING, F.CEILING, F.WALL]), (5, depth, drop), (0, 0, -drop), salt=s.choice([0, 0, 1]))
    if s.chance(0.35):
        s.box(F.SHADE, (5, 0.02, 0.08), (0, depth / 2, -0.08))
    for k in range(s.choice([0, 4])):
        s.drum(F.BULB, 0.1, 0.01, (1.25 * k - 1.875, 0, -drop - 0.005))


def raft(s: Sketch) -> None:
    """A hanging panel, a luminous one, or a row of slats."""
    width, depth, drop = s.between(1.0, 3.5), s.between(0.8, 2.2), s.between(0.06, 0.3)
    if s.chance(0.3):
        for k in range(int(depth / 0.2)):
            s.box(F.STRUCTURE, (width, 0.05, drop), (0, 0.2 * k, -drop))
        return
    radius = s.choice([SHARP, SHARP, ROUND])
    s.box(F.CEILING, (width, depth, drop), (0, 0, -drop), radius, salt=1)
    s.box(
        s.choice([F.SHADE, F.SHEER, F.CEILING]),
        (width - 0.25, depth - 0.25, 0.02),
        (0, 0, -drop - 0.01),
        radius,
    )


def balcony(s: Sketch) -> None:
    width, depth, z = s.between(3.5, 6.0), s.between(1.2, 2.2), s.between(2.6, 2.9)
    s.box(F.WALL, (width, depth, 0.35), (0, 0, z))
    s.label = "ceiling"
    s.box(F.CEILING, (width - 0.02, depth - 0.02, 0.02), (0, 0, z - 0.01))
    s.label = "clutter"
    s.railing(width, (0, depth / 2 - 0.04, z + 0.35))


def pipes(s: Sketch) -> None:
    """Pipes, rails or bracing on a wall."""
    width, low, design = s.between(1.5, 3.5), s.between(0.1, 2.0), s.count(0, 2)
    for k in range(s.count(1, 3)):
        ends = (
            ((0.15 * k, 0, 0), (0.15 * k, 0, 2.35)),
            ((0, 0, low + 0.14 * k), (width, 0, low + 0.14 * k)),
            ((0, 0, 2.2 * (k % 2)), (width, 0, 2.2 * (k != 1))),
        )
        s.rod(F.METAL, s.between(0.04, 0.1), *ends[design])


def duct(s: Sketch) -> None:
    """Five metres of ducting, pipes or strip lights."""
    design, width = s.count(0, 2), s.between(0.22, 0.5)
    if design == 0:
        s.box(
            F.METAL, (5, width, 0.7 * width), (0, 0, -0.05 - 0.7 * width), s.choice([0.01, (SHARP, 1.0, 1.0)])
        )
    elif design == 1:
        for k in range(s.count(1, 3)):
            s.rod(
                s.choice([F.METAL, F.THING]),
                s.between(0.04, 0.12),
                (-2.5, 0.16 * k, -0.2),
                (2.5, 0.16 * k, -0.2),
            )
    else:
        s.box(F.METAL, (5, 0.13, 0.05), (0, 0, -0.25))
    for x in (-1.7, 0, 1.7):
        s.drum(F.METAL, 0.015, 0.2, (x, 0, -0.2))
        if design == 2:
            s.box(F.BULB, (1.0, 0.1, 0.05), (x, 0, -0.3), 0.02)


def pendant(s: Sketch) -> None:
    design, width, drop = s.count(0, 4), s.between(0.28, 0.6), s.between(0.45, 0.8)
    bulb = s.choice([F.BULB, F.BULB, F.SHADE, F.TRIM])
    s.drum(F.METAL, 0.12, 0.03, (0, 0, -0.03))
    if design == 0:
        s.ball(bulb, width, 0.16, (0, 0, -0.16))
        s.lamp = -0.45
        return
    s.drum(F.METAL, 0.018, drop - 0.1, (0, 0, 0.1 - drop))
    s.lamp = -drop
    if design == 1:
        s.box(bulb, (width, width, 0.28), (0, 0, -drop), s.choice([1.0, ROUND]))
    elif design == 2:
        s.ball(F.THING, width, 0.24, (0, 0, -drop))
        s.ball(F.BULB, 0.6 * width, 0.1, (0, 0, -drop - 0.015))
    else:
        arms = s.count(3, 6)
        for k in range(arms):
            turn = math.tau * k / arms
            x, y = 0.7 * width * math.cos(turn), 0.7 * width * math.sin(turn)
            if design == 3:
                s.rod(F.METAL, 0.025, (0, 0, 0.1 - drop), (x, y, -drop))
                s.ball(bulb, 0.13, 0.15, (x, y, -drop))
            else:
                s.box(
                    F.PANEL, (1.2 * width, 0.12, 0.012), (x, y, 0.12 - drop), (0.05, 0.05, SHARP), turn=turn
                )
        s.ball(bulb, 0.18, 0.16, (0, 0, -drop))


def vent(s: Sketch) -> None:
    """A grille, a hatch or a smoke alarm."""
    width = s.between(0.12, 0.7)
    s.box(F.TRIM, (width, width, 0.03), (0, 0, -0.03), s.choice([SHARP, ROUND]))
    for k in range(s.choice([0, 4]) if width > 0.3 else 0):
        s.box(F.DARK, (0.6 * width, 0.07 * width, 0.03), (0, (k - 1.5) * 0.16 * width, -0.033))


def skylight(s: Sketch) -> None:
    width, depth, panes = s.between(1.0, 3.0), s.between(0.7, 1.4), s.count(2, 4)
    s.box(F.TRIM, (width + 0.16, depth + 0.16, 0.03), (0, 0, -0.03))
    for k in range(panes):
        s.box(F.VIEW, (width / panes - 0.06, depth, 0.03), (((k + 0.5) / panes - 0.5) * width, 0, -0.034))
