"""What training minimises. The paper's objective is

    L = L_seg + λ·L_eq      (Eq. 20)

Here L_seg is the sum of the task's own terms, and a model that infers up has one more.
"""

from collections.abc import Mapping

import torch
from jaxtyping import Float
from torch import Tensor

from ..models.base import Model
from ..models.prediction import Output
from ..tasks.base import Task, Turn
from ..tasks.losses import Sums, inconsistency, up_misses
from .batches import Batch
from .config import TrainConfig

_IN_EVERY_RECORD = (
    "step",
    "seconds",
    "learning_rate",
    "loss",
    "consistency",
    "up",
    "gradient_norm",
    "skipped",
)


class Objective:
    """The named terms of the loss, and their weights."""

    def __init__(self, model: Model, task: Task, config: TrainConfig) -> None:
        losses = task.losses()
        if taken := losses.keys() & {*_IN_EVERY_RECORD}:
            raise ValueError(
                f"a task's loss cannot be named {min(taken)!r}, which a run's history already uses"
            )
        weights = {
            "consistency": model.config.consistency_weight,
            "up": config.up_weight,
            "iou": config.iou_weight,
        }
        self.weights = {name: weights.get(name, 1.0) for name in (*losses, "consistency", "up")}
        prepare = torch.compile if config.compile else lambda function: function
        self._losses = {name: prepare(loss) for name, loss in losses.items() if self.weights[name]}
        self._inconsistency, self._task = prepare(inconsistency), task

    def total(self, terms: Mapping[str, Float[Tensor, ""]]) -> Float[Tensor, ""]:
        """Eq. 20, of all its terms or of some."""
        return torch.stack([self.weights[name] * term for name, term in terms.items()]).sum()

    def supervised(self, output: Output, batch: Batch, up_penalty: Tensor | None = None) -> dict[str, Sums]:
        """The terms that compare the answer with the truth."""
        terms = {
            name: _as_sums(loss(output.logits, batch.targets), batch) for name, loss in self._losses.items()
        }
        return terms if output.up is None else terms | {"up": up_misses(output.up, batch.up, up_penalty)}

    def consistency(self, rotated: Output, output: Output, batch: Batch) -> dict[str, Sums]:
        """L_eq (Eqs. 18 and 19): the answer to the rotated tokens, against the rotated answer."""
        assert batch.node_map is not None and batch.matrix is not None
        target = self._task.turn(output.logits.detach(), Turn(batch.node_map, batch.matrix))
        return {"consistency": self._inconsistency(rotated.logits, target)}


def _as_sums(term: Tensor | Sums, batch: Batch) -> Sums:
    if isinstance(term, Sums):
        return term
    if term.ndim:
        raise ValueError(f"a loss term is one number, its mean, and not of shape {tuple(term.shape)}")
    return Sums.mean(term * len(batch.x), len(batch.x))
