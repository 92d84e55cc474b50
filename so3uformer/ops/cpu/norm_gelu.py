"""LayerNorm and then GELU on the CPU, in one pass over rows of any length."""

from typing import Any

import numpy as np
import torch
from numba import njit
from numpy import ndarray as Flat
from torch import Tensor

from ...parallel import parallel_for
from ..reference import NORM_EPSILON
from .simd import Lanes, exp, flat, kernel, lanes_for, load, sign, store, total, zeros

_WIDEST = 16
_GRAIN = 20_000  # elements that are worth waking a thread for
_SHARE = 256  # rows that add to one share of the parameters' gradients, however many threads there are
_BLOCK = 16  # rows whose sums are taken together, since one row's sums would leave the processor waiting


def norm_gelu(x: Tensor, weight: Tensor, bias: Tensor, out: Tensor) -> None:
    _over_shares(_forward, x, weight, bias, out)


def norm_gelu_backward(
    x: Tensor, weight: Tensor, bias: Tensor, d_out: Tensor, d_x: Tensor, d_parameters: Tensor
) -> None:
    shares = weight.new_zeros(-(-len(x) // _SHARE), 2, len(weight))
    _over_shares(_backward, x, weight, bias, d_out, d_x, shares)
    torch.sum(shares, dim=0, out=d_parameters)


def _over_shares(function: Any, x: Tensor, *tensors: Tensor) -> None:
    count, width = x.shape
    sums = np.empty((-(-count // _SHARE), 4 * _BLOCK), np.float32)
    arrays = map(flat, (x, *tensors))
    grain = _GRAIN // _SHARE // width + 1
    parallel_for(function, len(sums), count, width, lanes_for(width, _WIDEST), sums, *arrays, grain=grain)


@njit(inline="always")
def _normal(z: Any) -> Any:
    """Φ(z) to 1e-7 (Abramowitz and Stegun, 26.2.17), and its derivative."""
    side = sign(z)
    density = exp(z * z * -0.5) * 0.3989422804
    t = (side * 0 + 1) / (z * side * 0.2316419 + 1)
    series = ((((t * 1.330274429 - 1.821255978) * t + 1.781477937) * t - 0.356563782) * t + 0.31938153) * t
    return side * (density * series - 0.5) * -1 + 0.5, density


# fmt: off
@kernel
def _moments(first: int, count: int, width: int, W: Lanes, x: Flat, sums: Flat) -> None:
    """The mean of each row, and 1 over its standard deviation."""
    for row in range(count):
        lanes = zeros(x, W)
        for part in range(0, width, len(W)):
            lanes = lanes + load(x, (first + row) * width + part, W)
        sums[np.uintp(row)] = total(lanes) / np.float32(width)
    for row in range(count):
        lanes = zeros(x, W)
        for part in range(0, width, len(W)):
            centred = load(x, (first + row) * width + part, W) - sums[np.uintp(row)]
            lanes = lanes + centred * centred
        variance = total(lanes) / np.float32(width)
        sums[np.uintp(_BLOCK + row)] = np.float32(1) / np.sqrt(variance + np.float32(NORM_EPSILON))


@kernel
def _forward(
    start: int, stop: int, rows: int, width: int, W: Lanes, all_sums: Flat, x: Flat, weight: Flat, bias: Flat,
    out: Flat,
) -> None:
    sums, end = all_sums[start], min(stop * _SHARE, rows)
    for first in range(start * _SHARE, end, _BLOCK):
        count = min(_BLOCK, end - first)
        _moments(first, count, width, W, x, sums)
        for part in range(0, width, len(W)):
            for row in range(count):
                at = (first + row) * width + part
                unit = (load(x, at, W) - sums[np.uintp(row)]) * sums[np.uintp(_BLOCK + row)]
                z = unit * load(weight, part, W) + load(bias, part, W)
                store(out, at, z * _normal(z)[0])


@kernel
def _backward(
    start: int, stop: int, rows: int, width: int, W: Lanes, all_sums: Flat, x: Flat, weight: Flat, bias: Flat,
    d_out: Flat, d_x: Flat, shares: Flat,
) -> None:
    sums, end = all_sums[start], min(stop * _SHARE, rows)
    for first in range(start * _SHARE, end, _BLOCK):
        count, mine = min(_BLOCK, end - first), first // _SHARE * 2 * width
        _moments(first, count, width, W, x, sums)
        for part in range(0, width, len(W)):
            d_weight, d_bias = load(shares, mine + part, W), load(shares, mine + width + part, W)
            for row in range(count):
                at = (first + row) * width + part
                unit = (load(x, at, W) - sums[np.uintp(row)]) * sums[np.uintp(_BLOCK + row)]
                z = unit * load(weight, part, W) + load(bias, part, W)
                below, density = _normal(z)
                d_z = load(d_out, at, W) * (below + z * density)
                d_weight, d_bias = d_weight + d_z * unit, d_bias + d_z
                store(d_x, at, d_z * load(weight, part, W))  # for now, the gradient of the unit row
            store(shares, mine + part, d_weight)
            store(shares, mine + width + part, d_bias)
        for row in range(count):
            along = level = zeros(x, W)
            for at in range((first + row) * width, (first + row + 1) * width, len(W)):
                level = level + load(d_x, at, W)
                along = along + load(d_x, at, W) * (load(x, at, W) - sums[np.uintp(row)])
            inverse = sums[np.uintp(_BLOCK + row)]
            sums[np.uintp(2 * _BLOCK + row)] = total(level) / np.float32(width)
            sums[np.uintp(3 * _BLOCK + row)] = total(along) * inverse * inverse / np.float32(width)
        for row in range(count):
            for at in range((first + row) * width, (first + row + 1) * width, len(W)):
                radial = (load(x, at, W) - sums[np.uintp(row)]) * sums[np.uintp(3 * _BLOCK + row)]
                d_centred = load(d_x, at, W) - sums[np.uintp(2 * _BLOCK + row)] - radial
                store(d_x, at, d_centred * sums[np.uintp(_BLOCK + row)])
# fmt: on
