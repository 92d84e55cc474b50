"""How each kind of quantity on the sphere turns."""

from typing import Any, Literal, get_args

import numpy as np

from .arrays import as_field, is_continuous, is_tensor, like
from .rotations import RotationLike, as_matrix, rotate_nodes, rotation_map, sphere_of
from .tangent import tangent_frames

Quantity = Literal["field", "invariant", "vector", "tangent"]


def rotate(x: Any, rotation: RotationLike, quantity: Quantity = "field") -> Any:
    """What `x` becomes when the scene is rotated or mirrored.

    Args:
        quantity: What `x` is, which its shape cannot tell.
            "field": values at the nodes, (..., L, C) or (L,), which move with them.
            "invariant": anything that stays as it is, such as the class of a whole picture.
            "vector": directions in space, (..., 3), such as up.
            "tangent": a vector at each node, which both moves and turns. It is (..., L, 3), or (..., L, 2)
            as east and north.
    """
    if quantity not in get_args(Quantity):
        raise ValueError(f"a quantity is one of {', '.join(get_args(Quantity))}, not {quantity!r}")
    x, matrix = as_field(x), as_matrix(rotation)
    if quantity == "field":
        return rotate_nodes(x, matrix)
    if quantity == "invariant":
        return x
    lengths = (3,) if quantity == "vector" else (2, 3)
    if x.ndim < len(lengths) or x.shape[-1] not in lengths or not is_continuous(x):
        shape = "(..., 3)" if quantity == "vector" else "(..., L, 3) or (..., L, 2)"
        raise ValueError(
            f"a {quantity} quantity is floats of shape {shape}, not {x.dtype} of {tuple(x.shape)}"
        )
    if x.shape[-1] == 2:
        sphere = sphere_of(x)
        frames = tangent_frames(sphere.shared_points)
        matrix = frames @ matrix @ frames[rotation_map(sphere.rank, matrix)].mT
    moved = x if quantity == "vector" else rotate_nodes(x, rotation)
    turn = like(matrix, x).to(x.dtype) if is_tensor(x) else np.asarray(matrix, x.dtype)
    return (turn * moved[..., None, :]).sum(-1)
