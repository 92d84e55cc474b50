"""Lesson 15: canonicalisation, and up from vertical edges."""

from collections.abc import Callable
from typing import Any

import numpy as np

from so3uformer import geometry

from .verdict import Wrong, check, expect, numbers


@check("Three steps: turn x by the levelling of its up, apply f, and turn the result by the inverse.")
def level_first(answer: Callable[..., Any]) -> str:
    f, up = geometry.filters.shade_by_latitude, np.array([0.6, 0, 0.8])
    x, level = np.random.default_rng(0).random((geometry.node_count(2), 3)), geometry.levelling(up)
    turn = geometry.rotate_nodes
    mistakes = {
        "That is the answer for the level picture. Turn it back.": f(turn(x, level)),
        "You turn by T twice. The way back is its inverse.": turn(f(turn(x, level)), level),
        "You turn the wrong way first, which doubles the tilt.": turn(f(turn(x, level.inv())), level),
        "f sees the picture as it came. Level it first.": f(x),
    }
    truth = turn(f(turn(x, level)), level.inv())
    expect(answer(f, lambda _: up.copy(), x.copy()), truth, "Follow F from the inside out.", mistakes)
    return "f may now use latitude as it likes, because it only ever sees level pictures."


@check("Form the 3×3 matrix NᵀN, and take the eigenvector of its least eigenvalue.")
def vertical(answer: Callable[[np.ndarray], Any]) -> str:
    rng, up = np.random.default_rng(0), np.array([0.36, -0.48, 0.8])
    normals = np.cross(up, rng.normal(size=(400, 3)))
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True) + rng.normal(0, 0.05, (400, 3))
    given = numbers(answer(normals.copy()), (3,))
    if not np.isclose(np.linalg.norm(given), 1):
        raise Wrong("A direction has length 1. An eigenvector from eigh already has.")
    if abs(given @ up) < 0.05:
        raise Wrong("Yours is level: it makes the sum large. Take the eigenvector of the least eigenvalue.")
    if abs(given @ up) < np.cos(np.radians(1)):
        raise Wrong("That is not perpendicular to the normals. The eigenvectors are columns, and not rows.")
    return "Each normal was some 3° off, and 400 of them together give up to a fraction of a degree."
