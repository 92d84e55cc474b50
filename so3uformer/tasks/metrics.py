"""Confusion matrices, intersection over union, and the error of a direction."""

import numpy as np
import torch
from jaxtyping import Float, Integer, Shaped
from numpy.typing import ArrayLike
from torch import Tensor

from ..classes import UNLABELLED
from ..geometry.arrays import gaps_of, is_masked


def confusion_matrix(
    predicted: Integer[Tensor, "*shape"],
    truth: Integer[Tensor, "*shape"],
    n_classes: int,
    weights: Float[Tensor, "..."] | None = None,
) -> Shaped[Tensor, "true predicted"]:
    """Count the nodes of each true and predicted class, or add up their `weights` (which broadcast).

    Nodes whose truth is `UNLABELLED` are dropped.
    """
    cells = n_classes**2
    cell = torch.where(truth == UNLABELLED, cells, truth.int() * n_classes + predicted.int())
    if weights is not None:
        weights = weights.expand(cell.shape).flatten()
    return torch.bincount(cell.flatten(), weights, minlength=cells + 1)[:cells].view(n_classes, n_classes)


def class_iou(confusion: Shaped[np.ndarray, "*batch true predicted"]) -> Float[np.ndarray, "*batch classes"]:
    """Intersection over union in percent; NaN for a class absent from both truth and prediction."""
    intersection = np.diagonal(confusion, axis1=-2, axis2=-1)
    union = confusion.sum(-1) + confusion.sum(-2) - intersection
    return 100 * intersection / np.where(union > 0, union, np.nan)


def mean_present(values: Float[np.ndarray, "..."], axis: int = -1) -> Float[np.ndarray, "..."]:
    """The mean of the values that are not NaN; NaN, with no warning, where there is none."""
    count = np.isfinite(values).sum(axis)
    return np.nansum(values, axis) / np.where(count > 0, count, np.nan)


def mean_iou(
    predicted: ArrayLike | Tensor, truth: ArrayLike | Tensor, n_classes: int, *, only: ArrayLike | None = None
) -> float:
    """The paper's mIoU, in percent, of two label arrays of one shape.

    Nodes whose truth is `UNLABELLED` are dropped, as are masked ones, and a class absent from both arrays is
    left out of the mean. NaN if no node is labelled.

    With `only`, the mean is over those classes, whatever is predicted. That suits a single picture, where one
    stray node of an absent class would move the paper's mean by several points.

    >>> mean_iou([0, 0, 1, 1], [0, 1, 1, 255], n_classes=3)
    50.0
    """
    guess, true = (
        x.cpu() if isinstance(x, Tensor) else torch.tensor(np.array(x)) for x in (predicted, truth)
    )
    if guess.shape != true.shape:
        raise ValueError(f"predicted has shape {tuple(guess.shape)}, but truth has {tuple(true.shape)}")
    if is_masked(predicted) or is_masked(truth):
        kept = ~torch.tensor(gaps_of(predicted) | gaps_of(truth))
        guess, true = guess[kept], true[kept]
    check_labels(guess, n_classes, "predicted", where=true != UNLABELLED)
    check_labels(true, n_classes, "truth", where=true != UNLABELLED)
    ious = class_iou(confusion_matrix(guess, true, n_classes).numpy())
    return float(mean_present(ious if only is None else np.nan_to_num(ious)[np.asarray(only, int)]))


def check_labels(labels: Tensor, n_classes: int, name: str, where: Tensor) -> None:
    """Refuse anything but class indices at the places marked by `where`."""
    if labels.is_floating_point():
        raise ValueError(f"{name} must hold integer class indices, not {labels.dtype}")
    labels = labels if labels.dtype == torch.uint8 and n_classes <= UNLABELLED else labels.long()
    wrong = where & ((labels < 0) | (labels >= n_classes))
    if wrong.any():
        raise ValueError(
            f"{name} holds the label {int(labels[wrong][0])}, but there are {n_classes} classes, and "
            f"{UNLABELLED} for no label"
        )


def up_error(inferred: Float[Tensor, "*batch 3"], true: Float[Tensor, "*batch 3"]) -> Float[Tensor, "*batch"]:
    """The angle in degrees. NaN where true up is zero; 90, as for a guess, where none was inferred."""
    inferred, true = inferred.float(), true.float()
    angle = torch.atan2(torch.linalg.cross(inferred, true).norm(dim=-1), (inferred * true).sum(-1)).rad2deg()
    return angle.where(inferred.any(-1), 90.0).where(true.any(-1), torch.nan)
