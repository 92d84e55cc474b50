"""What can be painted on the sphere: one colour, number or label for each node."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Float32, Integer, UInt8

from so3uformer.classes import UNLABELLED
from so3uformer.geometry import principal_components, rank_of
from so3uformer.geometry.arrays import as_numpy, is_masked
from so3uformer.palette import class_colours

PALETTE = {
    "blue": "#0072b2", "orange": "#e69f00", "green": "#009e73", "red": "#d55e00", "purple": "#cc79a7",
    "sky": "#56b4e9", "yellow": "#f0e442", "grey": "#8a909c",
}  # fmt: skip
"""Okabe and Ito's colour-blind-safe set. A colour is one of these names, "#rrggbb", or "ink" (the text's)."""


_OWN_COLOURS = {
    "baseline": "orange",
    "paper": "blue",
    "steered": "green",
    "upright": "purple",
    "photo": "sky",
}
COLOURS = {name: PALETTE[colour] for name, colour in _OWN_COLOURS.items()}
"""The colour that each bundled model has in every chart."""

_SPREAD = 4.5  # standard deviations from black to full
Names = Sequence[str] | Mapping[int, str]


def colours_for(names: Collection[str]) -> dict[str, str]:
    """Models or runs keep the colour of their name, if it has one, and the others share out the rest."""
    taken = {_OWN_COLOURS.get(name) for name in names}
    spare = cycle(colour for colour in (*_OWN_COLOURS.values(), "red", "yellow") if colour not in taken)
    return {name: _OWN_COLOURS.get(name) or next(spare) for name in names}


@cache
def colour_map(name: str) -> UInt8[np.ndarray, "256 3"]:
    """One of matplotlib's colour maps, as a table."""
    from matplotlib import colormaps

    return colormaps.get_cmap(name)(np.linspace(0, 1, 256), bytes=True)[:, :3]


def class_map(name: str, count: int) -> UInt8[np.ndarray, "count 3"]:
    """Colours for classes: a short list such as "tab10" in its order, and any other map from end to end."""
    from matplotlib import colormaps

    chosen = colormaps.get_cmap(name)
    return chosen(np.arange(count) if count <= chosen.N <= 20 else np.linspace(0, 1, count), bytes=True)[
        :, :3
    ]


def as_values(values: Any) -> np.ndarray:
    """`as_numpy`, but masked integers keep their mask: each kind of field has its own way to show a gap."""
    return values if is_masked(values) and values.dtype.kind != "f" else as_numpy(values)


def _as_bytes(colours: Any) -> UInt8[np.ndarray, "n 3"]:
    colours = np.ma.filled(as_values(colours), 0)
    if colours.ndim != 2 or colours.shape[1] != 3:
        raise ValueError(f"colours have shape (n, 3), not {colours.shape}")
    if colours.dtype == np.uint8:
        return colours
    low, high = colours.min(), colours.max()
    if np.isnan(low) and not np.isnan(colours).all():  # black, like the invalid part of a photograph
        return _as_bytes(np.where(np.isnan(colours).any(axis=1, keepdims=True), 0, colours))
    if not -1e-3 <= low <= high <= 1 + 1e-3:
        raise ValueError(f"colours are uint8, or floats in [0, 1]; these run from {low:.3g} to {high:.3g}")
    return (colours.clip(0, 1) * 255 + 0.5).astype(np.uint8)


def _listed(names: Names) -> tuple[str, ...]:
    if isinstance(names, str):
        raise ValueError(f"classes are a list of names, not the one text {names!r}")
    if not isinstance(names, Mapping):
        return tuple(map(str, names))
    if not all(isinstance(key, Integral) and 0 <= key < 2**16 for key in names):
        raise ValueError(
            f"classes map ids, from 0, to names, as in {{0: 'sea'}}; these keys are {list(names)}"
        )
    return tuple(str(names.get(key, "")) for key in range(max(names, default=-1) + 1))


def _one_per_node(values: Any, what: str) -> np.ndarray:
    values = as_values(values)
    if values.ndim != 1:
        raise ValueError(f"{what} have shape (nodes,), not {values.shape}")
    return values


@dataclass(init=False, eq=False)
class Colours:
    """A picture, (nodes, 3), as uint8 or floats in [0, 1]. Blended between nodes unless `smooth` is off.

    A colour that is NaN or masked is black.
    """

    values: UInt8[np.ndarray, "nodes 3"]
    rank: int
    smooth: bool

    def __init__(self, values: Any, smooth: bool = True) -> None:
        self.values = _as_bytes(values)
        self.rank = rank_of(len(self.values))
        self.smooth = smooth

    def rgba(self) -> UInt8[np.ndarray, "nodes 4"]:
        return np.pad(self.values, ((0, 0), (0, 1)), constant_values=255)


@dataclass(init=False, eq=False)
class Scalars:
    """A number for each node's cell, with a colour bar headed `name`. NaN or a mask leaves it unpainted.

    By default `limits` span the data; if it has both signs they are centred on 0, with a diverging `cmap`.
    """

    values: Float32[np.ndarray, " nodes"]
    rank: int
    name: str
    limits: tuple[float, float]
    palette: UInt8[np.ndarray, "256 3"]

    def __init__(
        self, values: Any, name: str = "", limits: tuple[float, float] | None = None, cmap: str | None = None
    ) -> None:
        self.values = as_numpy(_one_per_node(values, "scalars").astype(np.float32))
        self.rank = rank_of(len(self.values))
        self.name = name
        if limits is None:
            finite = self.values[np.isfinite(self.values)]
            low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
            if low < 0 < high:
                low, high = min(low, -high), max(high, -low)
            limits = (low, high) if low < high else (low - (abs(low) or 1), high + (abs(low) or 1))
        if not limits[0] < limits[1]:
            raise ValueError(f"limits are (low, high) with low < high, not {limits}")
        self.limits = (float(limits[0]), float(limits[1]))
        self.palette = colour_map(cmap or ("RdBu_r" if limits[0] < 0 < limits[1] else "viridis"))

    def rgba(self) -> UInt8[np.ndarray, "nodes 4"]:
        position = np.interp(np.nan_to_num(self.values), self.limits, (0, 255)).round().astype(int)
        return np.column_stack([self.palette[position], ~np.isnan(self.values) * np.uint8(255)])


@dataclass(init=False, eq=False)
class Labels:
    """A class for each node's cell, never blended, with a legend of the `names` that are not empty.

    `names` are in the order of the ids, or a mapping from ids, which may leave some out.
    Masked and negative ids are left unpainted, as is `UNLABELLED` (255) unless there are more classes.
    `colours` are names as in `PALETTE`, or an (n, 3) array; by default, the library's class colours.
    """

    values: Integer[np.ndarray, " nodes"]
    rank: int
    names: tuple[str, ...]
    palette: UInt8[np.ndarray, "classes 3"]

    def __init__(self, values: Any, names: Names = (), colours: Any = None) -> None:
        values, by_id = _one_per_node(values, "labels"), isinstance(names, Mapping)
        names = _listed(names)
        if values.dtype.kind not in "biu":
            raise ValueError(f"labels are integers or booleans, not {values.dtype}")
        self.rank = rank_of(len(values))
        if values.dtype == bool:
            values, names = values.astype(np.uint8), names or ("false", "true")
            colours = ("#d5d9e0", "red") if colours is None else colours
        if is_masked(values):
            values = np.ma.filled(values.astype(np.int64), -1)
        top = int(values.max(initial=0, where=values != np.int64(UNLABELLED)))
        names += ("",) * by_id * (top + 1 - len(names))
        count = len(names) or (top + 1 if colours is None else len(colours))
        if top >= count:
            raise ValueError(f"label {top} has no name or colour: only {count} were given")
        if count > max(len(values), 2**16):
            raise ValueError(f"label {top} is too large for a class id: convert it to float for a colour bar")
        self.values = values.astype(
            np.uint8 if top <= UNLABELLED and values.min() >= 0 else np.int32, copy=False
        )
        self.names = tuple(map(str, names or (range(count) if count <= 20 and colours is None else ())))
        if colours is None:
            colours = np.resize(class_colours(min(count, UNLABELLED)), (count, 3))
        elif isinstance(colours[0], str):
            colours = np.array([list(bytes.fromhex(PALETTE.get(c, c)[1:])) for c in colours], np.uint8)
        if len(colours) < count:
            raise ValueError(f"{count} classes need as many colours, not {len(colours)}")
        self.palette = _as_bytes(colours)[:count]

    def rgba(self) -> UInt8[np.ndarray, "nodes 4"]:
        painted = (self.values >= 0) & (self.values < len(self.palette))
        return np.column_stack([self.palette[np.where(painted, self.values, 0)], painted * np.uint8(255)])


Field = Colours | Scalars | Labels


def component_colours(features: Any, of: Any = None) -> Colours:
    """The three main components of (nodes, channels) features, or those of the field `of`, as RGB."""
    return Colours((0.5 + principal_components(features, 3, of) / _SPREAD).clip(0, 1), smooth=False)
