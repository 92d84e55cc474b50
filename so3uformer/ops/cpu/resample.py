"""Sparse resampling on the CPU."""

import numpy as np
from numpy import ndarray as Flat
from torch import Tensor

from ...parallel import parallel_for
from .simd import flat, kernel, lanes_for, load, store

_WIDEST = 32
_GRAIN = 100_000  # multiplications that are worth waking a thread for


def resample(x: Tensor, index: Tensor, weight: Tensor, _index: Tensor, _weight: Tensor, out: Tensor) -> None:
    batch, inputs, channels = x.shape
    if not out.numel():
        return
    width = lanes_for(channels, _WIDEST)
    sizes = (inputs, *index.shape, channels, width)
    grain = max(1, _GRAIN // (index.shape[1] * channels))
    parallel_for(_resample, batch * len(index), *sizes, *map(flat, (x, index, weight, out)), grain=grain)


# fmt: off
@kernel
def _resample(
    start: int, stop: int, inputs: int, outputs: int, terms: int, channels: int, width: tuple[int, ...],
    x: Flat, index: Flat, weight: Flat, out: Flat,
) -> None:
    sample, row = divmod(start, outputs)
    for token in range(start, stop):
        at = row * terms
        for part in range(channels // len(width)):
            origin = sample * inputs * channels + part * len(width)
            result = load(x, origin + max(index[at], 0) * channels, width) * weight[at]
            for term in range(1, terms):
                source = index[np.uintp(at + term)]  # unsigned: no check for a negative index
                if source < 0:
                    break
                result = result + load(x, origin + source * channels, width) * weight[np.uintp(at + term)]
            store(out, token * channels + part * len(width), result)
        row += 1
        if row == outputs:
            sample, row = sample + 1, 0
# fmt: on
