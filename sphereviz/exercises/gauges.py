"""Checks for lesson 3."""

from collections.abc import Callable
from typing import Any

import numpy as np

from so3uformer import geometry

from .verdict import Wrong, check, expect, numbers


@check("Take from q its part along p, and normalise what is left.")
def direction(answer: Callable[[np.ndarray, np.ndarray], Any]) -> str:
    for p in geometry.random_rotations(3).apply([0, 0, 1]):
        truth = np.array([0.6, 0.8]) @ geometry.tangent_frames(p)
        q = np.cos(0.5) * p + np.sin(0.5) * truth
        given = numbers(answer(p.copy(), q), (3,))
        if abs(given @ p) > 1e-6:
            raise Wrong("Your vector leaves the tangent plane at p. Take away from q its part along p.")
        if not np.isclose(np.linalg.norm(given), 1):
            raise Wrong("Your vector is tangent, but its length is not 1. Divide by its norm.")
        mistakes = {"Yours points away from q. Project q, not p − q.": -truth}
        expect(given, truth, "Yours is tangent, but does not point at q. Start from q − (q·p) p.", mistakes)
    return "It lies in the tangent plane, and points along the shortest path to q."


@check("You need two dot products and np.arctan2.")
def angle(answer: Callable[[np.ndarray, np.ndarray, np.ndarray], Any]) -> str:
    p = geometry.random_rotations(1).apply([0, 0, 1])[0]
    anchor, across = geometry.tangent_frames(p)
    for truth in (0.7, -0.7, 2.5, -2.5):
        mistakes = {
            "The sign is wrong. arccos cannot tell left from right, and in atan2 the second axis must be "
            "p × anchor, in that order.": -truth,
            "The arguments of atan2 are swapped. The part along the anchor comes second.": np.pi / 2 - truth,
            "That is in degrees. Return radians.": np.degrees(truth),
            "You are half a turn out. arctan of a ratio loses the quadrant: use np.arctan2.": truth - np.pi,
            "The direction is right, but Eq. 9 gives angles between −π and π.": truth + 2 * np.pi,
        }
        t = np.cos(truth) * anchor + np.sin(truth) * across
        hint = "Find the parts of t along the anchor and along p × anchor, and pass both to np.arctan2."
        expect(answer(p.copy(), anchor.copy(), t), truth, hint, mistakes)
    return "geometry.tangent_angles does this for every node, neighbour and anchor."


@check("What stays the same when both angles shift? Then make that blind to whole turns.")
def opening(answer: Callable[[float, float], Any]) -> str:
    def in_gauge(gap: float, turn: float) -> float:
        alpha, beta = np.angle(np.exp(1j * (np.array([0.2, 0.2 + gap]) - turn)))
        return float(numbers(answer(alpha, beta), ()))

    for gap in (0.5, 2.0):
        if not np.isclose(in_gauge(gap, 0.3), in_gauge(gap, 0), atol=1e-6):
            raise Wrong("Your number changes when both angles shift alike. What about them stays the same?")
        if not np.allclose([in_gauge(gap, turn) for turn in np.arange(0, 6.3, 0.2)], in_gauge(gap, 0)):
            raise Wrong(
                "Nearly: it holds until one angle wraps from −π to π, and then the difference jumps by 2π. "
                "Pass it through a function that does not notice whole turns."
            )
    if np.isclose(in_gauge(0.5, 0), in_gauge(2.0, 0)):
        raise Wrong("That ignores the gauge, but also the neighbours: narrow and wide pairs score the same.")
    steps = np.diff([in_gauge(gap, 0) for gap in np.linspace(0.1, np.pi - 0.1, 12)])
    if not ((steps > 0).all() or (steps < 0).all()):
        raise Wrong(
            "That ignores the gauge, but some narrow pair scores as a wide one does: a sine is the same at "
            "30° and at 150°. Find a number that keeps rising, or falling, all the way to 180°."
        )
    return "Each angle depends on the gauge, but it cancels between the two. Lesson 9 is built on this."
