"""Checks for lesson 6."""

from collections.abc import Callable
from typing import Any

import numpy as np

from so3uformer import geometry

from .verdict import Wrong, check, expect, numbers

_RANK = 2
_NOT_A_MEAN = "A field of ones should pool to ones, and yours does not. Divide by the area that was gathered."


def _field() -> np.ndarray:
    return np.random.default_rng(0).normal(size=geometry.node_count(_RANK))


@check("Two calls of np.bincount: one above the line of Eq. 15, and one below.")
def pool(answer: Callable[[np.ndarray, np.ndarray, np.ndarray], Any]) -> str:
    fine, x = geometry.icosphere(_RANK), _field()

    def pooled(values: np.ndarray) -> np.ndarray:
        return numbers(answer(values, fine.parents.copy(), fine.area_weights.copy()), (len(fine.coarser),))

    expect(pooled(np.ones_like(x)), np.ones(len(fine.coarser)), _NOT_A_MEAN)
    mistakes = {
        "You count every child alike. Weigh each by its ω.": (
            np.bincount(fine.parents, x) / np.bincount(fine.parents)
        ),
        "That keeps the coarse nodes and drops their other children.": geometry.keep_coarse(_RANK) @ x,
    }
    hint = "For each parent, add up ω·x over its children, and divide by the sum of their ω."
    expect(pooled(x.copy()), geometry.area_pool(_RANK) @ x, hint, mistakes)
    return "That is the geodesic design's pooling."


@check("Write a helper that adds any values up by family, with halves. Use it on ω·x and on ω.")
def shared_pool(answer: Callable[[np.ndarray, np.ndarray, np.ndarray, int], Any]) -> str:
    fine, x = geometry.icosphere(_RANK), _field()
    count, omega = len(fine.coarser), fine.area_weights

    def pooled(values: np.ndarray) -> np.ndarray:
        return numbers(answer(values.copy(), fine.midpoint_ends.copy(), omega.copy(), count), (count,))

    expect(pooled(np.ones_like(x)), np.ones(count), _NOT_A_MEAN)
    if max(geometry.equivariance_error(pooled, x, turn).error for turn in fine.symmetries[1:6]) > 1e-6:
        raise Wrong(
            "Your pooling fails the exact test, so it favours some nodes. Does each midpoint reach both of "
            "its ends? Beware that `total[nodes] += values` adds only once to a node that is listed twice."
        )
    halves = geometry.midpoint_lift(_RANK).T
    wholes = halves.sign()
    mistakes = {
        "It is symmetric, but each midpoint counts twice over. Give each end half of its ω.": (
            wholes @ (omega * x) / (wholes @ omega)
        ),
        "It is symmetric, but leaves out the areas. Weigh each node by its ω.": halves
        @ x
        / halves.sum(axis=1),
        "It is symmetric, but drops the midpoints.": x[:count],
    }
    hint = (
        "It is symmetric, but the shares are off: all of a coarse node's own ω, and half of each midpoint's."
    )
    expect(pooled(x), geometry.symmetric_pool(_RANK) @ x, hint, mistakes)
    return "That is the symmetric design's pooling, and it passes the exact test."


@check("Work out the bell at each distance, and make the results sum to 1.")
def lifting_weights(answer: Callable[[np.ndarray, float], Any]) -> str:
    distances = np.array([0.05, 0.1, 0.2, 0.3])
    for sigma in (0.1, 0.4):
        given = numbers(answer(distances.copy(), sigma), distances.shape)
        if not np.isclose(given.sum(), 1):
            raise Wrong(
                f"Your weights sum to {given.sum():.2f}, which would rescale the field. Normalise them."
            )
        if given[-1] > given[0]:
            raise Wrong("Your farthest candidate weighs the most. The exponent needs a minus sign.")
        bell = geometry.geodesic_kernel(distances, sigma)
        bells = {
            "Your bell is too narrow. The denominator is 2σ², not σ².": bell**2,
            "σ should be squared too.": bell**sigma,
            "The distance should be squared.": np.exp(-distances / (2 * sigma**2)),
        }
        mistakes = {why: wrong / wrong.sum() for why, wrong in bells.items()}
        expect(given, bell / bell.sum(), "Use exp(−δ² / (2σ²)), and mind the brackets.", mistakes)
    return "Try it with distances of 0.02 and 0.05, as at rank 6, and σ = 0.4: the weights are almost equal."
