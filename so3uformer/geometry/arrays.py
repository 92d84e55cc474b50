"""Treat NumPy arrays and torch tensors alike, without importing torch."""

import sys
from typing import Any, TypeVar

import numpy as np

# A NumPy array or a torch tensor; what goes in is what comes out.
Field = TypeVar("Field", bound=Any)


def read_only(array: np.ndarray) -> np.ndarray:
    """Lock an array that is cached, so that no caller can spoil it for the others."""
    array.flags.writeable = False
    return array


def is_tensor(x: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def as_field(x: Any) -> Any:
    """A tensor as it is, anything else as a NumPy array."""
    return x if is_tensor(x) else np.asarray(x)


def is_continuous(x: Any) -> bool:
    """Whether values may be blended: true of floats, false of integers and booleans."""
    return bool(x.is_floating_point() or x.is_complex()) if is_tensor(x) else x.dtype.kind in "fc"


def as_numpy(x: Any) -> np.ndarray:
    """The values on the host, without gradients; 16-bit floats of torch become float32."""
    if not is_tensor(x):
        return np.asarray(x)
    return (x.float() if x.is_floating_point() and x.itemsize < 4 else x).numpy(force=True)


def like(array: np.ndarray, x: Any) -> Any:
    """`array`, with its own dtype, as the same kind of array as `x` and on the same device."""
    if not is_tensor(x):
        return array
    return sys.modules["torch"].from_numpy(np.require(array, requirements="W")).to(x.device)


def take(x: Any, index: np.ndarray, axis: int = 0) -> Any:
    """`np.take` for either kind of array."""
    if is_tensor(x):
        return x[(slice(None),) * (axis % x.ndim) + (like(index, x),)]
    return np.take(x, index, axis=axis)


def concatenate(parts: list[Field]) -> Field:
    """`np.concatenate` for either kind of array."""
    return (sys.modules["torch"] if is_tensor(parts[0]) else np).concatenate(parts)


def require_finite(x: Any, name: str) -> None:
    finite = x.isfinite() if is_tensor(x) else np.isfinite(x)
    if not finite.all():
        raise ValueError(f"{name} holds NaN or infinite values")
