"""A vector carried round a loop comes back turned by the loop's area, so no gauge fits the whole sphere."""

import numpy as np
from jaxtyping import Float

from .tangent import geodesic_distance, parallel_transport, tangent_frames


def circle(centre: Float[np.ndarray, " 3"], radius: float, count: int) -> Float[np.ndarray, "count 3"]:
    """`count` evenly spaced points `radius` radians from `centre`, anticlockwise from the one due south."""
    east, north = tangent_frames(centre)
    angles = np.arange(count)[:, None] * 2 * np.pi / count
    return np.cos(radius) * centre + np.sin(radius) * (np.sin(angles) * east - np.cos(angles) * north)


def equilateral_triangle(centre: Float[np.ndarray, " 3"], side: float) -> Float[np.ndarray, "3 3"]:
    """The corners, anticlockwise, of a triangle whose sides are `side` radians long."""
    if not 0 < side < 2 * np.pi / 3:
        raise ValueError(f"an equilateral triangle has sides between 0 and 2π/3 radians, not {side}")
    return circle(centre, np.arcsin(np.sin(side / 2) / np.sin(np.pi / 3)), 3)


def triangle_area(corners: Float[np.ndarray, "3 3"]) -> float:
    """The area of a spherical triangle, negative if it runs clockwise (Van Oosterom and Strackee)."""
    a, b, c = corners
    return float(2 * np.arctan2(a @ np.cross(b, c), 1 + a @ b + b @ c + c @ a))


def carry_round(
    v: Float[np.ndarray, " 3"], corners: Float[np.ndarray, "n 3"], fraction: float = 1.0
) -> tuple[Float[np.ndarray, " 3"], Float[np.ndarray, " 3"]]:
    """The position and the vector once v has gone from the first corner `fraction` of the way round."""
    position = corners[0]
    for leg, corner in enumerate(np.roll(corners, -1, axis=0)):
        length = geodesic_distance(position, corner)
        done = np.clip(fraction * len(corners) - leg, 0, 1) * length
        reached = (np.sin(length - done) * position + np.sin(done) * corner) / np.sin(length)
        position, v = reached, parallel_transport(v, position, reached)
        if done < length:
            break
    return position, v


def angle_between(
    u: Float[np.ndarray, " 3"], v: Float[np.ndarray, " 3"], at: Float[np.ndarray, " 3"]
) -> float:
    """The angle from u to v, both tangent at the point `at`: anticlockwise seen from outside, as in Eq. 9."""
    return float(np.arctan2(at @ np.cross(u, v), u @ v))
