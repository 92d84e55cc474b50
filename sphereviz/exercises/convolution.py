"""Lesson 13: zonal convolution, as a sum and by the convolution theorem."""

from collections.abc import Callable
from typing import Any

import numpy as np

from so3uformer import geometry

from .verdict import check, expect


@check(
    "Make the (L, L) table of distances, clipping the cosines to ±1. The rest is exercise 1.2 for each row."
)
def convolve(answer: Callable[..., Any]) -> str:
    sphere = geometry.icosphere(2)
    points, omega, area = sphere.points, sphere.area_weights, 4 * np.pi / len(sphere)
    x, cosines = np.random.default_rng(0).random(len(sphere)), (points @ points.T).clip(-1, 1)

    def h(delta: np.ndarray) -> np.ndarray:
        return np.exp(-4 * delta**2)

    weights = h(np.arccos(cosines))
    mistakes = {
        "You count every node alike. Weigh each by its ω.": area * weights @ x,
        "The area is that of the node which is read, q, and not of p.": area * omega * (weights @ x),
        "A node of weight 1 stands for an area of 4π/L. Scale the sum.": weights @ (omega * x),
        "You give h the cosines. It takes their arccos.": area * h(cosines) @ (omega * x),
    }
    hint = "For each p, add up h(distance to q)·x(q)·ω(q) over the nodes q, and multiply by 4π/L."
    expect(answer(h, x.copy(), points, omega.copy()), area * weights @ (omega * x), hint, mistakes)
    return "Only distances and areas went in, so it commutes with all 120 symmetries."


@check("Degree l has 2l + 1 coefficients, which share one gain. np.repeat takes a count for each entry.")
def filtered(answer: Callable[[np.ndarray, np.ndarray], Any]) -> str:
    c, gains = np.random.default_rng(0).normal(size=25), np.array([1, 0.8, 0.5, -0.2, 0.1])
    degrees = geometry.harmonic_degrees(4)
    mistakes = {
        "The degrees are not equally long: they hold 1, 3, 5, ... coefficients.": c * gains.repeat(5),
        "A gain belongs to a degree, and not to an order.": c
        * gains[abs(np.arange(25) - degrees**2 - degrees)],
    }
    expect(answer(c.copy(), gains), c * gains[degrees], "Multiply each c_lm by gains[l].", mistakes)
    return (
        "A Wigner matrix mixes only numbers that get the same gain, so the two steps can go in either order."
    )
