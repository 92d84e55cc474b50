"""What the configs of all networks share: plain values, a task, and JSON."""

import dataclasses
import json
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_args, get_origin

import numpy as np

from ..classes import checked_classes

if TYPE_CHECKING:  # it brings torch, for which a refused setting should not wait
    from ..tasks.base import Task

_LEFT_OUT = {"in_channels": 3, "task": None}  # of JSON, at these values: the first release had neither


class Settings:
    """The base of a model's config, which is a frozen dataclass."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    retired: ClassVar[tuple[str, ...]] = ()
    """Settings that stored files may hold, and that are no longer read."""

    name: str
    rank: int
    classes: tuple[str, ...]
    ignore_index: int | None
    task: "Task | None"
    """None for a class at each node, which `classes` and `ignore_index` then describe."""
    consistency_weight: float

    def __post_init__(self) -> None:
        values = vars(self)
        if self.task is None:
            values["classes"], values["ignore_index"] = checked_classes(self.classes, self.ignore_index)
        else:
            values.update(_described_by(self.task))
        for field in dataclasses.fields(self):
            values[field.name] = _plain(field.name, getattr(self, field.name), field.type)

    @property
    def least_parameters(self) -> int:
        """A lower bound that is known without building the network."""
        return 0

    def to_json(self) -> str:
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        values["task"] = self.task and self.task.settings()
        return json.dumps(
            {k: v for k, v in values.items() if (k, v) not in _LEFT_OUT.items()}, default=_as_list
        )

    @classmethod
    def from_json(cls, text: str, task: "Task | None" = None) -> Self:
        """`task` stands in for the stored one, which is needed if that is a user's own."""
        from ..tasks.kinds import task_from

        stored, known = json.loads(text), {field.name: field for field in dataclasses.fields(cls)}
        if unknown := stored.keys() - known.keys() - {*cls.retired}:
            raise ValueError(f"it has the setting {min(unknown)!r}; upgrade so3uformer to read it.")
        values = {name: value for name, value in stored.items() if name in known and known[name].init}
        config = cls(**values | {"task": task or (task_from(stored["task"]) if "task" in stored else None)})
        if task and any(
            json.loads(config.to_json()).get(key) != stored.get(key) for key in ("task", "classes")
        ):
            raise ValueError(
                f"its task is {stored.get('task', 'a segmentation')}, unlike the one that was given."
            )
        return config


def _described_by(task: "Task") -> dict[str, Any]:
    from ..tasks.base import Task
    from ..tasks.labels import Labelling, SemanticSegmentation

    if not isinstance(task, Task):
        raise ValueError(f"task is a so3.Task, such as so3.Regression(1), not {task!r}.")
    if not isinstance(task, Labelling):
        return {"classes": (), "ignore_index": None}
    is_default = type(task) is SemanticSegmentation
    return {"classes": task.classes, "ignore_index": task.ignore_index, "task": None if is_default else task}


def _as_list(value: Any) -> Any:
    """For what a user's task holds beside plain values: arrays by their numbers, the rest by its type."""
    return np.asarray(value).tolist() if np.asarray(value).dtype != object else type(value).__name__


def _plain(name: str, value: Any, kind: Any) -> Any:
    """`value` as Python's own type, since NumPy's do not go into JSON."""
    if get_origin(kind) is tuple:
        if isinstance(value, str) or not np.iterable(value):
            raise ValueError(f"{name} is a list of numbers, not {value!r} alone.")
        return tuple(_plain(f"each of {name}", item, get_args(kind)[0]) for item in value)
    if kind == int | None:
        return None if value is None else _plain(name, value, int)
    accepted: dict[type, tuple[Any, str]] = {
        bool: (np.bool_ | Integral, "true or false"),
        int: (Integral, "a whole number"),
        float: (Real, "a number"),
    }
    if kind not in accepted:
        return str(value) if isinstance(value, str) else value
    if not isinstance(value, accepted[kind][0]):
        raise ValueError(f"{name} must be {accepted[kind][1]}, not {value!r}.")
    return kind(value)
