"""Checks for lesson 2."""

from collections.abc import Callable
from typing import Any

import numpy as np

from so3uformer import geometry

from .verdict import Wrong, check, expect, numbers


@check(
    "First find where every node reads from, (L, 3). One matrix product then compares those with all nodes."
)
def rotate(answer: Callable[[np.ndarray, np.ndarray, np.ndarray], Any]) -> str:
    points = geometry.icosphere(2).points
    x = np.random.default_rng(0).random((len(points), 2))
    for matrix in geometry.random_rotations(2).as_matrix():
        truth = geometry.rotate_nodes(x, matrix)
        mistakes = {
            "Your picture turns the opposite way. Node i reads from R⁻¹·p_i, and with points as rows "
            "`points @ R.T` applies R, not its inverse.": geometry.rotate_nodes(x, matrix.T),
            "You read from the farthest node. The nearest has the largest dot product.": (
                geometry.rotate_nodes(x, -matrix)
            ),
            "The field has not moved. Look up the node nearest to R⁻¹·p_i, not to p_i.": x,
        }
        hint = "For each node i, find R⁻¹·p_i, then the node j nearest to it, and take x[j]."
        expect(answer(x.copy(), points.copy(), matrix), truth, hint, mistakes)
    return "so3.rotate_nodes gives the same, without comparing every pair of nodes."


@check("Compute both routes, subtract, and use np.linalg.norm twice.")
def error(answer: Callable[[Any, np.ndarray, Any], Any]) -> str:
    f, turn = geometry.filters.shade_by_latitude, geometry.yaw_pitch_roll(20, 50, 10)
    x = np.random.default_rng(0).random((geometry.node_count(2), 3))
    result = geometry.equivariance_error(f, x, turn)
    mistakes = {
        "You compare f(Rx) with f(x), which tests invariance. Rotate f(x) too.": (
            geometry.relative_error(result.output_of_rotated, result.output)
        ),
        "That is the size of the gap. Divide it by the size of f(x).": (
            result.error * np.linalg.norm(result.output)
        ),
        "That is the square of the error. Use norms, not sums of squares.": result.error**2,
        "Your two routes are the same one. One rotates before f, and the other after.": 0.0,
    }
    hint = "Take the norm of f(Rx) − R f(x) over all nodes and channels, and divide by the norm of f(x)."
    expect(answer(f, x, turn), result.error, hint, mistakes)
    return "That is the .error of so3.equivariance_error."


@check("What should be uniform is the height of the new up, and not its angle.")
def random_tilts(answer: Callable[[int, np.random.Generator], Any]) -> str:
    count = 20_000
    tilts = np.sort(numbers(answer(count, np.random.default_rng(0)), (count,)))
    if tilts[0] < 0 or tilts[-1] > np.pi:
        raise Wrong(f"A tilt lies between 0 and π radians. Yours run from {tilts[0]:.2f} to {tilts[-1]:.2f}.")
    if tilts[-1] <= np.pi / 2:
        raise Wrong("Your up never dips below the horizon. Half of all rotations take it there.")
    shares = np.linspace(0, 1, count)
    if abs(tilts / np.pi - shares).max() < 0.02:
        raise Wrong(
            "Uniform angles crowd the poles: there is less sphere near a tilt of 0 than near 90°. "
            "Draw the height of the new up uniformly instead."
        )
    if abs((1 - np.cos(tilts)) / 2 - shares).max() > 0.02:
        raise Wrong("The height of the new up, cos(tilt), should be uniform between −1 and 1. Yours is not.")
    within = (1 - np.cos(np.radians(35))) / 2
    return f"Only {within:.0%} of all orientations are within the 35° of tilt that the models train on."
