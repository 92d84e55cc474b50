"""The fixed sparse maps of the spin layers, with the nodes in the curve's order.

A spin field has five rows a node: a scalar, then the real and imaginary parts of spins 1 and 2.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float, Int
from scipy.sparse import coo_array, eye_array, kron

from .. import geometry, ops

SPINS = (0, 1, 2)
ROWS = 5
DIRECTIONS = 10
"""A mesh symmetry turns a node's frame by a multiple of 36°, and so only permutes these."""
_TERM_SIZE = 0.7  # of a derivative of white noise


class Window(NamedTuple):
    """The neighbours that a quadratic is fitted to."""

    rings: int
    sigma: float
    """Of their Gaussian weights, in node spacings."""


def symmetric_frames(rank: int) -> Complex[np.ndarray, "nodes 3"]:
    """e₁ + i·e₂ at each node, in the mesh's order, such that the mesh's symmetries take frames to frames.

    e₁ is the gradient of Σ_v (p·v)⁶ over the icosahedron's corners v. That vanishes at the corners and half
    way between two, where e₁ points to a neighbouring corner: any will do, to a fifth or a half of a turn.
    """
    points, corners = geometry.icosphere(rank).shared_points, geometry.icosphere(0).shared_points
    cosines = points @ corners.T

    def tangent(v: np.ndarray) -> np.ndarray:
        return v - np.vecdot(v, points)[:, None] * points

    slope, nearest = (
        tangent(cosines**5 @ corners),
        corners[np.where(cosines < 1 - 1e-9, cosines, -1).argmax(1)],
    )
    first = np.where(np.linalg.norm(slope, axis=1, keepdims=True) > 1e-9, slope, tangent(nearest))
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return first + 1j * np.cross(points, first)


class _Stencil(NamedTuple):
    neighbours: Int[np.ndarray, "outputs K"]
    transport: Complex[np.ndarray, "outputs K"]
    """e^(iρ), which carries a vector from a neighbour's frame into the node's."""
    kernels: dict[int, list[Complex[np.ndarray, "outputs K"]]]
    """By how much they raise the spin: value and Laplacian by 0, gradient by ±1, Hessian by ±2."""


def _stencil(rank: int, step: int, window: Window) -> _Stencil:
    source, target = geometry.icosphere(rank), geometry.icosphere(rank + step)
    table = source.neighbours(window.rings)[target.curve_order]  # a coarse node keeps its index
    frames = symmetric_frames(rank)
    own = frames[target.curve_order, None]
    z = (source.shared_points[table] * own).sum(axis=2) / source.spacing
    transport = (frames[table].conj() * own).sum(axis=2)

    weights = np.exp(-(abs(z / window.sigma) ** 2) / 2) * source.area_weights[table] * (table >= 0)
    weights /= weights.sum(axis=1, keepdims=True)
    bowl = abs(z) ** 2 - (weights * abs(z) ** 2).sum(axis=1, keepdims=True)
    design = np.stack([np.ones_like(bowl), bowl, z.real, z.imag, (z * z).real, (z * z).imag], axis=1)
    weighted = design * weights[:, None]
    value, bend, gx, gy, hx, hy = np.linalg.solve(weighted @ design.mT, weighted).transpose(1, 0, 2)
    laplacian, g1, g2 = (
        _TERM_SIZE * k / np.sqrt((abs(k) ** 2).sum(axis=1).mean()) for k in (bend, gx + 1j * gy, hx + 1j * hy)
    )
    kernels = {0: [value, laplacian], 1: [g1], 2: [g2], -1: [g1.conj()], -2: [g2.conj()]}
    return _Stencil(source.curve_position[table], transport / abs(transport), kernels)


@ops.shared
def terms(
    rank: int, step: int, windows: tuple[Window, ...], spin: int, from_scalars: bool, mirror: bool
) -> ops.Arrays:
    """The terms of one `spin` that the fits give: for each node their real parts, then their imaginary."""
    inputs, stencils = 1 if from_scalars else ROWS, [_stencil(rank, step, window) for window in windows]
    # Spin −m is the conjugate of spin m, and a scalar's terms from the two would be each other's conjugates.
    sources = [0] if from_scalars else range(-SPINS[-1] if spin else 0, SPINS[-1] + 1)
    found = [
        (stencil.neighbours, kernel * stencil.transport**m, m)
        for stencil in stencils
        for m in sources
        for kernel in stencil.kernels.get(spin - m, [])
    ]
    # A scalar's imaginary parts are curls, which a mirror negates.
    imaginary = [(table, -1j * weights, m) for table, weights, m in found if spin or (m and not mirror)]
    rows, nodes = found + imaginary, np.arange(geometry.node_count(rank + step))

    def entries() -> Iterator[tuple[np.ndarray, ...]]:
        for row, (table, weights, m) in enumerate(rows):
            for part, unit in [(2 * abs(m) - 1, 1), (2 * abs(m), 1j * np.sign(m))] if m else [(0, 1)]:
                where = np.broadcast_arrays(nodes[:, None] * len(rows) + row, table * inputs + part)
                yield (weights * unit).real.ravel(), *(index.ravel() for index in where)

    values, to, source = map(np.concatenate, zip(*entries(), strict=True))
    kept, shape = abs(values) > 1e-13, (len(nodes) * len(rows), geometry.node_count(rank) * inputs)
    return ops.sparse_tables(coo_array((values[kept], (to[kept], source[kept])), shape).tocsr())


@ops.shared
def directions(rank: int, back: bool) -> ops.Arrays:
    """From a node's five rows to the values of their Fourier series in ten directions, or `back`."""
    angles = 2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS
    waves = [np.ones(DIRECTIONS), *(wave(m * angles) for m in SPINS[1:] for wave in (np.cos, np.sin))]
    series: Float[np.ndarray, "10 5"] = np.stack(waves, axis=1)
    block = np.linalg.pinv(series) if back else series
    return ops.sparse_tables(kron(eye_array(geometry.node_count(rank)), block, format="csr"))
