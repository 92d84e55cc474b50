"""Real spherical harmonics, the transform on the icosphere, and the matrices that turn its coefficients.

The harmonic of degree l and order m, with |m| ≤ l, has the place l² + l + m. Orders m > 0 go as cos mθ and
m < 0 as sin |m|θ. They are orthonormal and have no Condon-Shortley sign, so degree 1 is √(3/4π)·(y, z, x).
Coefficients have the shape of their field, (..., L, C) or (L,), with (degree + 1)² in the place of L.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from .. import limits
from .arrays import Field, as_field, as_numpy, concatenate, is_continuous, is_tensor, like, require_finite
from .rotations import RotationLike, as_matrix, sphere_of
from .sphere import icosphere, node_count

MAX_DEGREE = 64
_TABLE_VALUES = 2**27  # 1 GB in float64
_PROFILE_ANGLES = 1024


def real_harmonics(directions: Float[Field, "*shape 3"], degree: int) -> Float[Field, "*shape harmonics"]:
    """Y_lm at some directions, for every l up to `degree`. It has no gradient.

    >>> real_harmonics(np.array([0.0, 0, 1]), 1).round(3).tolist()
    [0.282, 0.0, 0.489, 0.0]
    """
    points = as_numpy(directions).astype(np.float64)
    require_finite(points, "directions")
    if points.shape[-1:] != (3,) or not points.any(axis=-1).all():
        raise ValueError(f"directions have shape (..., 3) and none is zero, unlike these of {points.shape}")
    table = _table(points.reshape(-1, 3), _checked(degree)).T.reshape(*points.shape[:-1], -1)
    return _as_kind_of(table, as_field(directions))


def harmonic_degrees(degree: int) -> Int[np.ndarray, " harmonics"]:
    """The degree l of each place: 0, 1, 1, 1, 2, ..."""
    degrees = np.arange(_checked(degree) + 1)
    return np.repeat(degrees, 2 * degrees + 1)


def to_harmonics(x: Float[Field, "*batch L C"], degree: int) -> Float[Field, "*batch harmonics C"]:
    """The coefficients, up to `degree`, of the field that is nearest to `x` by area.

    They are exact for a field with no higher degree. A rank tells degrees up to 2^(rank + 1) apart.
    """
    x, degree = _floats(x, "a field"), _checked(degree)
    sphere = sphere_of(x)
    if degree > 2 ** (sphere.rank + 1):
        raise ValueError(f"rank {sphere.rank} holds degrees up to {2 ** (sphere.rank + 1)}, not {degree}")
    areas = _as_kind_of(sphere.area_weights, x)
    sums = _times(_on_nodes(sphere.rank, degree, x.itemsize), x * (areas if x.ndim == 1 else areas[:, None]))
    return _times(_inverse_gram(sphere.rank, degree), sums)


def from_harmonics(coefficients: Float[Field, "*batch harmonics C"], rank: int) -> Float[Field, "*batch L C"]:
    """The field Σ c_lm·Y_lm at the nodes of a rank."""
    coefficients = _floats(coefficients, "coefficients")
    return _times(_on_nodes(rank, _degree_of(coefficients), coefficients.itemsize).T, coefficients)


def wigner_d(degree: int, rotation: RotationLike) -> Float[np.ndarray, "2*degree+1 2*degree+1"]:
    """The real Wigner matrix D of one degree: Y(R·p) = D·Y(p). A mirror has one too.

    D is orthogonal, D(R·S) = D(R)·D(S), and turning a field by R takes that degree's coefficients to D·c.
    """
    return _wigner_blocks(_checked(degree), as_matrix(rotation))[-1]


def rotate_harmonics(
    coefficients: Float[Field, "*batch harmonics C"], rotation: RotationLike
) -> Float[Field, "*batch harmonics C"]:
    """The coefficients of the turned field, exactly, for any rotation."""
    coefficients = _floats(coefficients, "coefficients")
    blocks = _wigner_blocks(_degree_of(coefficients), as_matrix(rotation))
    rows = coefficients if coefficients.ndim == 1 else coefficients.swapaxes(0, -2)
    turned = concatenate(
        [_times(block, rows[l * l : (l + 1) ** 2].reshape(len(block), -1)) for l, block in enumerate(blocks)]
    ).reshape(rows.shape)
    return turned if coefficients.ndim == 1 else turned.swapaxes(0, -2)


def power_spectrum(coefficients: Float[Field, "*batch harmonics C"]) -> Float[Field, "*batch degrees C"]:
    """Σ_m c_lm² for each degree l, which no rotation changes. It adds up to the integral of the square."""
    coefficients = _floats(coefficients, "coefficients")
    degrees = harmonic_degrees(_degree_of(coefficients))
    return _times(np.arange(degrees[-1] + 1)[:, None] == degrees, coefficients**2)


def zonal_gains(profile: Callable[[np.ndarray], np.ndarray], degree: int) -> Float[np.ndarray, " degrees"]:
    """What convolution with a filter multiplies each degree by: 2π·∫ h(δ)·P_l(cos δ)·sin δ dδ.

    Args:
        profile: The filter h, from an array of angles δ to its centre, in radians, to its values there.
    """
    places, weights = _gauss(_PROFILE_ANGLES)
    angles = np.pi / 2 * (places + 1)
    values = np.broadcast_to(as_numpy(profile(angles)), angles.shape)
    require_finite(values, "the filter")
    legendre = np.polynomial.legendre.legvander(np.cos(angles), _checked(degree))
    return np.pi**2 * (weights * values * np.sin(angles)) @ legendre


def zonal_convolution(
    x: Float[Field, "*batch L C"], profile: Callable[[np.ndarray], np.ndarray], degree: int
) -> Float[Field, "*batch L C"]:
    """y(p) = ∫ h(angle from p to q)·x(q) dq, up to `degree`, by the convolution theorem."""
    coefficients = to_harmonics(x, degree)
    gains = _as_kind_of(zonal_gains(profile, degree)[harmonic_degrees(degree)], coefficients)
    filtered = coefficients * (gains if coefficients.ndim == 1 else gains[:, None])
    return from_harmonics(filtered, sphere_of(as_field(x)).rank)


def _table(points: Float[np.ndarray, "n 3"], degree: int) -> Float[np.ndarray, "harmonics n"]:
    """Y_lm = Q_lm(z) times a part of (x + iy)^m, with the polynomials Q from their recurrence in l."""
    if len(points) * (degree + 1) ** 2 > _TABLE_VALUES:
        most = math.isqrt(_TABLE_VALUES // len(points)) - 1
        raise ValueError(f"at {len(points):,} points the degree can be at most {most}, not {degree}")
    x, y, z = (points / np.linalg.norm(points, axis=1, keepdims=True)).T
    table = np.empty(((degree + 1) ** 2, len(points)))
    wave, first = np.ones(len(points), complex), (4 * np.pi) ** -0.5
    for m in range(degree + 1):
        if m:
            wave, first = wave * (x + 1j * y), first * math.sqrt((2 * m + 1) / (m if m == 1 else 2 * m))
        before, polynomial, last_gain = np.zeros_like(z), np.full_like(z, first), 1.0
        for l in range(m, degree + 1):
            if l > m:
                gain = math.sqrt((4 * l * l - 1) / (l * l - m * m))
                before, polynomial, last_gain = polynomial, gain * (z * polynomial - before / last_gain), gain
            np.multiply(polynomial, wave.imag, out=table[l * l + l - m])
            np.multiply(polynomial, wave.real, out=table[l * l + l + m])
    return table


@lru_cache(maxsize=2)
def _on_nodes(rank: int, degree: int, itemsize: int) -> Float[np.ndarray, "harmonics L"]:
    node_count(rank)
    return _table(icosphere(rank).shared_points, degree).astype(f"f{max(itemsize, 4)}", copy=False)


@lru_cache(maxsize=4)
def _inverse_gram(rank: int, degree: int) -> Float[np.ndarray, "harmonics harmonics"]:
    """It corrects the sum over the nodes, which is not quite the integral."""
    sphere = icosphere(rank)
    weighted = _table(sphere.shared_points, degree)
    weighted *= np.sqrt(sphere.area_weights)
    return np.linalg.inv(weighted @ weighted.T)


def _wigner_blocks(degree: int, matrix: Float[np.ndarray, "3 3"]) -> list[np.ndarray]:
    """D = ∫ Y(R·p)·Y(p)ᵀ dp, on a grid that integrates such products exactly."""
    points, weighted = _exact_grid(degree)
    turned = _table(points @ matrix.T, degree)
    return [turned[l * l : (l + 1) ** 2] @ weighted[l * l : (l + 1) ** 2].T for l in range(degree + 1)]


@lru_cache(maxsize=4)
def _exact_grid(degree: int) -> tuple[Float[np.ndarray, "n 3"], Float[np.ndarray, "harmonics n"]]:
    (z, weights), count = _gauss(degree + 1), 2 * degree + 1
    ring = np.sqrt(1 - z * z)[:, None] * np.exp(2j * np.pi * np.arange(count) / count)
    points = np.stack([ring.real.ravel(), ring.imag.ravel(), z.repeat(count)], axis=1)
    return points, _table(points, degree) * (2 * np.pi / count * weights.repeat(count))


@lru_cache(maxsize=8)
def _gauss(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.polynomial.legendre.leggauss(count)


def _checked(degree: int) -> int:
    return limits.whole_number("the degree", degree, 0, MAX_DEGREE)


def _degree_of(coefficients: Any) -> int:
    count = coefficients.shape[max(coefficients.ndim - 2, 0)] if coefficients.ndim else 0
    if not count or math.isqrt(count) ** 2 != count:
        raise ValueError(
            "coefficients have shape (..., n, C) or (n,), with n = (degree + 1)², "
            f"not {tuple(coefficients.shape)}"
        )
    return _checked(math.isqrt(count) - 1)


def _floats(x: Any, name: str) -> Any:
    x = as_field(x)
    if not is_continuous(x):
        raise ValueError(f"{name} must hold floats, not {x.dtype}; make labels one-hot first")
    require_finite(x, name)
    return x


def _as_kind_of(array: np.ndarray, x: Any) -> Any:
    if not is_continuous(x):
        return like(array, x)
    return like(array, x).to(x.dtype) if is_tensor(x) else array.astype(x.dtype, copy=False)


def _times(matrix: np.ndarray, x: Any) -> Any:
    """`matrix` along the nodes or the coefficients of `x`, with all batches and channels in one product."""
    if x.ndim <= 2:
        return _as_kind_of(matrix, x) @ x
    rows = x.swapaxes(0, -2)
    return _times(matrix, rows.reshape(len(rows), -1)).reshape(len(matrix), *rows.shape[1:]).swapaxes(0, -2)
