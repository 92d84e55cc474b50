"""Integrals over the sphere, and a bump whose integral is known, to try them on."""

import numpy as np
from jaxtyping import Float

from .arrays import Field, as_numpy
from .pixels import checked_height, pixel_angles
from .rotations import sphere_of


def pixel_area_weights(height: int) -> Float[np.ndarray, "H 2*H"]:
    """Eq. 1 for an equirectangular image: each pixel's area, which goes as sin φ, over the mean."""
    areas = np.sin(pixel_angles(checked_height(height), 2 * height)[0])
    return np.broadcast_to((areas / areas.mean())[:, None], (height, 2 * height))


def integrate(
    values: Float[np.ndarray, " *grid"], weights: Float[np.ndarray, " *grid"] | None = None
) -> float:
    """∫ f over the unit sphere ≈ 4π/L · Σ ω_i f_i. Without weights, every sample counts alike."""
    return float(4 * np.pi * np.average(values, weights=weights))


def bump(
    directions: Float[np.ndarray, "*shape 3"], centre: Float[np.ndarray, " 3"], width: float
) -> Float[np.ndarray, " *shape"]:
    """A smooth bump about `width` radians in radius, whose integral is exactly 1 (von Mises-Fisher)."""
    sharpness = width**-2
    return sharpness * np.exp(sharpness * (directions @ centre - 1)) / (-2 * np.pi * np.expm1(-2 * sharpness))


def principal_components(
    x: Float[Field, "L C"], count: int = 3, of: Float[Field, "_ C"] | None = None
) -> Float[np.ndarray, "L count"]:
    """`x` along the `count` directions in which the field `of` (by default `x`) varies most over the sphere.

    Each is scaled to unit variance, and signed so that its skew is positive. Missing ones are 0.
    """
    reference = as_numpy(x if of is None else of).astype(float)
    shares = sphere_of(reference).area_weights / len(reference)
    mean = shares @ reference
    centred = reference - mean
    variances, axes = np.linalg.eigh(centred.T @ (shares[:, None] * centred))
    varies = variances > 1e-12 * (variances[-1] + mean @ mean)
    axes = (axes[:, varies] / np.sqrt(variances[varies]))[:, ::-1][:, :count]
    axes = axes * np.where(shares @ (centred @ axes) ** 3 < 0, -1, 1)
    return np.pad((as_numpy(x) - mean) @ axes, ((0, 0), (0, count - axes.shape[1])))
