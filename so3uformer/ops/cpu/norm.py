"""LayerNorm on the CPU, with each row held in registers."""

import numpy as np
import torch
from numpy import ndarray as Flat
from torch import Tensor

from ...parallel import parallel_for
from ..reference import NORM_EPSILON
from .simd import Lanes, flat, kernel, lanes, load, store, total

_GRAIN = 50_000  # elements that are worth waking a thread for
_SHARE = 256  # rows that add to one share of the parameters' gradients, however many threads there are


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, out: Tensor) -> None:
    count, width = x.shape
    parallel_for(
        _normalise, count, lanes(width), *map(flat, (x, weight, bias, out)), grain=_GRAIN // width + 1
    )


def layer_norm_backward(x: Tensor, weight: Tensor, d_out: Tensor, d_x: Tensor, d_parameters: Tensor) -> None:
    count, width = x.shape
    shares = weight.new_empty(-(-count // _SHARE), 2, width)
    arrays = map(flat, (x, weight, d_out, d_x, shares))
    parallel_for(_gradients, len(shares), count, lanes(width), *arrays, grain=_GRAIN // _SHARE // width + 1)
    torch.sum(shares, dim=0, out=d_parameters)


@kernel
def _normalise(start: int, stop: int, W: Lanes, x: Flat, weight: Flat, bias: Flat, out: Flat) -> None:
    width, epsilon = np.float32(len(W)), weight.dtype.type(NORM_EPSILON)
    for row in range(start, stop):
        values = load(x, row * len(W), W)
        centred = values - total(values) / width
        inverse = np.float32(1) / np.sqrt(total(centred * centred) / width + epsilon)
        store(out, row * len(W), centred * inverse * load(weight, 0, W) + load(bias, 0, W))


@kernel
def _gradients(
    start: int, stop: int, count: int, W: Lanes, x: Flat, weight: Flat, d_out: Flat, d_x: Flat, shares: Flat
) -> None:
    width, epsilon = np.float32(len(W)), weight.dtype.type(NORM_EPSILON)
    for share in range(start, stop):
        d_weight = d_bias = load(weight, 0, W) * 0
        for row in range(share * _SHARE, min((share + 1) * _SHARE, count)):
            values, d_y = load(x, row * len(W), W), load(d_out, row * len(W), W)
            centred = values - total(values) / width
            inverse = np.float32(1) / np.sqrt(total(centred * centred) / width + epsilon)
            unit, d_unit = centred * inverse, d_y * load(weight, 0, W)
            d_weight, d_bias = d_weight + d_y * unit, d_bias + d_y
            d_centred = d_unit - total(d_unit) / width - unit * (total(d_unit * unit) / width)
            store(d_x, row * len(W), d_centred * inverse)
        store(shares, 2 * share * len(W), d_weight)
        store(shares, (2 * share + 1) * len(W), d_bias)
