"""Rotations, and the paper's nearest-node way of applying one. R moves what was at p to R·p."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float, Int, Shaped

from .. import limits
from .arrays import Field, as_numpy, concatenate, is_continuous, require_finite, take
from .missing import keeping_gaps
from .sphere import NODE_COUNTS, Icosphere, icosphere, rank_of

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

# A scipy Rotation, or an orthogonal 3×3 array or tensor, which may be a mirror.
type RotationLike = Any

# Wide enough for a matrix typed with three decimals.
_ORTHOGONALITY_TOLERANCE = 2e-3


@runtime_checkable
class _HasMatrix(Protocol):
    """SciPy's `Rotation`, without the time that it takes to import."""

    def as_matrix(self) -> Any: ...


def as_matrix(rotation: RotationLike) -> Float[np.ndarray, "3 3"]:
    """One rotation or mirror as a float64 matrix, orthogonal to rounding."""
    matrix = as_numpy(_entries(rotation))
    if matrix.shape not in ((3, 3), (1, 3, 3)):
        raise ValueError(f"a rotation is one scipy Rotation or one 3×3 matrix, not of shape {matrix.shape}")
    matrix = matrix.astype(np.float64).reshape(3, 3)
    require_finite(matrix, "the rotation")
    drift = abs(matrix @ matrix.T - np.eye(3)).max()
    if drift > _ORTHOGONALITY_TOLERANCE:
        raise ValueError(f"the rotation matrix is not orthogonal: R·Rᵀ is off the identity by {drift:.3g}")
    if drift > 1e-14:
        left, _, right = np.linalg.svd(matrix)
        return left @ right
    return matrix


def as_matrices(rotations: RotationLike) -> Float[np.ndarray, "count 3 3"]:
    """One rotation or any number of them: a scipy Rotation, an array of matrices, or a list of either."""
    entries = _entries(rotations)
    if not np.iterable(entries):
        raise ValueError(f"expected one or more rotations, not {rotations!r}")
    entries = list(entries)
    is_one = len(entries) == 3 and np.ndim(_entries(entries[0])) == 1
    return np.array([as_matrix(one) for one in ([entries] if is_one else entries)]).reshape(-1, 3, 3)


def _entries(rotation: RotationLike) -> Any:
    return rotation.as_matrix() if isinstance(rotation, _HasMatrix) else rotation


def rotation_map(rank: int, rotation: RotationLike) -> Int[np.ndarray, " L"]:
    """idx(g) of Eq. 18: for each node i, the node nearest to R⁻¹·p_i. `x[idx]` is the rotated field.

    It is a permutation for the mesh's 120 symmetries. Any other rotation repeats some nodes and drops others.
    """
    from .locate import nearest_nodes

    sphere = icosphere(rank)
    return nearest_nodes(sphere.search_tables, sphere.shared_points, turn=as_matrix(rotation).T)


def rotate_nodes(
    x: Shaped[Field, "*batch L C"], rotation: RotationLike, *, interpolate: bool = False
) -> Shaped[Field, "*batch L C"]:
    """Rotate a field, (..., L, C) or (L,), or labels, (..., L).

    Args:
        rotation: One for all, or B of them: then `x` is a batch of B fields, or one field, and B come back.
        interpolate: Blend floats linearly within each triangle, instead of moving them by `rotation_map`.
    """
    matrices = as_matrices(rotation)

    def turn(x: Any, matrix: Float[np.ndarray, "3 3"]) -> Any:
        sphere, axis = sphere_of(x), node_axis(x)
        if not interpolate:
            return take(x, rotation_map(sphere.rank, matrix), axis=axis)
        if not is_continuous(x):
            raise ValueError(f"{x.dtype} values are labels, which cannot be interpolated")
        from .taps import Taps, weighted_sum

        require_finite(x, "the field")
        # A matrix product would wake BLAS's own threads.
        taps = Taps.from_rows(*sphere.barycentric(np.einsum("ic,cd->id", sphere.shared_points, matrix)))
        return weighted_sum(x.reshape(-1, len(sphere), x.shape[-1] if x.ndim > 1 else 1), taps).reshape(
            x.shape
        )

    def turn_all(x: Any) -> Any:
        if len(matrices) == 1:
            return turn(x, matrices[0])
        batch = x if node_axis(x) else x[None, :, None] if x.ndim == 1 else x[None]
        if len(batch) not in (1, len(matrices)):
            raise ValueError(
                f"give one rotation, or one for each of the {len(batch)} fields, not {len(matrices)}"
            )
        turned = concatenate([turn(batch[n % len(batch)], matrix)[None] for n, matrix in enumerate(matrices)])
        return turned[..., 0] if x.ndim == 1 else turned

    return keeping_gaps(turn_all, x, blends=interpolate)


def node_axis(x: Any) -> int:
    """Where the nodes are in a field of shape (..., L, C) or (L,), or in integer labels of shape (..., L)."""
    if x.ndim < 2:
        return 0
    rows, columns = x.shape[-2:]
    if columns not in NODE_COUNTS or (rows in NODE_COUNTS and rows >= columns):
        return x.ndim - 2
    if not is_continuous(x):
        return x.ndim - 1
    if rows in NODE_COUNTS:
        raise ValueError(
            f"in the shape {tuple(x.shape)}, either {rows} or {columns} could be the nodes; "
            f"for {rows} fields of one channel, pass x[..., None]"
        )
    return x.ndim - 2


def sphere_of(x: Any) -> Icosphere:
    """The icosphere that a field of shape (..., L, C) or (L,) lives on."""
    length = x.shape[node_axis(x)] if x.ndim else 0
    try:
        return icosphere(rank_of(length))
    except ValueError as error:
        raise ValueError(f"a field has shape (..., L, C) or (L,), and in {tuple(x.shape)} {error}") from None


def yaw_pitch_roll(yaw: float = 0.0, pitch: float = 0.0, roll: float = 0.0) -> Rotation:
    """Rz(yaw)·Ry(pitch)·Rx(roll), in right-handed degrees. The centre of a panorama is +x."""
    angles = np.array([yaw, pitch, roll], dtype=float)
    require_finite(angles, "(yaw, pitch, roll)")
    return _rotation().from_euler("ZYX", angles, degrees=True)


def random_rotations(count: int, seed: int | np.random.Generator = 0) -> Rotation:
    """`count` rotations drawn uniformly from SO(3)."""
    limits.whole_number("the count of rotations", count, 0, limits.PANORAMAS)
    return _rotation().from_quat(np.random.default_rng(seed).normal(size=(count, 4)))


def stress_rotations(count: int, seed: int | np.random.Generator | np.random.RandomState = 0) -> Rotation:
    """The paper's stress test: "zyx" Euler angles, uniform up to (360°, 180°, 360°). Not uniform on SO(3)."""
    limits.whole_number("the count of rotations", count, 0, limits.PANORAMAS)
    rng = seed if isinstance(seed, np.random.RandomState) else np.random.default_rng(seed)
    angles = rng.uniform(0, (360, 180, 360), size=(count, 3))
    return _rotation().from_euler("zyx", angles, degrees=True)


def random_tilt(rng: np.random.Generator | np.random.RandomState, max_degrees: float = 35.0) -> Rotation:
    """Pose35's draw: a uniformly random axis, then an angle uniform up to `max_degrees`."""
    axis = rng.normal(size=3)
    return _rotation().from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(0, max_degrees), degrees=True)


def levelling(up: Float[Any, " 3"]) -> Rotation:
    """The smallest rotation that takes `up` to +z. Straight down turns about x, which keeps the centre."""
    up = as_numpy(up).astype(np.float64)
    if up.shape != (3,) or not 0 < np.linalg.norm(up) < np.inf:
        raise ValueError(f"up must be three finite numbers, not all zero, but is {up.tolist()}")
    x, y, z = up
    lean = np.hypot(x, y)
    axis = np.array([y, -x, 0]) / lean if lean else np.array([1.0, 0, 0])
    return _rotation().from_rotvec(axis * np.arctan2(lean, z))


def _rotation() -> type[Rotation]:
    """Imported late: it brings all of scipy.spatial, a third of a second that plain matrices do not need."""
    from scipy.spatial.transform import Rotation

    return Rotation
