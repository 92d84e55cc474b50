"""What the configs of all networks share: plain values, a class list, and JSON."""

import dataclasses
import json
from numbers import Integral, Real
from typing import Any, Self, get_args, get_origin, get_type_hints

import numpy as np

from ..classes import INDOOR_CLASSES, UNLABELLED


class _UnlessOtherClasses(int):
    """The default `ignore_index`: the "unknown" of the indoor classes. A user's class 0 is a real class."""


UNKNOWN = _UnlessOtherClasses(0)


class Settings:
    """The base of a frozen dataclass with `classes` and `ignore_index`."""

    classes: tuple[str, ...]
    ignore_index: int | None

    def __post_init__(self) -> None:
        by_default = self.ignore_index is UNKNOWN
        for name, kind in _kinds(type(self)).items():
            object.__setattr__(self, name, _plain(name, getattr(self, name), kind))
        if by_default and self.classes != INDOOR_CLASSES:
            object.__setattr__(self, "ignore_index", None)
        if not 0 < len(self.classes) <= UNLABELLED:
            raise ValueError(f"A model has 1 to {UNLABELLED} classes, not {len(self.classes)}.")
        if self.ignore_index not in (None, *range(len(self.classes))):
            raise ValueError(f"ignore_index {self.ignore_index} is not a class.")

    def to_json(self) -> str:
        return json.dumps({name: getattr(self, name) for name in _kinds(type(self))})

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored, known = json.loads(text), {field.name: field for field in dataclasses.fields(cls)}  # type: ignore[arg-type]
        if unknown := stored.keys() - known.keys():
            raise ValueError(f"it has the setting {min(unknown)!r}; upgrade so3uformer to read it.")
        return cls(**{name: value for name, value in stored.items() if known[name].init})


def _kinds(config: type) -> dict[str, Any]:
    hints = get_type_hints(config)
    return {field.name: hints[field.name] for field in dataclasses.fields(config)}


def _plain(name: str, value: Any, kind: Any) -> Any:
    """`value` as Python's own type, since NumPy's do not go into JSON."""
    if get_origin(kind) is tuple:
        if isinstance(value, str) or not np.iterable(value):
            items = "names" if get_args(kind)[0] is str else "numbers"
            raise ValueError(f"{name} is a list of {items}, not {value!r} alone.")
        return tuple(_plain(f"each of {name}", item, get_args(kind)[0]) for item in value)
    if kind == int | None:
        return None if value is None else _plain(name, value, int)
    accepted: dict[type, tuple[Any, str]] = {
        bool: (np.bool_ | Integral, "true or false"),
        int: (Integral, "a whole number"),
        float: (Real, "a number"),
    }
    if kind not in accepted:
        return str(value)
    if not isinstance(value, accepted[kind][0]):
        raise ValueError(f"{name} must be {accepted[kind][1]}, not {value!r}.")
    return kind(value)
