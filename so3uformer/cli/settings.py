"""The options of the commands that train: the fields of `TrainConfig`, and changes to the model."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, get_origin, get_type_hints

from cyclopts import CycloptsError, Parameter, convert

from ..training.config import TrainConfig, check_choice

Overrides = Annotated[tuple[str, ...], Parameter(name="--set")]
TaskName = Literal["segmentation", "depth"]

if TYPE_CHECKING:
    from ..models.base import Model

    Settings = dict[str, Any] | None
else:
    # Unlike the dataclass itself, this holds only the options that were given; the preset has the rest.
    _Given = TypedDict("_Given", get_type_hints(TrainConfig), total=False)
    _Given.__doc__ = TrainConfig.__doc__
    Settings = Annotated[_Given | None, Parameter(name="*", group="Recipe (the preset's, unless given)")]


def parse_overrides(assignments: Sequence[str], variant: str = "paper") -> dict[str, Any]:
    """`NAME=VALUE` pairs as overrides of `build`. A list is written with commas."""
    from ..models.config import config_type

    config = config_type(variant)
    kinds: dict[str, Any] = {
        field.name: field.type for field in fields(config) if field.init and field.name != "task"
    }
    overrides = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as rank=6, not {assignment!r}")
        name = name.replace("-", "_")
        check_choice("the NAME of --set", name, tuple(kinds))
        try:
            overrides[name] = convert(
                kinds[name], text.split(",") if get_origin(kinds[name]) is tuple else [text]
            )
        except CycloptsError:
            raise ValueError(
                f"--set {name} cannot be {text!r}; its default is {getattr(config(), name)}"
            ) from None
    return overrides


def check_task(model: "Model", task: TaskName | None) -> None:
    """Stored weights know their task, so `--task` can only confirm it."""
    from .. import Depth, SemanticSegmentation

    if task and not isinstance(model.task, Depth if task == "depth" else SemanticSegmentation):
        raise ValueError(f"--task is {task}, and these weights are for {type(model.task).__name__}")
