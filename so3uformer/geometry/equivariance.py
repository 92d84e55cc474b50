"""Measure how far a function of spherical fields is from commuting with a rotation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from ..modes import evaluating
from .arrays import Field, as_field, as_numpy, is_continuous, is_tensor, require_finite
from .quantities import Quantity, rotate
from .rotations import RotationLike, as_matrices, as_matrix, node_axis
from .sphere import icosphere

_TOLERANCES = {8: 1e-9, 4: 1e-4, 2: 5e-2}  # by the bytes of a float: its rounding, after many layers
_TIED_LABELS = 1e-3


@dataclass(frozen=True, eq=False)
class Equivariance:
    """The result of `equivariance_error`: two numbers, and the corners of the square behind them."""

    error: float
    """|f(Rx) - R f(x)| / |f(x)|; for labels, the share of nodes that disagree."""
    floor: float
    """The same measure with "R, then R⁻¹" in place of R, which resamples but does not turn."""
    rotated_input: Any = field(repr=False)
    """Rx."""
    output: Any = field(repr=False)
    """f(x)."""
    output_of_rotated: Any = field(repr=False)
    """f(Rx)."""
    rotated_output: Any = field(repr=False)
    """R f(x)."""
    quantity: Quantity = "field"

    @property
    def node_errors(self) -> Float[np.ndarray, "*batch L"]:
        """Where the error is: |f(Rx) - R f(x)| at each node, over the root mean square of |f(x)|.

        An output that has no nodes gives one error for each of its rows.
        """
        return _node_errors(self.output_of_rotated, self.rotated_output, self.output, self.quantity)


def equivariance_error(
    f: Callable[[Field], Any],
    x: Shaped[Field, "*batch L C"],
    rotation: RotationLike,
    *,
    input: Quantity = "field",
    output: Quantity = "field",
) -> Equivariance:
    """Compare f(Rx) with R f(x). `f` is called three times, in eval mode.

    By default `f` takes and returns fields of shape (..., L, C) or (L,), and may change the rank and the
    channels. `input` and `output` say if either is "invariant", a "vector" (..., 3), or a "tangent" field.

    Unless R is a symmetry of the mesh, moving values to their nearest nodes jitters them, and even a truly
    equivariant `f` shows an error. `.floor` estimates that share. A round trip jitters about as much as the
    rotation does, but leaves the scene the same way up, so a preference for one direction cannot show in it.
    An error near the floor is the mesh's fault; an error far above it is the function's.
    """
    x, matrix = as_field(x), as_matrix(rotation)
    rotated_input = rotate(x, matrix, input)
    (plain,) = _call(f, [x], 1)
    rotated_output = _rotate_output(plain, matrix, output)
    (output_of_rotated,) = _call(f, [rotated_input], 1)
    (there_and_back,) = _call(f, [rotate(rotated_input, matrix.T, input)], 1)
    error = relative_error(output_of_rotated, rotated_output, plain, output)
    floor = relative_error(there_and_back, rotate(rotated_output, matrix.T, output), plain, output)
    return Equivariance(error, floor, rotated_input, plain, output_of_rotated, rotated_output, output)


def assert_equivariant(
    f: Callable[..., Any],
    x: Any,
    *,
    input: Quantity | tuple[Quantity, ...] = "field",
    output: Quantity | tuple[Quantity, ...] = "field",
    mirrors: bool = True,
    rotations: RotationLike | None = None,
    tolerance: float | None = None,
) -> float:
    """Raise an `AssertionError` unless f(Rx) = R f(x) for every symmetry of the mesh; return the worst error.

    Args:
        x: The argument of `f`, or a tuple of them if `input` is a tuple.
        input, output: What each argument and each result is: a "field" (..., L, C) or (L,), "invariant", a
            "vector" (..., 3), or a "tangent" field, (..., L, 3) or (..., L, 2) as east and north.
        mirrors: Whether to try the 60 mirrors as well as the 60 rotations.
        rotations: Others to try instead. They resample a field, so they need a `tolerance`.
        tolerance: Of |f(Rx) - R f(x)| / |f(x)|. By default 1e-4 in float32, 1e-9 in float64 and 0.05 in half
            precision; for labels, a thousandth may differ.

    >>> import numpy as np
    >>> points = icosphere(2).points
    >>> x = np.random.default_rng(0).random((162, 1))
    >>> assert_equivariant(lambda x: (x * points).mean(axis=0), x, output="vector") < 1e-12
    True
    """
    inputs, given = ((input,), (x,)) if isinstance(input, str) else (input, x)
    outputs = (output,) if isinstance(output, str) else output
    arguments = [as_field(one) for one, _ in zip(given, inputs, strict=True)]
    matrices = (
        icosphere(0).symmetries[1 : 120 if mirrors else 60] if rotations is None else as_matrices(rotations)
    )
    plain, worst = _call(f, arguments, len(outputs)), 0.0
    for matrix in matrices:
        found = _call(
            f, [rotate(one, matrix, kind) for one, kind in zip(arguments, inputs, strict=True)], len(outputs)
        )
        for before, after, kind in zip(plain, found, outputs, strict=True):
            error = relative_error(after, _rotate_output(before, matrix, kind), before, kind)
            limit = _default_tolerance(before, arguments) if tolerance is None else tolerance
            if not error <= limit:
                what = "mirror" if np.linalg.det(matrix) < 0 else "rotation"
                raise AssertionError(
                    f"f(Rx) is off R f(x) by {error:.2g}, over the tolerance of {limit:g}, for its {kind} "
                    "output "
                    f"and the {what} {matrix.round(3).tolist()}"
                )
            worst = max(worst, error)
    return worst


def relative_error(a: Any, b: Any, reference: Any = None, quantity: Quantity = "field") -> float:
    """|a - b| / |reference|, by default over |b|. For labels, the share of nodes that disagree."""
    reference = b if reference is None else reference
    mean_square = float(np.mean(_node_errors(a, b, reference, quantity) ** 2))
    return mean_square**0.5 if is_continuous(reference) else mean_square


def _call(f: Callable[..., Any], arguments: list[Any], count: int) -> list[Any]:
    for x in arguments:
        require_finite(x, "x")
    with evaluating(f):  # f gets copies, because it may work in place
        result = f(*(x.clone() if is_tensor(x) else x.copy() for x in arguments))
    results = list(result) if isinstance(result, tuple) else [result]
    if len(results) != count:
        raise ValueError(f"f gives {len(results)} outputs, and output= says what {count} of them are")
    for one in (results := [as_field(one) for one in results]):
        require_finite(one, "the output of f")
    return results


def _rotate_output(x: Any, matrix: np.ndarray, quantity: Quantity) -> Any:
    try:
        return rotate(x, matrix, quantity)
    except ValueError as error:
        hint = '. If f gives no field, say so with output="invariant" or "vector"' * (quantity == "field")
        raise ValueError(f"{error}{hint}") from None


def _default_tolerance(result: Any, arguments: list[Any]) -> float:
    if not is_continuous(result):
        return _TIED_LABELS
    return max(_TOLERANCES.get(x.real.itemsize, 0) for x in (result, *arguments) if is_continuous(x))


def _node_errors(a: Any, b: Any, reference: Any, quantity: Quantity) -> Float[np.ndarray, "*batch L"]:
    if quantity in ("field", "tangent"):
        shape = (*reference.shape[: node_axis(reference) + 1], -1)
    else:
        shape = (*reference.shape[: -1 if is_continuous(reference) else None], -1)
    first, second, values = (as_numpy(x).reshape(shape) for x in (a, b, reference))
    if not is_continuous(values):
        return (first != second).any(axis=-1).astype(float)
    wide = np.promote_types(values.dtype, np.float64)
    size = np.linalg.norm(values.astype(wide)) / values[..., 0].size ** 0.5
    return np.linalg.norm(first.astype(wide) - second, axis=-1) / (size or 1)
