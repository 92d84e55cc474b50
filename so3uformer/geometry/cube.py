"""Cube maps: six square pictures, each as a camera at the centre would take it."""

from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from .. import limits
from .arrays import Field
from .directions import from_directions, sample_nodes

_MOST_SIZE = 4096
_X, _Y, _Z = np.eye(3)
# The directions ahead, of rising column and of rising row, for front, right, back, left, up and down.
_FACES = np.array(
    [(_X, _Y, -_Z), (_Y, -_X, -_Z), (-_X, -_Y, -_Z), (-_Y, _X, -_Z), (_Z, _Y, _X), (-_Z, _Y, -_X)]
)


def cube_directions(size: int) -> Float[np.ndarray, "6 size size 3"]:
    """The unit vector through each pixel's centre, on the faces front, right, back, left, up and down.

    The front is the centre of a panorama, and the right face lies to its right. Up and down join the front.
    """
    across = (np.arange(limits.whole_number("the size of a face", size, 1, _MOST_SIZE)) + 0.5) * 2 / size - 1
    ahead, right, down = _FACES.transpose(1, 0, 2)[:, :, None, None]
    directions = ahead + right * across[:, None] + down * across[:, None, None]
    return directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def to_cube(x: Shaped[Field, "*batch L C"], size: int) -> Shaped[Field, "*batch 6 size size C"]:
    """A field on the faces of `cube_directions`."""
    return sample_nodes(x, cube_directions(size))


def from_cube(faces: Shaped[Any, "*batch 6 size size C"], rank: int) -> Shaped[Any, "*batch L C"]:
    """Faces, (..., 6, size, size, C) or (6, size, size), at the nodes of a rank, by `from_directions`."""
    shape = tuple(np.shape(faces))
    if len(shape) < 3:
        raise ValueError(f"a cube map has shape (..., 6, size, size, C) or (6, size, size), not {shape}")
    return from_directions(faces, cube_directions(shape[-2]), rank)
