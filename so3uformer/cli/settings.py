"""The options of the commands that train: the fields of `TrainConfig`, and changes to the model."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, get_type_hints

from cyclopts import Parameter

from ..training.config import TrainConfig

Overrides = Annotated[tuple[str, ...], Parameter(name="--set")]

if TYPE_CHECKING:
    Settings = dict[str, Any] | None
else:
    # Unlike the dataclass itself, this holds only the options that were given; the preset has the rest.
    _Given = TypedDict("_Given", get_type_hints(TrainConfig), total=False)
    _Given.__doc__ = TrainConfig.__doc__
    Settings = Annotated[_Given | None, Parameter(name="*", group="Recipe (the preset's, unless given)")]


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """`NAME=VALUE` pairs as overrides of `build`. A value is JSON, or else a word."""
    overrides = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as rank=6, not {assignment!r}")
        try:
            value = json.loads(text.lower())
        except ValueError:
            value = text
        overrides[name.replace("-", "_")] = tuple(value) if isinstance(value, list) else value
    return overrides
