"""Lesson 12: reading, turning and summarising harmonic coefficients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from so3uformer import geometry

from .verdict import Wrong, check, expect, numbers


def _coefficients(degree: int) -> np.ndarray:
    return np.random.default_rng(degree).normal(size=(degree + 1) ** 2)


@check("Degree 1 is at places 1, 2 and 3. Put them in the order x, y, z, and normalise.")
def centre(answer: Callable[[np.ndarray], Any]) -> str:
    truth = np.array([0.36, -0.48, 0.8])
    c = geometry.to_harmonics(geometry.bump(geometry.icosphere(4).points, truth, 0.5), 3)
    given = numbers(answer(c), (3,))
    if not np.isclose(np.linalg.norm(given), 1):
        raise Wrong("A direction has length 1. Divide by the norm of those three coefficients.")
    mistakes = {
        "Those are in the order of the harmonics, y, z, x. Return x, y, z.": truth[[1, 2, 0]],
        "You reorder the wrong way round: x is the last of the three.": truth[[2, 0, 1]],
    }
    expect(given, truth, "Place 0 is degree 0. Degree 1 is the next three.", mistakes, tolerance=1e-3)
    return "Degree 1 is a vector: turn the field, and it turns too. Lesson 9's votes for up are just this."


@check("Degree l takes up the places from l² to (l + 1)². Multiply each such slice by its own matrix.")
def turn(answer: Callable[[np.ndarray, list[np.ndarray]], Any]) -> str:
    rotation = geometry.yaw_pitch_roll(40, 25, -70)
    for degree in (2, 4):
        c, blocks = _coefficients(degree), [geometry.wigner_d(l, rotation) for l in range(degree + 1)]
        backwards = geometry.rotate_harmonics(c, rotation.inv())
        mistakes = {"That turns the opposite way. The matrix goes on the left: D @ c.": backwards}
        hint = "Slice c into runs of 1, 3, 5, ... numbers, turn each, and join them in the same order."
        expect(answer(c.copy(), blocks), geometry.rotate_harmonics(c, rotation), hint, mistakes)
    return "That is geometry.rotate_harmonics, and it is exact for every rotation."


@check("Square all the coefficients, and add up each run of 1, 3, 5, ... of them.")
def power(answer: Callable[[np.ndarray], Any]) -> str:
    for degree in (3, 5):
        c, degrees = _coefficients(degree), geometry.harmonic_degrees(degree)
        truth = geometry.power_spectrum(c)
        mistakes = {
            "That is each degree's length. The power is its square.": np.sqrt(truth),
            "That is the mean over the orders. Take their sum.": truth / np.bincount(degrees),
            "You square the sum, which a rotation changes. Square first.": np.bincount(degrees, c) ** 2,
            "A sum of sizes changes under rotation. Add up squares.": np.bincount(degrees, abs(c)),
        }
        expect(answer(c.copy()), truth, "Degree l has the places from l² up to (l + 1)².", mistakes)
    return "No rotation changes these numbers, and they add up to the integral of the field's square."
