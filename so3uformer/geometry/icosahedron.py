"""The icosahedron that every icosphere is subdivided from, numbered as trimesh numbers it."""

from functools import cache

import numpy as np
from jaxtyping import Float

from .arrays import read_only

_T = (1 + 5**0.5) / 2

# fmt: off
CORNERS = read_only(np.array([
    (-1, _T, 0), (1, _T, 0), (-1, -_T, 0), (1, -_T, 0),
    (0, -1, _T), (0, 1, _T), (0, -1, -_T), (0, 1, -_T),
    (_T, 0, -1), (_T, 0, 1), (-_T, 0, -1), (-_T, 0, 1),
]) / np.hypot(1, _T))

FACES = read_only(np.array([
    (0, 11, 5), (0, 5, 1), (0, 1, 7), (0, 7, 10), (0, 10, 11),
    (1, 5, 9), (5, 11, 4), (11, 10, 2), (10, 7, 6), (7, 1, 8),
    (3, 9, 4), (3, 4, 2), (3, 2, 6), (3, 6, 8), (3, 8, 9),
    (4, 9, 5), (2, 4, 11), (6, 2, 10), (8, 6, 7), (9, 8, 1),
], dtype=np.int64))
# fmt: on


@cache
def symmetries() -> Float[np.ndarray, "120 3 3"]:
    """The identity, the other 59 rotations, then the negatives of those 60, which are the mirrors.

    A rotation of the icosahedron is fixed by where it puts one face: on any of 20 faces, in any of 3 turns.
    """
    targets = CORNERS[FACES[:, [(0, 1, 2), (1, 2, 0), (2, 0, 1)]]].reshape(60, 3, 3)
    rotations = np.linalg.solve(targets[0], targets).transpose(0, 2, 1)
    whole = rotations.round()
    rotations = np.where(abs(rotations - whole) < 1e-12, whole, rotations)
    return read_only(np.concatenate([rotations, -rotations]) + 0.0)  # adding zero turns -0 into 0
