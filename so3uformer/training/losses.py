"""The terms of the objective, L = L_seg + λ·L_eq (Eq. 20), and two beyond the paper: up, and soft IoU.

Each mean is a sum divided by a count that the caller may give. With the whole batch's count, its parts
(accumulated, or on several processes) add up to exactly the loss of the whole. None waits for the GPU.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int64, UInt8
from torch import Tensor

from ..classes import UNLABELLED


def segmentation_loss(
    logits: Float[Tensor, "batch nodes classes"],
    labels: UInt8[Tensor, "batch nodes"],
    labelled: Tensor | None = None,
) -> Float[Tensor, ""]:
    """L_seg: the mean cross-entropy of the `labelled` nodes; 0 if there is none."""
    if labelled is None:
        labelled = (labels != UNLABELLED).sum()
    # On CUDA, cross_entropy's own reductions run in a single thread block.
    per_node = F.cross_entropy(
        logits.flatten(0, 1).float(), labels.flatten().long(), ignore_index=UNLABELLED, reduction="none"
    )
    return per_node.sum() / labelled.clamp(min=1)


def consistency_loss(
    rotated_logits: Float[Tensor, "batch nodes classes"],
    logits: Float[Tensor, "batch nodes classes"],
    node_map: Int64[Tensor, " nodes"],
    panoramas: Tensor | int | None = None,
) -> Float[Tensor, ""]:
    """L_eq (Eq. 19): the mean of (z_rot − z_tgt)², with z_tgt = stopgrad(z[idx_img]) (Eq. 18).

    `logits` is z of Eq. 17, and `rotated_logits` is z_rot, the answer to the rotated tokens.
    """
    target = logits.detach().index_select(1, node_map)
    squared_error = F.mse_loss(rotated_logits.float(), target.float(), reduction="sum")
    batch, nodes, classes = logits.shape
    return squared_error / (nodes * classes) / (batch if panoramas is None else panoramas)


def up_loss(
    inferred: Float[Tensor, "batch 3"], true: Float[Tensor, "batch 3"], known: Tensor | None = None
) -> Float[Tensor, ""]:
    """The mean of ½·(1 − û·up) over the `known` panoramas: those whose true up is not zero."""
    has_up = true.any(-1)
    if known is None:
        known = has_up.sum()
    return (0.5 * (1 - (inferred.float() * true).sum(-1)) * has_up).sum() / known.clamp(min=1)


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
