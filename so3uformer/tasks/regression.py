"""Numbers at each node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from .. import limits
from .base import Task
from .losses import Loss, squared_error


@dataclass(frozen=True)
class Regression(Task):
    """`outputs` scalars at each node, trained by squared error, and scored by RMSE and MAE in their own unit.

    A dataset's targets are floats of shape (nodes, outputs), or (nodes,) for one. NaN is no target.
    """

    outputs: int = 1

    metric = "RMSE"
    higher_is_better = False

    def __post_init__(self) -> None:
        vars(self)["outputs"] = limits.whole_number("the number of outputs", self.outputs, 1, limits.WIDTH)

    def fit(self, classes: Sequence[str], ignore_index: int | None) -> Self:
        if len(classes):
            raise ValueError(
                f"the model is for a regression, and the dataset has classes, such as {classes[-1]!r}"
            )
        return self

    def targets(self, y: Tensor, nodes: int) -> Float[Tensor, "batch nodes outputs"]:
        if not y.is_floating_point():
            raise ValueError(f"a regression's targets are floats, not {y.dtype}, which would be classes")
        y = y[..., None] if y.ndim == 2 else y
        if y.shape[1:] != (nodes, self.outputs):
            raise ValueError(
                f"this regression needs targets of shape {(nodes, self.outputs)}, not {tuple(y.shape[1:])}"
            )
        return y.float()

    def has_target(self, targets: Tensor) -> bool:
        return not targets.isnan().all()

    def losses(self) -> Mapping[str, Loss]:
        return {"regression": squared_error}

    def tally(self, answers: Tensor, targets: Tensor, areas: Tensor) -> Float[Tensor, "3"]:
        known = ~targets.isnan()
        errors = (answers.double() - targets).where(known, 0)
        return torch.stack([errors.square().sum(), errors.abs().sum(), known.sum()])

    def scores(self, tally: np.ndarray) -> dict[str, float]:
        squared, absolute = tally[:2] / (tally[2] or np.nan)
        return {"RMSE": float(np.sqrt(squared)), "MAE": float(absolute)}
