"""The contract of a task."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int64, Shaped
from torch import Tensor

from .losses import Loss
from .report import Report


class Turn(NamedTuple):
    """A rotation or mirror for each panorama of a batch, or one for all, as it acts on tensors."""

    node_maps: Int64[Tensor, "#batch nodes"]
    matrices: Float[Tensor, "#batch 3 3"]

    def move(self, field: Shaped[Tensor, "batch nodes *channels"]) -> Shaped[Tensor, "batch nodes *channels"]:
        """Give each node the value of the node nearest to where it came from (Eq. 18)."""
        if len(self.node_maps) == 1:
            return field.index_select(1, self.node_maps[0])
        return field.gather(1, self.node_maps[(..., *[None] * (field.ndim - 2))].expand_as(field))

    def vectors(self, v: Float[Tensor, "batch *more 3"]) -> Float[Tensor, "batch *more 3"]:
        """R·v, for one vector or for one at each node."""
        return (self.matrices[(slice(None), *[None] * (v.ndim - 2))] * v[..., None, :]).sum(-1).to(v.dtype)


class Task(ABC):
    """What a model is to learn. Your own sets `outputs` and `metric`, and writes `losses` and `tally`.

    A model gives (batch, nodes, outputs) if `per_node`, and otherwise (batch, outputs).
    """

    outputs: int
    metric: str
    """The name of the main score, such as "mIoU"."""
    higher_is_better = True
    per_node = True
    mirrors = True
    """Whether `turn` gives the right targets for a mirrored picture, so that training may flip it."""
    report: type[Report] = Report

    def fit(self, classes: Sequence[str], ignore_index: int | None) -> Self:
        """The task as it applies to a dataset with these classes, which may be none. Refuse a misfit here."""
        return self

    def targets(self, y: Tensor, nodes: int) -> Tensor:
        """A batch of a dataset's targets, checked, in the one form that the other methods take."""
        return y

    def has_target(self, targets: Tensor) -> bool:
        """Whether there is anything in them to learn or to score."""
        return True

    def turn(self, targets: Tensor, turn: Turn) -> Tensor:
        """The targets, or the outputs, of the turned pictures. By default they move with their nodes."""
        return turn.move(targets) if self.per_node else targets

    @abstractmethod
    def losses(self) -> Mapping[str, Loss]:
        """The terms that are added up to train, each a function of (outputs, targets).

        One returns its mean over the panoramas that it was given or, if they do not all count alike, `Sums`.
        """

    def decide(self, outputs: Tensor) -> Tensor:
        """The answer that outputs stand for."""
        return outputs

    @abstractmethod
    def tally(self, answers: Tensor, targets: Tensor, areas: Float[Tensor, " nodes"]) -> Tensor:
        """Sums over a batch from which `scores` follow. By default two: a total, and what to divide it by."""

    def scores(self, tally: np.ndarray) -> dict[str, float]:
        """The scores of tallies that were added up, `metric` among them; NaN where nothing was counted."""
        return {self.metric: float(tally[0] / tally[1]) if tally[1] else np.nan}

    def settings(self) -> dict[str, Any]:
        """What tells this task from another, for a weight file or a run folder."""
        fields: Sequence[dataclasses.Field[Any]] = (
            dataclasses.fields(self) if dataclasses.is_dataclass(self) else ()
        )
        return {"kind": type(self).__name__, **{f.name: getattr(self, f.name) for f in fields if f.init}}
