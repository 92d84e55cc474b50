"""What a training run has made so far."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .config import TrainConfig


@dataclass(repr=False)
class Run:
    """The result of `train`, and the argument of its callback."""

    model: Any
    """The model that was given, trained in place: the last weights."""
    config: TrainConfig
    steps: int
    """The length of the whole run."""
    out: Path | None = None
    step: int = 0
    """The steps taken."""
    history: list[dict[str, float]] = field(default_factory=list)
    """Records of `step`, `seconds`, `learning_rate`, and the means since the record before of `loss`,
    `segmentation`, `consistency`, `up`, `iou` and `gradient_norm`. A validation adds `base_miou`, `so3_miou`
    and, for a model that infers up, its median `up_error` in degrees.
    A mean is NaN if every one of its steps was skipped."""
    best: Any | None = None
    """A copy of the model, on the CPU, at the validation with the highest base mIoU; None before any."""
    best_record: dict[str, float] | None = None
    """The record of that validation."""
    interrupted: bool = False

    def curve(self, name: str) -> tuple[list[int], list[float]]:
        """The steps at which a quantity of the history was recorded, and its values."""
        records = [record for record in self.history if math.isfinite(record.get(name, math.nan))]
        return [int(record["step"]) for record in records], [record[name] for record in records]

    def __repr__(self) -> str:
        parts = [f"{self.model.config.name}, step {self.step} of {self.steps}"]
        if self.interrupted:
            parts.append("interrupted")
        if self.history:
            parts.append(f"loss {self.history[-1]['loss']:.3f}")
        if best := self.best_record:
            parts.append(f"best validation mIoU {best['base_miou']:.1f} at step {best['step']}")
        return f"Run({', '.join(parts)})"
