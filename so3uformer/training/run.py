"""What a training run has made so far."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from ..models.base import Model
from ..tasks.report import score_keys
from .config import TrainConfig


@dataclass(repr=False)
class Run:
    """The result of `train`, and the argument of its callback."""

    model: Model | None
    """The model that was given, trained in place: the last weights. None if `open_run` could not build it."""
    config: TrainConfig
    steps: int
    """The length of the whole run."""
    out: Path | None = None
    step: int = 0
    """The steps taken."""
    history: list[dict[str, float]] = field(default_factory=list)
    """Records of `step`, `seconds`, `learning_rate`, and the means since the record before of `loss`,
    the task's terms, `consistency`, `up` and `gradient_norm`. A validation adds the two `score_keys`
    and, for a model that infers up, its median `up_error` in degrees.
    A mean is NaN if every one of its steps was skipped."""
    best: Model | None = None
    """A copy of the model, on the CPU, at the validation with the best base score; None before any."""
    best_record: dict[str, float] | None = None
    """The record of that validation."""
    interrupted: bool = False
    name: str = ""
    """The model's."""
    metric: str = "mIoU"
    """The name of the task's score."""

    @property
    def score_keys(self) -> tuple[str, str]:
        """The validation scores' names in the history, such as "base_miou" and "so3_miou"."""
        return score_keys(self.metric)

    def curve(self, name: str) -> tuple[list[int], list[float]]:
        """The steps at which a quantity of the history was recorded, and its values."""
        records = [record for record in self.history if math.isfinite(record.get(name, math.nan))]
        return [int(record["step"]) for record in records], [record[name] for record in records]

    def origin(self, best: dict[str, float] | None = None) -> str:
        """In words, for a report: the last weights, or those of the `best` record."""
        which, step = ("best on validation", best["step"]) if best else ("last", self.step)
        return f"{which}, step {step} of {self.steps}"

    def __repr__(self) -> str:
        parts = [f"{self.name}, step {self.step} of {self.steps}"]
        if self.interrupted:
            parts.append("interrupted")
        if self.history:
            parts.append(f"loss {self.history[-1]['loss']:.3f}")
        if best := self.best_record:
            parts.append(
                f"best validation {self.metric} {best[self.score_keys[0]]:.3g} at step {best['step']}"
            )
        return f"Run({', '.join(parts)})"
