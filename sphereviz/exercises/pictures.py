"""Checks for lesson 1."""

from collections.abc import Callable
from typing import Any

import numpy as np

from so3uformer import geometry

from .verdict import Wrong, check, expect, numbers


@check("Find φ from the row and θ from the column, half a pixel in, and put them into the formula for p.")
def direction(answer: Callable[[int, int, int], Any]) -> str:
    for row, column, height in [(1, 2, 8), (6, 13, 8), (20, 5, 32)]:
        truth = geometry.pixel_directions(height)[row, column]
        corner = geometry.pixel_directions(2 * height)[2 * row, 2 * column]
        phi, theta = 2 * np.array(geometry.spherical_angles(corner)) - geometry.spherical_angles(truth)
        corner = geometry.yaw_pitch_roll(np.degrees(theta), np.degrees(phi)).apply([0, 0, 1])
        given = numbers(answer(row, column, height), (3,))
        if not np.isclose(np.linalg.norm(given), 1):
            raise Wrong("A direction has length 1, and yours does not. Both x and y need the factor sin φ.")
        mistakes = {
            "That is the pixel's top left corner. Its centre is half a pixel further each way.": corner,
            "You are half a turn out. θ is −π at the left edge, and 0 in the middle.": truth * [-1, -1, 1],
            "Up and down are swapped. Row 0 is at the top, where z is near +1.": truth * [1, 1, -1],
            "Left and right are swapped. θ grows with the column.": truth * [1, -1, 1],
        }
        hint = "A row is π / height tall, and a column is as wide. Find φ and θ in radians first."
        expect(given, truth, hint, mistakes)
    return "That is what so3.pixel_directions computes for every pixel."


@check("It is the area of the sphere times a weighted mean.")
def integral(answer: Callable[[np.ndarray, np.ndarray], Any]) -> str:
    for rank in (2, 3):
        sphere = geometry.icosphere(rank)
        values, weights = geometry.bump(sphere.points, sphere.points[0], 0.3), sphere.area_weights
        truth, plain = geometry.integrate(values, weights), geometry.integrate(values)
        mistakes = {
            "You count every node alike. Multiply each value by its weight.": plain,
            "That is the mean of the field. The integral is the mean times the area.": truth / (4 * np.pi),
            "The weights add up to L, not to the sphere's area. Scale the sum.": weights @ values,
            "A node of weight 1 stands for 1/L of the sphere. Divide by L.": truth * len(sphere),
        }
        expect(answer(values, weights.copy()), truth, "Node i stands for an area of 4π·ω_i / L.", mistakes)
    return "A bump whose true integral is 1 comes out very close to it."


@check("`a, b, c = points[faces.T]` gives all corners at once. Hand each triangle's area to its three nodes.")
def area_weights(answer: Callable[[np.ndarray, np.ndarray], Any]) -> str:
    sphere = geometry.icosphere(2)
    given = numbers(answer(sphere.points, sphere.faces.copy()), (len(sphere),))
    if not np.isclose(given.mean(), 1):
        raise Wrong(f"Your weights have a mean of {given.mean():.3g}. Eq. 1 divides them by their mean.")
    touching = np.bincount(sphere.faces.ravel())
    counted = "You count the triangles at each node, but they differ in size. Add up their areas."
    hint = (
        "Each node should collect from all five or six of its triangles. Beware that `w[nodes] += areas` "
        "adds only once to a node that is listed several times."
    )
    expect(given, sphere.area_weights, hint, {counted: touching / touching.mean()})
    return "These are the library's area_weights."
