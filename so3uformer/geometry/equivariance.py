"""Measure how far a function of spherical fields is from commuting with a rotation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from ..modes import evaluating
from .arrays import Field, as_field, as_numpy, is_continuous, is_tensor, require_finite
from .rotations import RotationLike, as_matrix, node_axis, rotate_nodes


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

    @property
    def node_errors(self) -> Float[np.ndarray, "*batch L"]:
        """Where the error is: |f(Rx) - R f(x)| at each node, over the root mean square of |f(x)|."""
        return _node_errors(self.output_of_rotated, self.rotated_output, self.output)


def equivariance_error(
    f: Callable[[Field], Any], x: Shaped[Field, "*batch L C"], rotation: RotationLike
) -> Equivariance:
    """Compare f(Rx) with R f(x), where R acts by `rotate_nodes`. `f` is called three times, in eval mode.

    `f` takes and returns fields of shape (..., L, C) or (L,), and may change the rank and the channels.

    Unless R is a symmetry of the mesh, moving values to their nearest nodes jitters them, and even a truly
    equivariant `f` shows an error. `.floor` estimates that share. A round trip jitters about as much as the
    rotation does, but leaves the scene the same way up, so a preference for one direction cannot show in it.
    An error near the floor is the mesh's fault; an error far above it is the function's.
    """
    x, matrix = as_field(x), as_matrix(rotation)
    require_finite(x, "x")

    def apply(values: Any) -> Any:
        with evaluating(f):
            # f gets a copy, because it may work in place.
            result = as_field(f(values.clone() if is_tensor(values) else values.copy()))
        require_finite(result, "the output of f")
        return result

    rotated_input = rotate_nodes(x, matrix)
    output = apply(x)
    rotated_output = rotate_nodes(output, matrix)
    output_of_rotated = apply(rotated_input)
    there_and_back = apply(rotate_nodes(rotated_input, matrix.T)), rotate_nodes(rotated_output, matrix.T)
    error = relative_error(output_of_rotated, rotated_output, reference=output)
    floor = relative_error(*there_and_back, reference=output)
    return Equivariance(error, floor, rotated_input, output, output_of_rotated, rotated_output)


def relative_error(
    a: Shaped[Field, "*batch L C"], b: Shaped[Field, "*batch L C"], reference: Any = None
) -> float:
    """|a - b| / |reference|, by default over |b|. For labels, the share of nodes that disagree."""
    reference = b if reference is None else reference
    mean_square = float(np.mean(_node_errors(a, b, reference) ** 2))
    return mean_square**0.5 if is_continuous(reference) else mean_square


def _node_errors(a: Any, b: Any, reference: Any) -> Float[np.ndarray, "*batch L"]:
    shape = (*reference.shape[: node_axis(reference) + 1], -1)
    first, second, values = (as_numpy(x).reshape(shape) for x in (a, b, reference))
    if not is_continuous(values):
        return (first != second).any(axis=-1).astype(float)
    wide = np.promote_types(values.dtype, np.float64)
    size = np.linalg.norm(values.astype(wide)) / values[..., 0].size ** 0.5
    return np.linalg.norm(first.astype(wide) - second, axis=-1) / (size or 1)
