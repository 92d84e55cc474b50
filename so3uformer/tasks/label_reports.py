"""What a report adds where the answers are classes."""

import math
from typing import Any, Protocol, cast

import numpy as np
from jaxtyping import Float, Int64

from .metrics import class_iou, mean_present
from .report import Report
from .tables import Table, percent


class _HasClasses(Protocol):
    classes: tuple[str, ...]


class LabelReport(Report):
    """A report with confusion matrices, whose rows are the truth."""

    @property
    def classes(self) -> tuple[str, ...]:
        return cast(_HasClasses, self.task).classes

    @property
    def confusions(self) -> Int64[np.ndarray, "views true predicted"]:
        return self.tallies[:, 0].astype(np.int64)

    @property
    def confusion(self) -> Int64[np.ndarray, "true predicted"]:
        """Counts over the whole dataset, with no rotation."""
        return self.confusions[0]

    def _details(self) -> dict[str, Any]:
        return super()._details() | {"classes": self.classes, "confusion": self.confusion}

    def _text(self, score: float) -> str:
        return percent(score)


class SegmentationReport(LabelReport):
    """The paper's figures, by name."""

    @property
    def base_miou(self) -> float:
        """The mIoU with no rotation."""
        return self.base

    @property
    def so3_miou(self) -> float:
        """The mean of `rotation_mious`."""
        return self.so3

    @property
    def rotation_mious(self) -> Float[np.ndarray, " rotations"]:
        """The mIoU under each rotation."""
        return self.rotation_scores

    @property
    def base_area_miou(self) -> float:
        """`base_miou` with each node or pixel counted by its area."""
        return self.scores["area mIoU"][0]

    @property
    def so3_area_miou(self) -> float:
        """`so3_miou` with each node or pixel counted by its area."""
        return self.scores["area mIoU"][1]

    @property
    def class_iou(self) -> dict[str, float]:
        """The IoU with no rotation of each class that occurs."""
        return self._by_class(class_iou(self.confusion))

    @property
    def so3_class_iou(self) -> dict[str, float]:
        """The IoU of each class that occurs, averaged over the rotations."""
        return self._by_class(mean_present(class_iou(self.confusions[1:]), axis=0))

    def _details(self) -> dict[str, Any]:
        details = super()._details()
        curves = {f"{axis}_mious": details.pop(f"{axis}_scores") for axis in ("rotation", "tilt")}
        return curves | {"class_iou": self.class_iou, "so3_class_iou": self.so3_class_iou} | details

    def _tables(self) -> list[Table]:
        summary = [
            [way, *map(percent, self.scores[name])]
            for way, name in (("by count", "mIoU"), ("by area", "area mIoU"))
        ]
        base, turned = self.class_iou, self.so3_class_iou
        present = [name for name in self.classes if name in base or name in turned]
        by_class = [[name, percent(base.get(name)), percent(turned.get(name))] for name in present]
        return [
            Table(["mIoU", "base", "SO(3)"], summary + self._spread()),
            Table(["class IoU", "base", "SO(3)"], by_class),
            *self._tilt_table(),
        ]

    def _by_class(self, scores: np.ndarray) -> dict[str, float]:
        return {name: s for name, s in zip(self.classes, scores.tolist(), strict=True) if not math.isnan(s)}
