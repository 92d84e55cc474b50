"""The tasks that a weight file can name."""

from typing import Any

from .base import Task
from .depth import Depth
from .labels import Classification, SemanticSegmentation
from .regression import Regression

BUILT_IN: dict[str, type[Task]] = {
    kind.__name__: kind for kind in (SemanticSegmentation, Classification, Regression, Depth)
}


def task_from(settings: dict[str, Any]) -> Task:
    """The task whose `settings()` these are."""
    fields = dict(settings)
    kind = fields.pop("kind")
    if kind not in BUILT_IN:
        raise ValueError(
            f"its task is {kind}, which is not one of this release's; pass yours to load as task=."
        )
    return BUILT_IN[kind](**fields)
