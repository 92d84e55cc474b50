"""Find the triangle that a direction passes through, by descending the subdivision.

A direction is written as a·A + b·B + c·C in the corners of its face of the icosahedron. The midpoint of AB is
(A + B) / |A + B|, so the coefficients in the right one of the four children follow from sums and the three
lengths |A + B|, |B + C| and |C + A|. Those are the same in all 20 faces, and their table stays in the cache.
Every triangle is acute, so the nearest node is one of the last triangle's corners.
"""

from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numba import njit

from ..parallel import parallel_for
from .arrays import as_numpy, read_only
from .icosahedron import CORNERS, FACES

# Directions descend together, a level at a time, so that no step waits for the one before it.
_BLOCK = 256
_GRAIN = 8192
_IDENTITY = np.eye(3)


class SearchTables(NamedTuple):
    """An icosphere, as the descent reads it."""

    rank: int
    edge_sums: Float[np.ndarray, "triangles 3"]
    """|A + B|, |B + C|, |C + A| in the first face, rank after rank: row t has children 4t + 1 to 4t + 4."""
    faces: Int[np.ndarray, "F 3"]


def nearest_nodes(
    sphere: SearchTables, directions: Any, turn: Float[np.ndarray, "3 3"] = _IDENTITY
) -> Int[np.ndarray, " *shape"]:
    """The node nearest to `turn` · direction."""
    directions = _as_directions(directions)
    nodes = np.empty(directions.shape[:-1], np.int64)
    _run(sphere, directions, turn, nodes.reshape(-1, 1), np.empty((0, 3)))
    return nodes


def barycentric_weights(
    sphere: SearchTables, directions: Any
) -> tuple[Int[np.ndarray, "*shape 3"], Float[np.ndarray, "*shape 3"]]:
    """The corners of each direction's triangle, and the weights of the point where it pierces it."""
    directions = _as_directions(directions)
    nodes, weights = np.empty(directions.shape, np.int64), np.empty(directions.shape)
    _run(sphere, directions, _IDENTITY, nodes.reshape(-1, 3), weights.reshape(-1, 3))
    return nodes, weights


def _as_directions(directions: Any) -> Float[np.ndarray, "*shape 3"]:
    directions = np.ascontiguousarray(as_numpy(directions), dtype=np.float64)
    if directions.shape[-1] != 3:
        raise ValueError(f"directions must have shape (..., 3), not {directions.shape}")
    return directions


def _run(
    sphere: SearchTables, directions: np.ndarray, turn: np.ndarray, nodes: np.ndarray, weights: np.ndarray
) -> None:
    tables = *_first_step(), sphere.edge_sums, sphere.faces
    inputs = read_only(directions.reshape(-1, 3)), np.array(turn, order="C"), sphere.rank
    parallel_for(_descend, len(nodes), *inputs, *tables, nodes, weights, grain=_GRAIN)


@cache
def _first_step() -> tuple[Float[np.ndarray, "4 3"], Int[np.ndarray, "8 4"], Float[np.ndarray, "20 3 3"]]:
    """The positive octant's four face centres, their faces in each octant, and each face's basis."""
    centres = CORNERS[FACES].sum(axis=1)
    positive = centres[(centres > -1e-9).all(axis=1)]
    signs = np.array(list(product((1, -1), repeat=3)))
    octant_faces = ((signs[:, None] * positive) @ centres.T).argmax(axis=-1)
    return positive, octant_faces, np.linalg.inv(CORNERS[FACES].transpose(0, 2, 1))


@njit(nogil=True, cache=True, error_model="numpy")
def _descend(
    start: int,
    stop: int,
    directions: np.ndarray,
    turn: np.ndarray,
    rank: int,
    centres: np.ndarray,
    octant_faces: np.ndarray,
    bases: np.ndarray,
    sums: np.ndarray,
    faces: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill in three corners and their weights or, if `weights` is empty, only the nearest corner."""
    on_a, on_b, on_c = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    sum_ab, sum_bc, sum_ca = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    roots, rows = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.int64)
    first_leaf = (4**rank - 1) // 3
    for block in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - block)
        for i in range(size):
            u, v, w = directions[block + i, 0], directions[block + i, 1], directions[block + i, 2]
            x, y, z = _dot(turn, 0, u, v, w), _dot(turn, 1, u, v, w), _dot(turn, 2, u, v, w)
            if not 0 < abs(x) + abs(y) + abs(z) < np.inf:
                raise ValueError("a direction is zero, NaN or infinite")
            best, closest = 0, -1.0
            for k in range(4):
                closeness = _dot(centres, k, abs(x), abs(y), abs(z))
                best, closest = (k if closeness > closest else best), max(closeness, closest)
            root = octant_faces[4 * (x < 0) + 2 * (y < 0) + (z < 0), best]
            basis = bases[root]
            on_a[i], on_b[i], on_c[i] = (
                _dot(basis, 0, x, y, z),
                _dot(basis, 1, x, y, z),
                _dot(basis, 2, x, y, z),
            )
            roots[i], rows[i] = root, 0

        for _ in range(rank):
            for i in range(size):  # look-ups apart, so that the next loop is vectorised and never branches
                row = np.uint64(rows[i])
                sum_ab[i], sum_bc[i], sum_ca[i] = sums[row, 0], sums[row, 1], sums[row, 2]
            for i in range(size):
                a, b, c, ab, bc, ca = on_a[i], on_b[i], on_c[i], sum_ab[i], sum_bc[i], sum_ca[i]
                # A positive excess puts the direction in that corner's child; none, in the middle one.
                excess_a, excess_b, excess_c = a - b - c, b - c - a, c - a - b
                child = 3
                p, q, r = -0.5 * excess_c * ab, -0.5 * excess_a * bc, -0.5 * excess_b * ca
                if excess_a > 0:
                    child, p, q, r = 0, excess_a, b * ab, c * ca
                if excess_b > 0:
                    child, p, q, r = 1, a * ab, excess_b, c * bc
                if excess_c > 0:
                    child, p, q, r = 2, a * ca, b * bc, excess_c
                on_a[i], on_b[i], on_c[i], rows[i] = p, q, r, 4 * rows[i] + 1 + child

        for i in range(size):
            a, b, c, row = max(on_a[i], 0.0), max(on_b[i], 0.0), max(on_c[i], 0.0), rows[i]
            face = (roots[i] << 2 * rank) + row - first_leaf
            if len(weights):
                for k, share in enumerate((a, b, c)):
                    nodes[block + i, k], weights[block + i, k] = faces[face, k], share / (a + b + c)
            else:
                # |A - B|² = 4 - |A + B|², and the corner nearest to the direction has the least of these.
                ab, bc, ca = 4 - sums[row, 0] ** 2, 4 - sums[row, 1] ** 2, 4 - sums[row, 2] ** 2
                to_a, to_b, to_c = b * ab + c * ca, a * ab + c * bc, a * ca + b * bc
                nodes[block + i, 0] = faces[face, max(2 * (to_c < min(to_a, to_b)), int(to_b < to_a))]


@njit(nogil=True, cache=True)
def _dot(matrix: np.ndarray, row: int, x: float, y: float, z: float) -> float:
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z
