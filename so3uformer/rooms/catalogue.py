"""All the kinds of model, and the catalogue of their shapes and finishes that rooms are furnished from."""

from collections.abc import Callable
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np

from . import fixtures, furniture
from .finishes import Family, draw_finishes
from .records import AT_WALL, BUILT_IN, CATALOGUE, MODELS_PER_KIND, ON_CEILING, ON_FLOOR, ON_WALL
from .sketch import Sketch

LIVING_ROOM, BEDROOM, OFFICE, CLASSROOM, CORRIDOR, HALL, WORKSHOP = range(7)
_MAX_CASTERS = 5


class Kind(NamedTuple):
    draw: Callable[[Sketch], None]
    label: str
    mount: int = BUILT_IN
    expected: tuple[float, ...] = (0,) * 7
    """How many to try to place in a room of each purpose."""
    seats: int = 0
    """On how many of its sides chairs are drawn up."""


# fmt: off
KINDS = (  # placed in this order                       living bed office class corridor hall workshop
    Kind(fixtures.balcony,    "wall",     ON_WALL,    (0.2, 0,   0,   0,   0,   2.0, 0.8)),
    Kind(furniture.bed,       "sofa",     AT_WALL,    (0,   1.4, 0,   0,   0,   0,   0)),
    Kind(furniture.kitchen,   "bookcase", AT_WALL,    (0.4, 0,   0.1, 0.1, 0,   0,   0.2)),
    Kind(fixtures.board,      "board",    ON_WALL,    (0.2, 0.3, 1.8, 2.5, 1.5, 0.7, 1.2)),
    Kind(furniture.sofa,      "sofa",     AT_WALL,    (1.2, 0.2, 0.4, 0.2, 0.5, 1.0, 0.2)),
    Kind(furniture.stairs,    "clutter",  AT_WALL,    (0.1, 0,   0,   0,   0.2, 0.4, 0.3)),
    Kind(furniture.bookcase,  "bookcase", AT_WALL,    (1.2, 0.6, 2.0, 1.2, 0.5, 0.4, 0.7)),
    Kind(furniture.rack,      "bookcase", AT_WALL,    (0,   0,   0.2, 0.1, 0.1, 0,   1.5)),
    Kind(furniture.table,     "table",    ON_FLOOR,   (0.7, 0.1, 0.7, 3.0, 0,   1.0, 0.8), seats=4),
    Kind(furniture.desk,      "table",    AT_WALL,    (0.3, 0.6, 2.0, 0.6, 0.2, 0.3, 1.8), seats=1),
    Kind(furniture.desk,      "table",    ON_FLOOR,   (0,   0,   1.2, 0.6, 0,   0.2, 0.8), seats=1),
    Kind(furniture.sofa,      "sofa",     ON_FLOOR,   (0.7, 0,   0.1, 0,   0,   1.0, 0)),
    Kind(furniture.cabinet,   "bookcase", AT_WALL,    (1.4, 1.5, 1.0, 0.6, 0.5, 0.4, 1.2)),
    Kind(furniture.armchair,  "sofa",     ON_FLOOR,   (1.0, 0.5, 0.2, 0,   0.1, 1.2, 0)),
    Kind(furniture.bench,     "sofa",     ON_FLOOR,   (0.2, 0.2, 0,   0.1, 0.3, 0.9, 0)),
    Kind(furniture.low_table, "table",    ON_FLOOR,   (1.0, 0.3, 0.1, 0,   0.1, 0.8, 0.2)),
    Kind(furniture.chair,     "chair",    ON_FLOOR,   (0.5, 0.5, 1.2, 1.5, 0.2, 1.0, 1.0)),
    Kind(furniture.chair,     "chair",    AT_WALL,    (0.5, 0.4, 0.6, 1.0, 2.0, 2.0, 0.5)),
    Kind(furniture.lamp,      "clutter",  AT_WALL,    (1.2, 1.5, 0.2, 0,   0.1, 0.4, 0)),
    Kind(furniture.plant,     "clutter",  AT_WALL,    (1.0, 0.4, 0.6, 0.3, 0.7, 1.6, 0.1)),
    Kind(furniture.heap,      "clutter",  AT_WALL,    (0.8, 0.8, 1.5, 1.0, 1.2, 1.0, 5.0)),
    Kind(furniture.heap,      "clutter",  ON_FLOOR,   (0.3, 0.3, 0.5, 0.3, 0.1, 0.6, 4.0)),
    Kind(furniture.stock,     "clutter",  ON_FLOOR,   (0,   0,   0,   0,   0,   0.1, 1.2)),
    Kind(furniture.railing,   "clutter",  ON_FLOOR,   (0,   0,   0,   0,   0.1, 1.0, 0.4)),
    Kind(furniture.person,    "clutter",  ON_FLOOR,   (0.1, 0,   0.1, 0.1, 0.1, 0.4, 0.1)),
    Kind(furniture.litter,    "clutter",  ON_FLOOR,   (0.1, 0.1, 0.1, 0,   0.2, 0.1, 1.5)),
    Kind(furniture.rug,       "floor",    ON_FLOOR,   (0.9, 0.7, 0.2, 0.1, 0.3, 0.4, 0.1)),
    Kind(fixtures.picture,    "clutter",  ON_WALL,    (3.0, 2.0, 1.5, 1.0, 3.0, 3.0, 0.7)),
    Kind(fixtures.appliance,  "clutter",  ON_WALL,    (2.0, 1.5, 2.0, 2.0, 2.5, 2.0, 4.0)),
    Kind(fixtures.pipes,      "clutter",  ON_WALL,    (0.1, 0.1, 0.3, 0.3, 1.0, 0.3, 3.0)),
    Kind(fixtures.wall_lamp,  "clutter",  ON_WALL,    (0.5, 0.6, 0,   0,   0.8, 1.2, 0.1)),
    Kind(fixtures.skylight,   "window",   ON_CEILING, (0,   0,   0,   0.1, 0.1, 0.4, 0.5)),
    Kind(fixtures.raft,       "ceiling",  ON_CEILING, (0.1, 0.1, 0.1, 0.2, 0.1, 1.5, 0.1)),
    Kind(fixtures.pendant,    "ceiling",  ON_CEILING, (1.2, 0.9, 0.3, 0.3, 0.7, 2.0, 1.5)),
    Kind(fixtures.vent,       "ceiling",  ON_CEILING, (0.5, 0.5, 1.5, 2.0, 1.5, 2.0, 0.5)),
    Kind(fixtures.window,     "window"),
    Kind(fixtures.curtains,   "window"),
    Kind(fixtures.door,       "door"),
    Kind(fixtures.door_frame, "door"),
    Kind(fixtures.open_door,  "door"),
    Kind(fixtures.opening,    "wall"),
    Kind(fixtures.partition,  "wall"),
    Kind(fixtures.column,     "column"),
    Kind(fixtures.beam,       "beam"),
    Kind(fixtures.truss,      "beam"),
    Kind(fixtures.rib,        "beam"),
    Kind(fixtures.soffit,     "ceiling"),
    Kind(fixtures.duct,       "ceiling"),
    Kind(furniture.tripod,    "clutter"),
)
# fmt: on


def kind_of(draw: Callable[[Sketch], None]) -> int:
    return [kind.draw for kind in KINDS].index(draw)


@cache
def draw_catalogue(seed: int) -> np.ndarray:
    """An array of one `CATALOGUE` record."""
    catalogues = np.zeros(1, CATALOGUE)
    catalogue, rng = catalogues[0], np.random.RandomState(seed)
    for family in Family:
        catalogue["finishes"][family] = draw_finishes(family, rng)

    catalogue["kind_count"] = len(KINDS)
    kinds = catalogue["kinds"][: len(KINDS)]
    for name in ("mount", "expected", "seats"):
        kinds[name] = [getattr(kind, name) for kind in KINDS]
    sketches, dice = [], Random(seed)
    for kind in KINDS:
        for _ in range(MODELS_PER_KIND):
            sketches.append(Sketch(dice, kind.label))
            kind.draw(sketches[-1])
    _pack(sketches, kinds["models"], catalogue["parts"])
    return catalogues


def _pack(sketches: list[Sketch], models: np.ndarray, parts: np.ndarray) -> None:
    counts = np.array([len(sketch.rows) for sketch in sketches])
    firsts, owner = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    rows = np.array([row for sketch in sketches for row in sketch.rows])

    # Each model's largest parts come first, and cast its shadows.
    area = np.sort(rows[:, 3:6])[:, 1:].prod(axis=1)
    area[
        np.isin(rows[:, 12], [Family.BULB, Family.SHADE, Family.SHEER, Family.VIEW, Family.LEAF, Family.RUG])
    ] = 0
    order = np.lexsort((-area, owner))
    rows, area = rows[order], area[order]

    centre, half = rows[:, :3], rows[:, 3:6] / 2
    radii = np.minimum(rows[:, 6:9], half)
    (cos_tilt, cos_turn), (sin_tilt, sin_turn) = np.cos(rows[:, 9:11].T), np.sin(rows[:, 9:11].T)
    x = np.stack([cos_turn, sin_turn, 0 * cos_turn], axis=1)
    y = np.stack([-sin_turn * cos_tilt, cos_turn * cos_tilt, sin_tilt], axis=1)
    axes = np.stack([x, y, np.cross(x, y)], axis=1)
    bounds = (np.abs(axes) * (half - radii)[..., None]).sum(axis=1) + np.linalg.norm(
        axes * radii[..., None], axis=1
    )
    low, high = np.minimum.reduceat(centre - bounds, firsts), np.maximum.reduceat(centre + bounds, firsts)
    middle = (low + high) / 2

    parts = parts[: len(rows)]
    parts["centre"], parts["bounds"] = centre - middle[owner], bounds
    parts["core"], parts["sharpness"] = half - radii, 1 / radii
    parts["axis_x"], parts["axis_y"], parts["axis_z"] = axes.swapaxes(0, 1)
    parts["label"], parts["family"], parts["salt"] = rows[:, 11:].T

    models["half"] = ((high - low) / 2).reshape(*models.shape, 3)
    casters = np.minimum(np.add.reduceat(area > 0.05, firsts), _MAX_CASTERS)
    lamps = np.array([sketch.lamp for sketch in sketches])
    fields = {"lift": middle[:, 2], "lamp": lamps, "first": firsts, "count": counts, "casters": casters}
    for name, values in fields.items():
        models[name] = values.reshape(models.shape)
