"""Tasks whose answers are classes: one for each node, or one for the whole sphere."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from ..classes import UNKNOWN, UNLABELLED, checked_classes
from .base import Task
from .label_reports import LabelReport, SegmentationReport
from .losses import Loss, cross_entropy, soft_iou
from .metrics import check_labels, class_iou, confusion_matrix, mean_present


@dataclass(frozen=True)
class Labelling(Task):
    """The base of both. A target is a class index, or `UNLABELLED`; the index of an ignored class is too."""

    classes: Sequence[str]
    ignore_index: int | None = UNKNOWN
    """The class that stands for "no label" and is never predicted: 0 of the indoor classes, else None."""

    def __post_init__(self) -> None:
        classes, ignore_index = checked_classes(self.classes, self.ignore_index)
        ignored = () if ignore_index is None else (ignore_index,)
        vars(self).update(classes=classes, ignore_index=ignore_index, outputs=len(classes), _ignored=ignored)

    @property
    def ignored(self) -> tuple[int, ...]:
        """`ignore_index`, and that of the dataset that the task was fitted to."""
        return vars(self)["_ignored"]

    def fit(self, classes: Sequence[str], ignore_index: int | None) -> Self:
        if len(classes) and tuple(classes) != self.classes:
            raise ValueError(
                f"the model has the classes {list(self.classes)}, but the dataset has {list(classes)}; "
                "model.with_classes(dataset.classes, dataset.ignore_index) has those, and keeps the weights "
                "of "
                "the ones that match"
            )
        if ignore_index is None or ignore_index in self.ignored:
            return self
        fitted = copy.copy(self)
        vars(fitted)["_ignored"] = (*self.ignored, ignore_index)
        return fitted

    def targets(self, y: Tensor, nodes: int) -> UInt8[Tensor, "batch *nodes"]:
        shape = (nodes,) if self.per_node else ()
        if y.is_floating_point():
            raise ValueError(
                f"the targets are {y.dtype}, and classes are integers; for numbers, use so3.Regression"
            )
        if y.shape[1:] not in (shape, (*shape, 1)):
            wanted = f"a class for each of {nodes} nodes" if self.per_node else "one class for each panorama"
            raise ValueError(
                f"{type(self).__name__} needs {wanted}, not targets of shape {tuple(y.shape[1:])}"
            )
        y = y.reshape(len(y), *shape)
        y = y if y.dtype == torch.uint8 else y.long()
        for index in self.ignored:
            y = y.masked_fill(y == index, UNLABELLED)
        if y.is_cpu:  # a look at a GPU's values would stall it
            check_labels(y, self.outputs, "the dataset", where=y != UNLABELLED)
        return y.to(torch.uint8)

    def has_target(self, targets: Tensor) -> bool:
        return bool((targets != UNLABELLED).any())

    def decide(self, outputs: Float[Tensor, "*shape classes"]) -> UInt8[Tensor, "*shape"]:
        """The class with the highest score, but never an ignored one."""
        if ignored := [index for index in self.ignored if 0 <= index < self.outputs]:
            outputs = outputs.clone()
            for index in ignored:
                outputs[..., index] = -torch.inf
        return outputs.max(dim=-1).indices.to(torch.uint8)

    def tally(self, answers: Tensor, targets: Tensor, areas: Tensor) -> Float[Tensor, "2 true predicted"]:
        """The confusion matrix by count, and by area."""
        counts = confusion_matrix(answers, targets, self.outputs).double()
        return torch.stack(
            [counts, confusion_matrix(answers, targets, self.outputs, areas) if self.per_node else counts]
        )


@dataclass(frozen=True)
class SemanticSegmentation(Labelling):
    """A class for each node, trained by cross-entropy and a soft IoU, and scored by mIoU in percent.

    A dataset's targets are integers of shape (nodes,).
    """

    metric = "mIoU"
    report = SegmentationReport

    def losses(self) -> Mapping[str, Loss]:
        return {"segmentation": cross_entropy, "iou": soft_iou}

    def scores(self, tally: np.ndarray) -> dict[str, float]:
        by_count, by_area = mean_present(class_iou(tally)).tolist()
        return {"mIoU": by_count, "area mIoU": by_area}


@dataclass(frozen=True)
class Classification(Labelling):
    """One class for the whole sphere, trained by cross-entropy, and scored by accuracy in percent.

    A dataset's target is one integer.
    """

    mirrors: bool = False
    """Whether a mirror keeps the class, so that training may flip pictures. It would turn b into d."""

    metric = "accuracy"
    per_node = False
    report = LabelReport

    def losses(self) -> Mapping[str, Loss]:
        return {"classification": cross_entropy}

    def scores(self, tally: np.ndarray) -> dict[str, float]:
        return {"accuracy": float(100 * tally[0].trace() / tally[0].sum()) if tally[0].any() else np.nan}
