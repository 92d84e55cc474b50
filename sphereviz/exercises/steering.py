"""Lesson 9: numbers that need no frame, and a direction that turns with the picture."""

from collections.abc import Callable
from typing import Any

import numpy as np

import so3uformer as so3

from .verdict import Wrong, check, expect, numbers


@check("Multiply the moments so that their factors of exp(−iγ) cancel. A conjugate flips a sign.")
def invariant(f: Callable[..., Any]) -> str:
    """Exercise 9.1: any real function of g¹ and g² that sees their relative angle, and not the frame."""
    rng = np.random.default_rng(0)
    g1, g2 = rng.normal(size=(2, 20, 2)) @ np.array([1, 1j])
    turn = np.exp(-1j * rng.uniform(0, 2 * np.pi, 20))
    answer = numbers(f(g1.copy(), g2.copy()), (20,))
    if np.iscomplexobj(answer):
        raise Wrong("Your result is complex, and a network's features are real. Take its real part.")

    def unchanged(first: np.ndarray, second: np.ndarray) -> bool:
        return np.allclose(numbers(f(first.copy(), second.copy()), (20,)), answer, atol=1e-6)

    if unchanged(g1, g2 * turn) or (unchanged(g1 * turn, g2) and unchanged(g1 * turn, g2 * turn**2)):
        raise Wrong("Turning g² alone leaves your result as it is, so it misses the angle between the two.")
    if unchanged(g1 * turn, g2 * turn**2):
        return "It changes when one moment turns against the other, and not when the frame turns both."
    if unchanged(g1 * turn, g2 * turn):
        raise Wrong("That would do for two moments of one order. But g² turns twice as fast as g¹.")
    if unchanged(g1 * turn, g2 / turn**2):
        raise Wrong("In your product the two turns add up, where they should cancel. Conjugate one side.")
    raise Wrong(
        "Your result changes with the frame. A turn by γ multiplies g¹ by exp(−iγ) and g² by exp(−2iγ): "
        "look for a product in which the exponents sum to zero."
    )


@check("m is one matrix product with the points. Then divide by the square root.")
def inferred_up(f: Callable[..., Any]) -> str:
    """Exercise 9.2: û = m / √(|m|² + ε²), with m the area-weighted mean of v·p."""
    sphere, epsilon = so3.icosphere(2), 0.05
    points, weights = sphere.points, sphere.area_weights
    votes = 0.1 * points @ [0.6, 0, 0.8] + np.random.default_rng(0).normal(0, 0.1, len(points))
    mean = (weights * votes) @ points / len(points)

    def softened(m: np.ndarray) -> np.ndarray:
        return m / np.sqrt(m @ m + epsilon**2)

    mistakes = {
        "That is m. Now divide it by its softened length.": mean,
        "You scale m to length 1 exactly. When all nodes vote alike, m is rounding noise, and you would "
        "blow that up into a confident direction. That is what ε is for.": mean / np.linalg.norm(mean),
        "You left out the area weights, so crowded parts of the mesh outvote the rest.": (
            softened(votes @ points / len(points))
        ),
        "m is a mean, not a sum: or else the same ε would mean something else at every rank.": (
            softened(mean * len(points))
        ),
        "ε is squared under the root, like |m|.": mean / np.sqrt(mean @ mean + epsilon),
    }
    hint = "Form the mean of ω·v·p over the nodes, a vector of three numbers, and divide by √(|m|² + ε²)."
    expect(f(votes.copy(), points, weights, epsilon), softened(mean), hint, mistakes)
    expect(f(np.ones(len(points)), points, weights, epsilon), np.zeros(3), "Equal votes should give no up.")
    return "Equal votes cancel, and your û is then zero instead of a direction made of rounding noise."
