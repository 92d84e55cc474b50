"""Treat NumPy arrays and torch tensors alike, without importing torch."""

import math
import sys
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .. import limits

if TYPE_CHECKING:
    import torch

# A NumPy array or a torch tensor; what goes in is what comes out.
Field = TypeVar("Field", bound=Any)


def read_only(array: np.ndarray) -> np.ndarray:
    """Lock an array that is cached, so that no caller can spoil it for the others."""
    array.flags.writeable = False
    return array


def is_tensor(x: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def is_masked(x: object) -> bool:
    return "numpy.ma" in sys.modules and isinstance(x, np.ma.MaskedArray)


def gaps_of(x: Any) -> np.ndarray:
    """True where a masked array hides a value. Any other array hides none."""
    return np.ma.getmaskarray(x) if is_masked(x) else np.zeros(np.shape(x), bool)


def as_field(x: Any) -> Any:
    """A tensor as it is, anything else as `as_numpy` gives it."""
    return x if is_tensor(x) else as_numpy(x)


def is_continuous(x: Any) -> bool:
    """Whether values may be blended: true of floats, false of integers and booleans."""
    return bool(x.is_floating_point() or x.is_complex()) if is_tensor(x) else x.dtype.kind in "fc"


def as_numpy(x: Any) -> np.ndarray:
    """The values on the host, without gradients; 16-bit floats of torch become float32.

    What a masked array hides becomes NaN. Integers have no such value, so they must hide nothing.
    """
    if is_masked(x) and np.ma.is_masked(x):
        if not is_continuous(x):
            raise ValueError(f"masked {x.dtype} values cannot be used here; say what they are with .filled()")
        return x.filled(np.nan)
    if not is_tensor(x):
        return np.asarray(x)
    return (x.float() if x.is_floating_point() and x.itemsize < 4 else x).numpy(force=True)


def like(array: np.ndarray, x: Any) -> Any:
    """`array`, with its own dtype, as the same kind of array as `x` and on the same device."""
    if not is_tensor(x):
        return array
    return sys.modules["torch"].from_numpy(np.require(array, requirements="W")).to(x.device)


def upload(array: np.ndarray, device: "torch.device") -> "torch.Tensor":
    """A small array on a device, floats as float32, without waiting for the work that is queued there."""
    tensor = sys.modules["torch"].tensor(array.astype(np.float32) if array.dtype.kind == "f" else array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def take(x: Any, index: np.ndarray, axis: int = 0) -> Any:
    """`np.take` for either kind of array."""
    if is_tensor(x):
        return x[(slice(None),) * (axis % x.ndim) + (like(index, x),)]
    return np.take(x, index, axis=axis)


def concatenate[Array](parts: list[Array]) -> Array:
    """`np.concatenate` for either kind of array."""
    return (sys.modules["torch"] if is_tensor(parts[0]) else np).concatenate(parts)


class NotFiniteError(ValueError):
    """An array holds NaN or infinity."""


def require_finite(x: Any, name: str) -> None:
    finite = x.isfinite() if is_tensor(x) else np.isfinite(x)
    if not finite.all():
        raise NotFiniteError(f"{name} holds NaN or infinite values")


def require_room(shape: tuple[int, ...]) -> None:
    """Refuse to make an array that is over the limit."""
    if math.prod(shape) > limits.VALUES:
        raise ValueError(f"a result of shape {shape} is over the limit of {limits.VALUES:,} values")
