"""Checks for lesson 4."""

from collections.abc import Callable
from typing import Any

import numpy as np

import so3uformer as so3

from .verdict import Wrong, check, expect


@check("Call g n times, with the angles shifted by another 2π/n each time.")
def pool(answer: Callable[[Any, np.ndarray, int], Any]) -> str:
    def g(alpha: np.ndarray) -> np.ndarray:
        return 0.5 + np.cos(alpha) + np.sin(4 * alpha) + np.cos(6 * alpha)

    alpha = np.linspace(-3, 3, 7)
    sixfold = 0.5 + np.cos(6 * alpha)
    for n, truth in [(6, sixfold), (4, 0.5 + np.sin(4 * alpha))]:
        mistakes = {
            "That is the sum over the gauges. Take their mean.": n * truth,
            "Nothing was pooled. Evaluate g at n shifted copies of the angles.": g(alpha),
            "You always use six rotations. Use n.": sixfold,
            "0 and 2π are the same gauge, and you count both. Stop one step short.": (
                ((n - 1) * np.mean([g(alpha - 2 * np.pi * r / (n - 1)) for r in range(n - 1)], 0) + g(alpha))
                / n
            ),
            "Your turns cover only half of the circle. The step is 2π / n.": (
                np.mean([g(alpha - np.pi * r / n) for r in range(n)], axis=0)
            ),
        }
        hint = "Average g(alpha − 2πr/n) over r = 0, ..., n − 1, with the angles in radians."
        expect(answer(g, alpha.copy(), n), truth, hint, mistakes)
    return "Of modes 0, 1, 4 and 6, six rotations kept 0 and 6, and four rotations kept 0 and 4."


@check("Which m make each step of m/n of a turn a whole number of turns?")
def survivors(answer: Callable[[int, int], Any]) -> str:
    for order, n in [(2, 6), (6, 6), (13, 6), (9, 4), (3, 1)]:
        alone = np.eye(order + 1)[..., None]  # a head for each mode
        response = so3.gauge_bias(alone, 0 * alone, np.zeros(1), np.zeros((1, 1)), n)[0]
        truth, given = set(np.flatnonzero(response).tolist()), answer(order, n)
        if given is None:
            raise Wrong("Your function returns nothing. Does it end with `return`?")
        case, given = f"With order {order} and {n} rotations", {int(mode) for mode in given}
        if 0 not in given:
            raise Wrong("Mode 0 is the same in every gauge, so averaging cannot remove it.")
        if extra := given - truth:
            m = min(extra)
            why = "is beyond the order" if m > order else f"cancels: each step moves it by {m}/{n} of a turn"
            raise Wrong(f"{case}, mode {m} {why}.")
        if missing := truth - given:
            raise Wrong(f"{case}, mode {min(missing)} survives too. Modes run up to and including the order.")
    return "Only the multiples of n survive, so any order below n leaves only mode 0."


@check("Find t first. Its whole part names a bin, and its fraction is the share of the next.")
def look_up(answer: Callable[[np.ndarray, float], Any]) -> str:
    table = np.array([2.0, -1, 4, 0, 3])
    bins = np.arange(len(table))
    for delta in (0.2, 1.9, 0.0, np.pi):
        t = delta / np.pi * bins[-1]
        mistakes = {
            "You read a single bin. Blend the two on either side of t.": table[int(t)],
            "The two shares are swapped. The nearer bin should count for more.": (
                np.interp(np.floor(t) + 1 - t % 1, bins, table)
            ),
            "T bins have T − 1 gaps between them: a distance of π must land on the last bin.": (
                np.interp(delta / np.pi * len(table), bins, table)
            ),
            "Divide the distance by π first (Eq. 10).": np.interp(delta * bins[-1], bins, table),
        }
        try:
            given = answer(table.copy(), delta)
        except IndexError as error:
            raise Wrong(
                f"Reading the table at δ = {delta:.2f} fails: {error}. See t₀ and t₁ in Eq. 11."
            ) from None
        expect(given, np.interp(t, bins, table), "Find t, then mix bins ⌊t⌋ and ⌊t⌋ + 1.", mistakes)
    return "Only the two bins beside a distance get any gradient from it, so the others never learn."
