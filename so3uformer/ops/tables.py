"""Fixed tensors that follow a module from device to device."""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from .backend import accumulator


class Tables(nn.Module):
    """Holds each named array as a tensor attribute: int32, or float32 (float64 in a float64 module).

    They are not buffers, because `.double()` could not bring back the digits that a float32 buffer has lost,
    `.half()` would ruin them, and DistributedDataParallel would broadcast them at every step.
    """

    def __init__(self, **arrays: np.ndarray) -> None:
        super().__init__()
        self._arrays = arrays
        self._place(torch.empty(0))

    def _place(self, like: Tensor) -> None:
        for name, array in self._arrays.items():
            dtype = accumulator(like) if array.dtype.kind == "f" else torch.int32
            setattr(self, name, torch.tensor(array, dtype=dtype, device=like.device).contiguous())
        self._like = like

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        like = fn(self._like)
        if (like.device, like.dtype) != (self._like.device, self._like.dtype):
            self._place(like)
        return super()._apply(fn, recurse)
