"""Checks for lesson 5."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from so3uformer.ops import reference

from .verdict import Wrong, check, expect, numbers


@check("F.normalize scales to length 1, and .clamp(max=...) is the min.")
def content(answer: Callable[[Tensor, Tensor, Tensor], Any]) -> str:
    vectors = torch.randn(6, 4, generator=torch.Generator().manual_seed(0))
    query, keys = vectors[0], vectors[1:]
    cosines = torch.cosine_similarity(query, keys)
    for s in torch.tensor([2.0, 6.0, -1.0]):
        tau = s.exp().clamp(max=100)
        mistakes = {
            "Those are plain dot products. Scale the query and each key to length 1.": tau * keys @ query,
            "The query needs scaling to length 1 too.": tau * cosines * query.norm(),
            "Each key needs scaling to length 1 too.": tau * cosines * keys.norm(dim=1),
            "Those are the cosines. Multiply them by τ.": cosines,
            "s is the logarithm of τ. Take its exponential.": s * cosines,
            "With s = 6, your τ is over 400. Eq. 4 caps it at 100.": s.exp() * cosines,
        }
        hint = (
            "Normalise each key along its own d numbers, take dot products with the unit query, then scale."
        )
        expect(answer(query.clone(), keys.clone(), s.clone()), tau * cosines, hint, mistakes, tolerance=1e-4)
    return "However large the features grow, this term stays between −100 and 100."


@check("omega[row] is the neighbours' areas, and masked_fill can set the padding's logit.")
def attention_weights(answer: Callable[[Tensor, Tensor, Tensor], Any]) -> str:
    scores, row = torch.tensor([0.5, -1.0, 1.5, 0.0, 0.3]), torch.tensor([3, 0, 5, 2, -1])
    omega = torch.tensor([0.5, 1.1, 1.6, 0.8, 0.7, 1.3])
    given = numbers(answer(scores.clone(), row.clone(), omega.clone()), (len(row),))
    if given[-1] > 1e-6:
        raise Wrong(
            "The padding gets some weight: to Python, −1 is the last node. Set its logit to −inf. "
            "A logit of 0 is not enough, since exp(0) = 1."
        )
    if abs(given.sum() - 1) > 1e-5:
        raise Wrong(
            f"Your weights sum to {given.sum():.2f}. Apply the areas and the mask before the softmax."
        )
    logits = {
        "The areas are missing. Add log ω of each neighbour to its score.": scores,
        "You add ω itself. Add its logarithm, so that the softmax multiplies by ω.": scores + omega[row],
        "You scale the scores by ω. Add log ω to them instead.": scores * omega[row],
    }
    mistakes = {why: reference.attention_weights(wrong, row) for why, wrong in logits.items()}
    truth = reference.attention_weights(scores + omega[row].log(), row)
    expect(given, truth, "The areas are those of the neighbours, omega[row].", mistakes)
    return "The weights sum to 1, follow the areas, and leave the padding out."
