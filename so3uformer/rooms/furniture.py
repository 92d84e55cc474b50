"""Models of the things that stand on the floor. Each call draws another one."""

import math

from .finishes import Family as F
from .sketch import ROUND, SHARP, Sketch


def chair(s: Sketch) -> None:
    width, seat, back = s.between(0.42, 0.54), s.between(0.42, 0.48), s.between(0.78, 1.05)
    cover, legs = s.choice([F.FABRIC, F.FABRIC, F.PANEL]), s.choice([F.METAL, F.PANEL])
    thick = s.between(0.06, 0.1) if cover == F.FABRIC else 0.035
    s.box(cover, (width, width, thick), (0, 0, seat - thick), (0.07, 0.07, thick))
    rest = s.choice([0.16, 0.28, back - seat, back - seat])
    s.box(cover, (width, 0.7 * thick, rest), (0, -width / 2, back - rest), (0.06, thick, 0.06), tilt=0.13)
    if s.chance(0.35):
        s.drum(F.METAL, 0.06, seat - thick - 0.05, (0, 0, 0.05))
        s.box(F.METAL, (0.07, 0.03, back - seat), (0, -width / 2 - 0.02, seat - 0.08))
        for angle in (0, 1.26, 2.51, 3.77, 5.03):
            s.rod(F.METAL, 0.045, (0, 0, 0.11), (0.3 * math.cos(angle), 0.3 * math.sin(angle), 0.025))
    else:
        leg = 0.028 if legs == F.METAL else 0.045
        s.legs(legs, leg, (width - leg, width - leg, seat - thick), s.choice([0, 0.15]))
        for x in (leg - width / 2, width / 2 - leg):
            s.rod(legs, leg, (x, leg - width / 2, seat - thick), (x, -width / 2 - 0.02, back - 0.05))
    if s.chance(0.35):
        for x in (-width / 2 - 0.02, width / 2 + 0.02):
            s.box(legs, (0.05, 0.75 * width, 0.035), (x, -0.04, seat + 0.2), 0.015)
            s.box(legs, (0.03, 0.04, 0.24), (x, 0.08, seat - 0.04))


def _upholstered(s: Sketch, seats: int) -> None:
    each, depth, back = s.between(0.55, 0.8), s.between(0.78, 1.0), s.between(0.72, 0.95)
    arm, feet, soft = s.between(0.1, 0.25), s.choice([0.03, 0.08, 0.16]), s.between(0.04, 0.1)
    width = seats * each
    s.box(F.FABRIC, (width + arm, depth - 0.04, 0.32 - feet), (0, 0, feet), 0.03)
    s.box(F.FABRIC, (width + arm, 0.18, back - feet - 0.06), (0, 0.09 - depth / 2, feet), soft)
    s.legs(F.TRIM, 0.05, (width, depth - 0.15, feet + 0.01))
    if s.chance(0.85):
        height = s.between(0.52, 0.68) - feet
        for side in (-1, 1):
            s.box(F.FABRIC, (arm, depth, height), (side * (width + arm) / 2, 0, feet), soft)
    for k in range(seats):
        x = (k + 0.5) * each - width / 2
        s.box(F.FABRIC, (each, depth - 0.2, 0.17), (x, 0.11, 0.3), soft)
        s.box(F.FABRIC, (each, 0.2, back - 0.42), (x, 0.24 - depth / 2, 0.43), soft, tilt=0.2)
        if s.chance(0.45):
            spot, turn = (x + s.between(-0.1, 0.1), 0.42 - depth / 2, 0.45), s.between(-0.4, 0.4)
            s.box(F.FABRIC, (0.42, 0.15, 0.38), spot, (0.12, 0.08, 0.12), 0.4, turn, salt=s.count(1, 2))
    if seats > 2 and s.chance(0.35):
        s.box(
            F.FABRIC,
            (each, 0.7, 0.47 - feet),
            (s.choice([-1, 1]) * (width - each) / 2, depth / 2 + 0.3, feet),
            soft,
        )


def sofa(s: Sketch) -> None:
    _upholstered(s, s.count(2, 3))


def armchair(s: Sketch) -> None:
    _upholstered(s, 1)


def bench(s: Sketch) -> None:
    width, depth, feet = s.between(0.6, 2.0), s.between(0.45, 0.7), s.choice([0.05, 0.28])
    s.box(F.FABRIC, (width, depth, 0.12), (0, 0, 0.35), 0.04)
    s.box(
        s.choice([F.FABRIC, F.PANEL]),
        (width - 0.02, depth - 0.02, 0.37 - feet),
        (0, 0, feet),
        0.015,
        salt=s.count(0, 1),
    )
    s.legs(F.METAL, 0.04, (width - 0.12, depth - 0.12, feet + 0.01))


def bed(s: Sketch) -> None:
    width, top, base = (
        s.choice([1.0, 1.5, 1.6, 1.8, 2.0]),
        s.between(0.48, 0.65),
        s.choice([F.PANEL, F.FABRIC]),
    )
    s.box(base, (width, 2.0, top - 0.26), (0, 0, 0.04), 0.02)
    s.box(base, (width + 0.1, 0.08, s.between(0.85, 1.35)), (0, -1.04, 0), 0.03)
    sheets = s.choice([F.LINEN, F.LINEN, F.LINEN, F.FABRIC])
    s.box(sheets, (width, 2.0, 0.25), (0, 0, top - 0.25), 0.08, salt=1)
    for cover, length, thick in (
        (sheets, s.between(1.2, 1.6), 0.04),
        (F.FABRIC, s.choice([0.5, 0.8, 1.3, 0]), 0.06),
    ):
        if length:
            drop, spot = s.between(0.3, top), (0, 1 + thick - length / 2)
            s.box(
                cover,
                (width + 2 * thick, length, drop),
                (*spot, top + thick - drop),
                s.between(0.08, 0.16),
                salt=1,
            )
    for x in (-width / 4, width / 4) if width > 1.2 else (0,):
        s.box(
            sheets,
            (0.65, 0.42, 0.17),
            (x, -0.76, top + 0.02),
            (0.14, 0.14, 0.1),
            -s.between(0.2, 0.8),
            salt=1,
        )


def _table(s: Sketch, width: float, depth: float, height: float, round_share: float) -> None:
    thick, legs = s.between(0.03, 0.07), s.choice([F.PANEL, F.PANEL, F.METAL])
    if s.chance(round_share):
        s.box(F.PANEL, (width, depth, thick), (0, 0, height - thick), (width, depth, SHARP))
        s.drum(legs, 0.11, height - thick)
        s.drum(legs, 0.55 * depth, 0.03)
        return
    s.box(F.PANEL, (width, depth, thick), (0, 0, height - thick), (s.choice([SHARP, 0.06]),) * 2 + (SHARP,))
    if s.chance(0.25):
        for side in (-1, 1):
            s.box(legs, (0.04, depth - 0.06, height - thick), (side * (width / 2 - 0.05), 0, 0))
    else:
        s.legs(
            legs, s.between(0.04, 0.08), (width - 0.12, depth - 0.12, height - thick), s.choice([0, 0, 0.12])
        )
        if s.chance(0.5):
            s.box(legs, (width - 0.14, depth - 0.14, 0.08), (0, 0, height - thick - 0.08))


def table(s: Sketch) -> None:
    depth = s.between(0.8, 1.25)
    width = depth * s.choice([1, 1.5, 1.8, 2.2])
    _table(s, width, depth, 0.75, 0.25)
    s.things(s.count(0, 3), 0.7 * width, 0.6 * depth, (0, 0, 0.75), 0.3)


def low_table(s: Sketch) -> None:
    width, depth, height = s.between(0.6, 1.3), s.between(0.5, 0.75), s.between(0.36, 0.52)
    _table(s, width, depth, height, 0.3)
    s.things(s.count(0, 2), 0.7 * width, 0.6 * depth, (0, 0, height), 0.3)


def desk(s: Sketch) -> None:
    width, depth = s.between(1.2, 2.2), s.between(0.6, 0.85)
    _table(s, width, depth, 0.75, 0)
    if s.chance(0.35):
        s.box(F.PANEL, (width - 0.1, 0.03, 0.66), (0, 0.05 - depth / 2, 0.05))
    if s.chance(0.5):
        s.box(F.PANEL, (0.42, depth - 0.1, 0.62), (width / 2 - 0.36, 0, 0.05))
    s.things(s.count(1, 3), width / 2, depth, (width / 4, 0, 0.75))
    if s.chance(0.65):
        s.label = "clutter"
        s.box(F.DARK, (0.56, 0.03, 0.34), (-width / 4, -0.15, 0.86), turn=s.between(-0.3, 0.3))
        s.box(F.METAL, (0.08, 0.03, 0.2), (-width / 4, -0.18, 0.75))
        s.box(F.METAL, (0.42, 0.14, 0.02), (-width / 4, 0.12, 0.75))


def bookcase(s: Sketch) -> None:
    bays, bay, depth, shelves = (
        s.count(1, 3),
        s.between(0.6, 0.95),
        s.between(0.3, 0.42),
        s.choice([3, 4, 5, 5, 6]),
    )
    width, step, full = bays * bay, s.between(0.33, 0.38), s.between(0.55, 1)
    height = 0.09 + shelves * step
    s.box(F.PANEL, (width, 0.02, height), (0, 0.01 - depth / 2, 0))
    for k in range(bays + 1):
        s.box(F.PANEL, (0.035, depth + 0.004, height), (k * bay - width / 2, 0, 0))
    for level in range(shelves + 1):
        z = 0.09 + level * step
        s.box(F.PANEL, (width, depth, 0.03), (0, 0, z - 0.032))
        for k in range(bays if level < shelves else 0):
            x = (k + 0.5) * bay - width / 2
            if s.chance(full):
                run = min(s.between(0.5, 1.3), 1) * (bay - 0.04)
                x += s.choice([-1, 1]) * (bay - 0.04 - run) / 2
                s.box(F.BOOKS, (run, depth - 0.08, s.between(0.22, 0.29)), (x, 0, z), salt=s.count(0, 9))
            else:
                s.things(s.count(0, 2), bay, depth, (x, 0, z), 0.28)


def cabinet(s: Sketch) -> None:
    doors, door, depth = s.count(1, 4), s.between(0.42, 0.6), s.between(0.4, 0.6)
    height, width = s.choice([0.55, 0.8, 0.9, 1.2, 1.95]), doors * door
    s.box(F.PANEL, (width + 0.03, depth, height - 0.06), (0, 0, 0.06))
    s.box(F.DARK, (width - 0.02, depth, height - 0.04), (0, 0.005, 0))
    rows = s.choice([1, 1, 3 if doors < 4 else 2])
    for k in range(doors):
        for row in range(rows):
            x, tall = (k + 0.5) * door - width / 2, (height - 0.09) / rows
            s.box(F.PANEL, (door - 0.014, 0.02, tall - 0.014), (x, depth / 2 + 0.01, 0.07 + row * tall))
            s.box(F.METAL, (0.14, 0.02, 0.02), (x, depth / 2 + 0.03, 0.07 + (row + 0.65) * tall))
    if height < 1 and doors > 1 and s.chance(0.3):
        s.label = "clutter"
        s.box(F.DARK, (0.85 * width, 0.04, 0.48 * width), (0, -0.05, height + 0.06))
        s.box(F.DARK, (0.3, 0.2, 0.07), (0, -0.05, height))
    elif height < 1.5:
        s.things(s.count(1, doors + 1), width, depth, (0, 0, height))


def kitchen(s: Sketch) -> None:
    units, high = s.count(3, 5), s.between(0.6, 0.85)
    s.box(F.DARK, (0.6 * units, 0.54, 0.86))
    s.box(F.STRUCTURE, (0.6 * units + 0.02, 0.62, 0.04), (0, 0.04, 0.86))
    for k in range(units):
        x, family = 0.6 * (k + 0.5 - units / 2), F.METAL if s.chance(0.2) else F.PANEL
        s.box(family, (0.588, 0.57, 0.75), (x, 0.018, 0.1))
        s.box(F.METAL, (0.25, 0.03, 0.02), (x, 0.32, 0.76))
        if s.chance(0.85):
            s.box(F.PANEL, (0.588, 0.34, high), (x, -0.1, 1.42))
    s.things(s.count(2, 5), 0.6 * units, 0.5, (0, 0, 0.9))


def stock(s: Sketch) -> None:
    """Pipes or timber, stacked on the floor."""
    length, width, radius = s.between(1.0, 2.6), s.between(0.12, 0.35), s.choice([SHARP, (SHARP, 1.0, 1.0)])
    across = s.count(2, 4)
    for level in range(s.count(1, across)):
        for k in range(across - level):
            spot = s.between(-0.1, 0.1), 1.05 * width * (k + level / 2), 0.9 * width * level
            s.box(F.STRUCTURE, (length, width, width), spot, radius)


def rack(s: Sketch) -> None:
    width, depth, shelves, step = (
        s.between(1.0, 2.7),
        s.between(0.4, 0.9),
        s.count(3, 4),
        s.between(0.45, 0.75),
    )
    s.legs(F.STRUCTURE, 0.06, (width, depth, (shelves - 0.4) * step + 0.2))
    for level in range(shelves):
        s.box(F.STRUCTURE, (width, depth, 0.06), (0, 0, 0.1 + level * step))
        s.things(s.count(1, 5), width, depth, (0, 0, 0.16 + level * step), step - 0.1)


def railing(s: Sketch) -> None:
    s.railing(s.between(1.5, 4.0))


def person(s: Sketch) -> None:
    for side in (-1, 1):
        s.box(F.FABRIC, (0.17, 0.19, 0.95), (0.09 * side, s.between(-0.06, 0.06), 0), 0.08, salt=1)
        s.box(F.FABRIC, (0.1, 0.11, 0.64), (0.24 * side, 0, 0.8), 0.05, tilt=s.between(-0.2, 0.3))
    s.box(F.FABRIC, (0.4, 0.25, 0.64), (0, 0, 0.84), 0.11)
    s.ball(F.PANEL, 0.18, 0.24, (0, 0.01, 1.49))
    s.ball(F.DARK, 0.19, 0.19, (0, -0.015, 1.56))


def litter(s: Sketch) -> None:
    """Paper, planks and rubble, lying about."""
    for k in range(s.count(3, 10)):
        size = s.between(0.08, 0.4) * s.choice([1, 1, 3]), s.between(0.06, 0.3), s.between(0.02, 0.1)
        spot = s.between(-0.6, 0.6), s.between(-0.6, 0.6), 0
        s.box(F.STRUCTURE, size, spot, turn=s.between(0, 3), salt=k % 3)


def plant(s: Sketch) -> None:
    pot, height = s.between(0.25, 0.45), s.between(0.7, 1.8)
    s.box(F.THING, (pot, pot, pot), (0, 0, 0), (pot, pot, 0.06))
    s.drum(F.DARK, 0.03, 0.8 * height)
    for k in range(s.count(10, 18)):
        turn, length, z = 2.4 * k, s.between(0.3, 0.55), s.between(pot + 0.1, height)
        spot = -0.4 * length * math.sin(turn), 0.4 * length * math.cos(turn), z
        s.box(F.LEAF, (0.45 * length, length, 0.05), spot, 1.0, s.between(-0.5, 1.1), turn)


def lamp(s: Sketch) -> None:
    height, shade = s.between(1.3, 1.7), s.between(0.3, 0.48)
    if s.chance(0.5):
        height = s.between(0.85, 1.05)
        s.ball(F.THING, 0.17, height - 0.52, (0, 0, 0.55))
        s.label = "table"
        _table(s, 0.48, 0.45, 0.55, 0.3)
        s.label = "clutter"
    else:
        s.drum(F.METAL, 0.28, 0.03)
        s.drum(F.METAL, 0.03, height)
    s.drum(F.SHADE, shade, 0.27, (0, 0, height))
    s.lamp = height + 0.15


def heap(s: Sketch) -> None:
    """Boxes, bags, bins and machines."""
    z, width = 0.0, s.between(0.35, 1.0)
    for k in range(s.count(1, 3)):
        height, radius = s.between(0.25, 0.6), s.choice([SHARP, SHARP, 0.03, 0.15, (1.0, 1.0, 0.02)])
        size = width, min(width, s.between(0.35, 0.7)), height
        s.box(
            s.choice([F.THING, F.THING, F.METAL]),
            size,
            (0, 0, z),
            radius,
            turn=s.between(-0.3, 0.3) * k,
            salt=k,
        )
        z, width = z + height, width * s.between(0.65, 1)
    s.things(s.count(0, 2), width, 0.35, (0, 0, z))


def stairs(s: Sketch) -> None:
    steps, width = s.count(6, 11), s.between(0.9, 1.3)
    for k in range(steps):
        s.box(F.STRUCTURE, (0.28, width, 0.18 * (k + 1)), (0.28 * k, 0, 0))
        if k % 2 == 0:
            s.drum(F.METAL, 0.03, 0.8, (0.28 * k, width / 2 - 0.03, 0.18 * (k + 1)))
    s.rod(
        F.METAL, 0.05, (0, width / 2 - 0.03, 0.98), (0.28 * (steps - 1), width / 2 - 0.03, 0.18 * steps + 0.8)
    )


def rug(s: Sketch) -> None:
    width, depth = s.between(1.2, 3.2), s.between(0.9, 2.2)
    radius = ROUND if s.chance(0.15) else SHARP
    pile = s.between(0.005, 0.016)
    s.box(F.RUG, (width, depth, pile), radius=radius, salt=s.count(0, 1))
    s.box(F.RUG, (width - 0.3, depth - 0.3, pile + 0.002), radius=radius)


def tripod(s: Sketch) -> None:
    """What stands below a real 360° camera, or the disc that hides it."""
    if s.chance(0.5):
        s.label = "floor"
        s.drum(s.choice([F.DARK, F.PICTURE]), s.between(0.3, 0.6), 0.02)
        return
    s.drum(F.DARK, 0.04, 0.2, (0, 0, 0.4))
    for angle in (0, 2.094, 4.189):
        s.rod(F.DARK, 0.022, (0, 0, 0.45), (0.3 * math.cos(angle), 0.3 * math.sin(angle), 0.01))
