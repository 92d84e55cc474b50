"""Materials, drawn from recipes. Classes share their paints and woods, so colour does not name them."""

from enum import IntEnum
from typing import Any

import numpy as np
from jaxtyping import Float

from .records import FINISH, FINISHES_PER_FAMILY

Family = IntEnum(
    "Family",
    "WALL ACCENT FLOOR CEILING TRIM PANEL FABRIC METAL STRUCTURE RUG BOOKS THING PICTURE BOARD LEAF DARK "
    "BULB SHADE CURTAIN SHEER VIEW LINEN",
    start=0,
)

Recipe = dict[str, Any]
"""Fields of a finish. A pair is a range to draw from, and a list offers choices."""

PLAIN: Recipe = {
    "colour": "pale",  # a palette
    "second": (0.8, 0.95),  # a palette, or a multiple of the first colour
    "cell_u": 0.0,  # the size of a plank, tile or book, if there is a grid
    "cell_v": None,  # None repeats the field before
    "stagger": 0.0,  # the shift from row to row, in cells
    "joint": 0.006,
    "joint_shade": (0.3, 0.7),
    "variety": 0.1,  # of brightness, from cell to cell
    "checker": 0.0,
    "motley": 0.0,  # how far each cell has a colour of its own
    "ragged": 0.0,  # how much of a cell's top may be missing
    "grain_u": (1.0, 6.0),  # features a metre
    "grain_v": None,
    "contrast": (0.2, 1.0),  # of the grain, which mixes the two colours
    "cover": 0.4,  # the second colour's share
    "stain": (0.0, 0.15),
    "gloss": (0.0, 0.3),
    "polish": 0.0,  # mirror reflection, on floors
    "glow": 0.0,
}

# Ranges of hue (in turns), saturation and value, as seen on a screen.
PALETTES = {
    "white": ((0.05, 0.2), (0.0, 0.08), (0.82, 0.95)),
    "pale": ((0.04, 0.16), (0.04, 0.3), (0.68, 0.92)),
    "pastel": ((-0.05, 0.68), (0.05, 0.3), (0.6, 0.9)),
    "grey": ((-0.4, 0.25), (0.0, 0.1), (0.35, 0.75)),
    "dark": ((-0.4, 0.15), (0.0, 0.3), (0.14, 0.38)),
    "black": ((-0.4, 0.15), (0.0, 0.25), (0.05, 0.16)),
    "wood": ((0.05, 0.11), (0.3, 0.65), (0.35, 0.85)),
    "brick": ((0.02, 0.08), (0.3, 0.6), (0.42, 0.72)),
    "muted": ((-0.08, 0.68), (0.15, 0.55), (0.28, 0.7)),
    "bright": ((-0.05, 0.68), (0.4, 0.8), (0.45, 0.82)),
    "green": ((0.16, 0.33), (0.25, 0.6), (0.25, 0.6)),
}
LIGHT = ["white", "white", "white", "pale", "pale", "pastel", "grey"]
STONE = ["white", "pale", "pale", "grey", "grey", "grey", "dark", "brick"]
ANY = ["white", "pale", "pastel", "grey", "grey", "dark", "dark", "wood", "muted", "muted", "bright"]

_PAINT = {"colour": LIGHT}
_COLOURED = {"colour": ANY}
_WOOD = {
    "colour": "wood",
    "second": (0.45, 0.75),
    "grain_u": (1, 3),
    "grain_v": (12, 40),
    "contrast": (0.6, 1.5),
}
_UPRIGHT_WOOD = _WOOD | {"grain_u": (12, 40), "grain_v": (1, 3), "gloss": (0.1, 0.7)}
_PLANKS = _WOOD | {
    "colour": ["wood"] * 5 + ["grey", "pale", "dark"],
    "cell_u": (0.5, 2.5),
    "cell_v": (0.07, 0.24),
    "stagger": (0.25, 0.45),
    "variety": (0.15, 0.8),
    "joint": (0.002, 0.007),
}
_PANELLING = _UPRIGHT_WOOD | {
    "cell_u": (0.1, 0.9),
    "cell_v": (1.0, 4.0),
    "variety": (0.1, 0.5),
    "joint": 0.012,
}
_TILES = {
    "colour": STONE,
    "second": (0.6, 0.95),
    "cell_u": (0.2, 0.9),
    "stagger": [0.0, 0.0, 0.5],
    "joint": (0.005, 0.018),
    "joint_shade": (0.25, 1.2),
    "variety": (0.03, 0.35),
    "contrast": (0.4, 2.0),
}
_CHECKS = _TILES | {"second": STONE, "checker": 1.0, "stagger": 0.0, "cover": 0.0, "contrast": 0.2}
_BRICKS = _TILES | {
    "colour": ["brick", "brick", "white", "grey", "pale"],
    "cell_u": (0.22, 0.45),
    "cell_v": (0.07, 0.18),
    "stagger": 0.5,
    "joint": 0.014,
    "joint_shade": (0.5, 1.6),
    "variety": (0.2, 0.7),
    "stain": (0.1, 0.7),
}
_CONCRETE = {
    "colour": ["grey", "grey", "pale"],
    "second": (0.5, 0.85),
    "contrast": (0.6, 1.8),
    "stain": (0.2, 0.8),
}
_SLABS = _CONCRETE | {"cell_u": (1.0, 3.5), "cell_v": (0.6, 3.0), "joint": 0.02, "variety": 0.2}
_PEELING = _CONCRETE | {
    "colour": LIGHT,
    "second": ["grey", "pale", "brick", "wood"],
    "grain_u": (0.6, 2),
    "contrast": (2, 8),
    "cover": (-0.8, 0.3),
}
_CLOTH = {"colour": ANY, "second": (0.6, 0.9), "grain_u": (5, 40), "gloss": 0.0, "stain": (0.1, 0.35)}
_PRINT = _CLOTH | {"second": ANY, "grain_u": (4, 14), "contrast": (2, 8), "cover": (-0.3, 0.5)}
_STRIPES = _CLOTH | {"cell_u": (0.06, 0.3), "cell_v": 9.0, "joint": (0.02, 0.05), "joint_shade": (0.5, 1.3)}
_CEILING_TILES = _PAINT | {
    "cell_u": [0.6, 0.6, 1.2],
    "cell_v": 0.6,
    "joint": (0.015, 0.035),
    "joint_shade": (0.4, 1.1),
}
_COFFERS = _PAINT | {"cell_u": (0.7, 2.0), "joint": (0.08, 0.25), "joint_shade": (0.4, 0.85)}
_SHEETING = {
    "colour": STONE,
    "cell_u": (0.12, 0.4),
    "cell_v": (2, 6),
    "joint": (0.04, 0.07),
    "stain": (0.1, 0.6),
}
_SHINY = {"gloss": (0.2, 1.0), "polish": [0.0, 0.0, 0.5, 1.2]}
_NOTICES = {
    "cell_u": (0.15, 0.35),
    "cell_v": (0.2, 0.4),
    "stagger": 0.37,
    "joint": 0.05,
    "motley": (0.3, 0.9),
}
_WRITING = {
    "grain_u": (9, 16),
    "grain_v": (14, 24),
    "contrast": (2, 5),
    "cover": (-1.4, -0.5),
    "gloss": (0.3, 1.0),
}

RECIPES: dict[Family, list[tuple[float, Recipe]]] = {
    Family.WALL: [
        (15, _PAINT),
        (2, _COLOURED),
        (1.5, _BRICKS),
        (1, _SLABS),
        (1, _PEELING),
        (1, _PANELLING),
        (0.7, _TILES),
        (0.6, _SHEETING),
        (0.4, _SLABS | {"cell_v": (0.6, 1.5), "joint": (0.06, 0.15), "variety": 0.7}),
        (0.5, _STRIPES | _PAINT),
        (0.5, _PRINT | _PAINT | {"second": LIGHT}),
    ],
    Family.ACCENT: [(4, _COLOURED), (2, _PANELLING), (1.5, _BRICKS), (1.5, _TILES), (1, _PRINT)],
    Family.FLOOR: [
        (5, _PLANKS | _SHINY),
        (0.7, _PLANKS | _SHINY | {"cell_u": (0.25, 0.5), "cell_v": None, "stagger": 0.0}),
        (4, _TILES | _SHINY),
        (0.7, _CHECKS | _SHINY),
        (2.5, _CLOTH),
        (0.7, _PRINT | {"second": (0.4, 0.8)}),
        (0.4, _PRINT),
        (2.5, _CONCRETE | _SHINY),
        (1, _SLABS),
        (0.5, _PEELING),
        (2, _COLOURED | _SHINY | {"stain": (0.1, 0.4)}),
        (0.7, _PAINT | _SHINY),
    ],
    Family.CEILING: [
        (9, {"colour": ["white", "white", "white", "pale"], "gloss": 0.0}),
        (3, _CEILING_TILES),
        (1, _COFFERS),
        (1.2, _PLANKS),
        (1.2, _SLABS),
        (0.5, _PEELING),
        (0.4, _BRICKS),
        (0.9, _COFFERS | {"colour": ["white", "pastel"], "glow": (0.2, 1.5), "joint_shade": (0.05, 0.3)}),
        (1.2, _SHEETING),
        (0.8, _SHEETING | {"cell_u": (0.6, 1.5), "cell_v": (1, 4), "joint": (0.08, 0.2), "variety": 0.5}),
        (1.2, {"colour": ["dark", "dark", "grey", "muted"]}),
    ],
    Family.TRIM: [(4, {"colour": "white"}), (3, _UPRIGHT_WOOD), (2, {"colour": ["dark", "grey"]})],
    Family.PANEL: [
        (3, _WOOD | {"gloss": (0.1, 0.9)}),
        (2, _UPRIGHT_WOOD),
        (3, _PAINT),
        (3, _COLOURED),
        (1, _UPRIGHT_WOOD | {"colour": ["dark", "black"]}),
    ],
    Family.FABRIC: [(6, _CLOTH), (2, _COLOURED | {"gloss": (0.3, 0.8)}), (1, _PRINT), (0.7, _STRIPES)],
    Family.METAL: [(1, {"colour": ["dark", "dark", "grey", "grey", "white"], "gloss": (0.5, 1.5)})],
    Family.STRUCTURE: [(3, _PAINT), (2, _CONCRETE), (2, _WOOD), (2, _COLOURED)],
    Family.RUG: [
        (3, _CLOTH),
        (2, _PRINT),
        (1, _STRIPES),
        (1, _CHECKS | {"cell_u": (0.08, 0.3), "second": ANY}),
        (1, _PRINT | _NOTICES | {"motley": 0.4}),
    ],
    Family.BOOKS: [
        (
            1,
            _COLOURED
            | {"cell_u": (0.025, 0.07), "cell_v": 0.3, "motley": (0.5, 1), "variety": 1.2, "ragged": 0.4},
        )
    ],
    Family.THING: [(5, _COLOURED), (2, _PAINT), (1, _PRINT), (1, _WOOD), (1, _COLOURED | _NOTICES)],
    Family.PICTURE: [
        (3, _PRINT | {"grain_u": (2, 7), "contrast": (1.5, 5), "stain": 0.9}),
        (1, _PRINT | _NOTICES),
    ],
    Family.BOARD: [
        (5, _WRITING | {"colour": "white", "second": ["dark", "muted"]}),
        (2, _WRITING | {"colour": ["dark", "green"], "second": "grey", "stain": 0.4}),
        (2, _NOTICES | {"colour": ["wood", "muted", "pale"]}),
    ],
    Family.LEAF: [(1, {"colour": "green", "second": (0.15, 0.4), "grain_u": (10, 25), "contrast": 3.0})],
    Family.DARK: [(1, {"colour": ["dark", "black"], "gloss": (0.1, 1.0)})],
    Family.BULB: [(1, {"colour": "white", "glow": (3, 8)})],
    Family.SHADE: [(1, {"colour": ["white", "pale"], "glow": (0.8, 3)})],
    Family.LINEN: [(3, _CLOTH | {"colour": "white", "grain_u": (2, 8)}), (1, _CLOTH | _PAINT), (1, _PRINT)],
    Family.CURTAIN: [(3, _CLOTH), (1, _PRINT), (1, _CLOTH | _PAINT)],
    Family.SHEER: [
        (1, _STRIPES | {"colour": "white", "glow": (0.25, 0.7), "joint_shade": 0.6, "variety": 0.4}),
        (1, {"colour": LIGHT, "glow": (0.15, 0.6), "cell_u": 9.0, "cell_v": (0.05, 0.1), "joint": 0.02}),
    ],
    Family.VIEW: [
        (
            3,
            {
                "colour": "green",
                "second": LIGHT,
                "grain_u": (1, 2.5),
                "contrast": 2.0,
                "cover": 0.1,
                "stain": 1.0,
            },
        ),
        (
            2,
            {
                "colour": STONE,
                "cell_u": (0.5, 1.5),
                "joint": 0.25,
                "joint_shade": 1.6,
                "variety": 0.9,
                "stain": 1.0,
            },
        ),
        (1, {"colour": "white"}),
    ],
}


def draw_finishes(family: Family, rng: np.random.RandomState) -> np.ndarray:
    """A family's finishes, with each recipe in proportion to its weight."""
    weights = np.cumsum([0] + [weight for weight, _ in RECIPES[family]])
    ends = np.round(weights / weights[-1] * FINISHES_PER_FAMILY).astype(int)
    finishes = np.zeros(FINISHES_PER_FAMILY, FINISH)
    for (_, recipe), run in zip(RECIPES[family], np.split(finishes, ends[1:-1]), strict=True):
        values: Any = None
        for name, rule in (PLAIN | recipe).items():
            if isinstance(rule, tuple):
                values = rng.uniform(rule[0], rule[1], len(run))
                if name == "second":
                    values = values[:, None] * run["colour"]
            elif name in ("colour", "second"):
                values = _colours([rule] if isinstance(rule, str) else rule, len(run), rng)
            elif isinstance(rule, list):
                values = rng.choice(rule, len(run))
            elif rule is not None:
                values = rule
            run[name] = values
    return finishes


def _colours(palettes: list[str], count: int, rng: np.random.RandomState) -> Float[np.ndarray, "count 3"]:
    """Linear RGB."""
    ranges = np.array([PALETTES[name] for name in palettes])[rng.randint(len(palettes), size=count)]
    hue, saturation, value = rng.uniform(ranges[..., 0], ranges[..., 1]).T[..., None]
    pure = np.clip(np.abs((6 * hue + [0, 4, 2]) % 6 - 3) - 1, 0, 1)
    return (value * (1 - saturation * (1 - pure))) ** 2.2
