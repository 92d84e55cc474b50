"""The fixed-size records that describe a room. Lengths are in metres, z is up and the floor is at z = 0.

A `Catalogue` holds furniture and finishes. A `Scene` holds one room: the boxes of air that it is made of,
the catalogue's models as placed in it, its lights and its camera.
"""

from typing import Any

import numpy as np

# numba reads a record's fields as attributes, which a type checker cannot follow.
type Record = Any

MAX_SPACES, MAX_ITEMS, MAX_LIGHTS, MAX_PARTS = 24, 128, 24, 16_384
MAX_KINDS, MODELS_PER_KIND = 56, 32
MAX_FAMILIES, FINISHES_PER_FAMILY = 32, 512
PURPOSES = 7

SECTORS = 32
SHADOW_LIGHTS = 3
# Rows of `Scene.sectors`: what the camera sees, what is near to that, and what shades the sun and each light.
SEEN, NEARBY, SUNLIT, LIT = range(4)

# How a kind of model is placed. The plan places the built-in kinds itself.
BUILT_IN, AT_WALL, ON_WALL, ON_FLOOR, ON_CEILING = range(5)
# The shape of a floor's inlay, if it has one.
PANEL, CROSS, DISC = range(1, 4)


def _record(floats: str = "", vectors: str = "", integers: str = "", **others: Any) -> np.dtype:
    fields: list[Any] = [(name, *layout) for name, layout in others.items()]
    fields += [(name, np.float32) for name in floats.split()]
    fields += [(name, np.float32, 3) for name in vectors.split()]
    fields += [(name, np.int32) for name in integers.split()]
    return np.dtype(fields, align=True)


FINISH = _record(
    vectors="colour second",
    floats="cell_u cell_v stagger joint joint_shade variety checker motley ragged "
    "grain_u grain_v contrast cover stain gloss polish glow",
)
"""A procedural material. `finishes.PLAIN` explains each field."""

PART = _record(vectors="centre bounds axis_x axis_y axis_z core sharpness", integers="label family salt")
"""A box of half-size `core`, grown by an ellipsoid of radii 1 / `sharpness`. It fits in ± `bounds`."""

MODEL = _record(vectors="half", floats="lift lamp", integers="first count casters")
"""A run of parts, centred, its front towards +y. `lift` is the centre's height and `lamp` a bulb's, or 0.

The first `casters` parts cast shadows.
"""

KIND = _record(integers="mount seats", expected=(np.float32, PURPOSES), models=(MODEL, MODELS_PER_KIND))
"""Chairs, say: how they are placed, how many a room of each purpose has, and their models."""

CATALOGUE = _record(
    integers="kind_count",
    kinds=(KIND, MAX_KINDS),
    parts=(PART, MAX_PARTS),
    finishes=(FINISH, (MAX_FAMILIES, FINISHES_PER_FAMILY)),
)

SPACE = _record(
    vectors="low high", floats="pitch dado skirting", integers="style zone is_room accent vaulted"
)
"""A box of air: a room, a doorway or a window's recess. Only the lights of its `zone` reach it.

`pitch` is the mean slope of the ceiling, flat or `vaulted`, from a ridge along x. `dado` is the height of the
wall's lower finish, `accent` is the face (if any) with a finish of its own, and `style` chooses the finishes.
"""

ITEM = _record(vectors="centre half scale", floats="cos sin", integers="first count casters style space")
"""A model, scaled, turned about z and placed. `style` chooses its finishes."""

LIGHT = _record(vectors="position facing colour", floats="radius focus bounce reach", integers="zone")
"""A disc (`focus` 1) or a globe (0). Its bounced light is `bounce` times its colour, halved at `reach`."""

SCENE = _record(
    state=(np.uint64,),
    vectors="eye gain floor_tint wall_tint lamp_colour daylight sun sunlight "
    "inlay_centre inlay_half filter_axis",
    floats="fitting_step_x fitting_step_y fitting_x fitting_y fitting_round inlay_line patchiness "
    "shoulder gamma contrast saturation haze noise softness balance",
    integers="purpose space_count item_count light_count sun_first sun_last inlay on_tripod",
    spaces=(SPACE, MAX_SPACES),
    items=(ITEM, MAX_ITEMS),
    lights=(LIGHT, MAX_LIGHTS + 1),
    sectors=(np.uint8, (LIT + SHADOW_LIGHTS, SECTORS, 1 + MAX_ITEMS)),
)
"""One room. `sectors[row, k]` is a count, then the items in the k-th wedge round the camera or a light.

The sun shines through the spaces from `sun_first` up to `sun_last`. A camera `on_tripod` has no furniture
below it.
"""
