"""Fixed tensors that follow a module from device to device, and that all layers of one rank share."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn

from .. import hooks
from .backend import accumulator


class Arrays(dict[str, np.ndarray]):
    """Named arrays that never change. Each becomes one tensor for a device and dtype, whoever asks for it."""

    def __init__(self, *arrays: Any, **named: np.ndarray) -> None:
        super().__init__(*arrays, **named)
        self._tensors: WeakValueDictionary[Hashable, Tensor] = WeakValueDictionary()

    def tensor(self, name: str, like: Tensor) -> Tensor:
        """int32, or float32 (float64 beside float64), on the device of `like`."""
        dtype = accumulator(like) if self[name].dtype.kind == "f" else torch.int32
        if (tensor := self._tensors.get((name, dtype, like.device))) is None:
            with torch.inference_mode(False):  # another module may train with it
                tensor = torch.tensor(self[name], dtype=dtype, device=like.device).contiguous()
            self._tensors[name, dtype, like.device] = tensor
        return tensor

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo.update({id(tensor): tensor for tensor in self._tensors.values()})
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Arrays, (dict(self),)


_MADE: WeakValueDictionary[Hashable, Arrays] = WeakValueDictionary()


def shared[**Arguments](make: Callable[Arguments, Arrays]) -> Callable[Arguments, Arrays]:
    """Give every caller the same `Arrays` for the same arguments, for as long as one holds them."""

    @wraps(make)
    def get(*arguments: Arguments.args, **named: Arguments.kwargs) -> Arrays:
        key = make, arguments, tuple(named.items())
        if (arrays := _MADE.get(key)) is None:
            arrays = _MADE[key] = make(*arguments, **named)
        return arrays

    return get


class Tables(nn.Module):
    """Holds each of some `Arrays` as a tensor attribute.

    They are not buffers, because `.double()` could not bring back the digits that a float32 buffer has lost,
    `.half()` would ruin them, and DistributedDataParallel would broadcast them at every step.
    """

    def __init__(self, *tables: Arrays) -> None:
        super().__init__()
        self._tables, self._like = tables, torch.empty(0)
        if _FOLLOWS_MOVES:
            self._place()
        else:
            for arrays in tables:
                for name in arrays:
                    self.register_buffer(name, arrays.tensor(name, self._like), persistent=False)

    def _place(self) -> None:
        for arrays in self._tables:
            vars(self).update({name: arrays.tensor(name, self._like) for name in arrays})

    def _move(self, convert: Callable[[Tensor], Tensor]) -> None:
        self._like = convert(self._like)
        self._place()


_FOLLOWS_MOVES = hooks.call_when_moved(Tables, Tables._move)
