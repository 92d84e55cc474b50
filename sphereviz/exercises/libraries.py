"""An exercise may be answered in NumPy or in torch, whichever its check happens to pass in."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from so3uformer.geometry.arrays import as_numpy

Answer = Callable[..., Any]


def in_either_library(answer: Answer) -> Answer:
    """`answer`, which is given the other library's arrays if it cannot take the first."""

    def either(*arguments: Any) -> Any:
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of mixing the two
                return answer(*arguments)
        except (TypeError, AttributeError, RuntimeError, ValueError) as first:
            is_torch = any(isinstance(one, torch.Tensor) for one in arguments)
            try:
                return answer(*map(_to_numpy if is_torch else _to_torch, arguments))
            except Exception:
                raise first from None

    return either


def _to_numpy(value: Any) -> Any:
    return as_numpy(value) if isinstance(value, torch.Tensor) else value


def _to_torch(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_to_torch, value))
    if callable(value):
        return lambda *arguments: _to_torch(value(*map(_to_numpy, arguments)))
    return torch.tensor(np.array(value)) if isinstance(value, np.ndarray | float | np.floating) else value
