"""The terms of the objective.

Each is made of sums over the panoramas. So the parts of a batch, whether accumulated or on several processes,
give exactly the loss of the whole. None waits for the GPU.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int64, UInt8
from torch import Tensor

from ..classes import UNLABELLED


def quotient(values: Float[Tensor, "2"]) -> Float[Tensor, ""]:
    """A total over a count; 0 if nothing was counted."""
    return values[0] / values[1].where(values[1] > 0, 1)


class Sums(NamedTuple):
    """A loss term as sums over some panoramas, and the way from those of a whole batch to its value."""

    values: Tensor
    finish: Callable[[Tensor], Tensor] = quotient

    @classmethod
    def mean(cls, total: Tensor, count: Tensor | int) -> "Sums":
        """`total` / `count`, where the count depends on the targets alone."""
        return cls(torch.stack([total.float(), torch.zeros_like(total, dtype=torch.float32) + count]))

    def value(self, count: Tensor | int | None = None) -> Float[Tensor, ""]:
        """The term, if these panoramas are the whole batch. A mean may be given the whole batch's count."""
        return self.finish((self if count is None else Sums.mean(self.values[0], count)).values)


Loss = Callable[[Tensor, Tensor], Tensor | Sums]


def cross_entropy(logits: Float[Tensor, "*shape classes"], labels: UInt8[Tensor, "*shape"]) -> Sums:
    # On CUDA, cross_entropy's own reductions run in a single thread block.
    each = F.cross_entropy(
        logits.flatten(0, -2).float(), labels.flatten().long(), ignore_index=UNLABELLED, reduction="none"
    )
    return Sums.mean(each.sum(), (labels != UNLABELLED).sum())


def squared_error(outputs: Float[Tensor, "*shape"], targets: Float[Tensor, "*shape"]) -> Sums:
    """Over the targets that are not NaN."""
    known = ~targets.isnan()
    return Sums.mean((outputs.float() - targets).where(known, 0).square().sum(), known.sum())


def inconsistency(rotated: Float[Tensor, "*shape"], target: Float[Tensor, "*shape"]) -> Sums:
    """Eq. 19: (z_rot − stopgrad(z_tgt))²."""
    return Sums.mean(F.mse_loss(rotated.float(), target.detach().float(), reduction="sum"), rotated.numel())


def up_misses(
    inferred: Float[Tensor, "batch 3"],
    true: Float[Tensor, "batch 3"],
    penalty: Float[Tensor, " batch"] | None = None,
) -> Sums:
    has_up, misses = true.any(-1), 0.5 * (1 - (inferred.float() * true).sum(-1))
    return Sums.mean(((misses if penalty is None else misses + penalty) * has_up).sum(), has_up.sum())


def soft_iou(logits: Float[Tensor, "batch nodes classes"], labels: UInt8[Tensor, "batch nodes"]) -> Sums:
    return Sums(soft_overlaps(logits, labels), iou_loss)


def segmentation_loss(
    logits: Float[Tensor, "batch nodes classes"],
    labels: UInt8[Tensor, "batch nodes"],
    labelled: Tensor | None = None,
) -> Float[Tensor, ""]:
    """L_seg: the mean cross-entropy of the `labelled` nodes; 0 if there is none."""
    return cross_entropy(logits, labels).value(labelled)


def consistency_loss(
    rotated_logits: Float[Tensor, "batch nodes classes"],
    logits: Float[Tensor, "batch nodes classes"],
    node_map: Int64[Tensor, " nodes"],
    panoramas: Tensor | int | None = None,
) -> Float[Tensor, ""]:
    """L_eq (Eq. 19): the mean of (z_rot − z_tgt)², with z_tgt = stopgrad(z[idx_img]) (Eq. 18).

    `logits` is z of Eq. 17, and `rotated_logits` is z_rot, the answer to the rotated tokens.
    """
    count = None if panoramas is None else panoramas * logits[0].numel()
    return inconsistency(rotated_logits, logits.index_select(1, node_map)).value(count)


def up_loss(
    inferred: Float[Tensor, "batch 3"], true: Float[Tensor, "batch 3"], known: Tensor | None = None
) -> Float[Tensor, ""]:
    """The mean of ½·(1 − û·up) over the `known` panoramas: those whose true up is not zero."""
    return up_misses(inferred, true).value(known)


def soft_overlaps(
    logits: Float[Tensor, "batch nodes classes"], labels: UInt8[Tensor, "batch nodes"]
) -> Float[Tensor, "3 classes"]:
    """For each class, sums over the labelled nodes of probability × truth, of probability, and of truth."""
    probability = logits.float().softmax(-1)
    truth = labels[..., None] == torch.arange(logits.shape[-1], device=labels.device)
    terms = probability * truth, probability * (labels != UNLABELLED)[..., None], truth
    return torch.stack([term.sum(1, dtype=torch.float32).sum(0) for term in terms])


def iou_loss(overlaps: Float[Tensor, "3 classes"]) -> Float[Tensor, ""]:
    """1 − mIoU with probabilities for predictions, from the `soft_overlaps` of a whole batch.

    It is not in the paper. Every class that is present counts alike, so small ones are not drowned by walls.
    """
    intersection, predicted, true = overlaps
    iou = intersection / (predicted + true - intersection + 1)
    return ((1 - iou) * (true > 0)).sum() / (true > 0).sum().clamp(min=1)
