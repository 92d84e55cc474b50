"""LayerNorm on CUDA, many rows to a thread block. PyTorch's gives a whole block to each row of 32."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..reference import NORM_EPSILON
from .tiles import LAUNCH, tile

_EPSILON = tl.constexpr(NORM_EPSILON)
_PARTIAL_SUMS = 512  # programs of the backward pass, each with its own share of the parameters' gradients


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, out: Tensor, gelu: bool = False) -> None:
    count, width = x.shape
    rows, columns = tile(x, width)
    _normalise[(triton.cdiv(count, rows),)](x, weight, bias, out, count, width, rows, columns, gelu, **LAUNCH)


def layer_norm_backward(
    x: Tensor, weight: Tensor, d_out: Tensor, d_x: Tensor, d_parameters: Tensor, bias: Tensor | None = None
) -> None:
    """With a `bias`, `d_out` is the gradient after a GELU."""
    count, width = x.shape
    rows, columns = tile(x, width)
    shares = weight.new_empty(min(_PARTIAL_SUMS, triton.cdiv(count, rows)), 2, width)
    sizes = count, width, rows, columns, bias is not None
    _gradients[(len(shares),)](x, weight, bias, d_out, d_x, shares, *sizes, **LAUNCH)
    torch.sum(shares, dim=0, out=d_parameters)


@triton.jit
def _normal_share(y: tl.tensor) -> tl.tensor:
    """Φ(y)"""
    return 0.5 + 0.5 * tl.erf(0.70710678 * y)


@triton.jit
def _standardise(
    x: tl.tensor,
    at: tl.tensor,
    inside: tl.tensor,
    WIDTH: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    values = tl.load(x + at, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, values - tl.sum(values, 1, keep_dims=True) / WIDTH, 0.0)
    inverse = tl.rsqrt(tl.sum(centred * centred, 1, keep_dims=True) / WIDTH + _EPSILON)
    return centred * inverse, inverse


# fmt: off
@triton.jit(do_not_specialize=["count"])
def _normalise(
    x: tl.tensor, weight: tl.tensor, bias: tl.tensor, out: tl.tensor, count: tl.tensor, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, GELU: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, COLUMNS)[None, :]
    at, inside = row * WIDTH + column, (row < count) & (column < WIDTH)
    unit, _ = _standardise(x, at, inside, WIDTH)
    y = unit * tl.load(weight + column, column < WIDTH) + tl.load(bias + column, column < WIDTH)
    tl.store(out + at, y * _normal_share(y) if GELU else y, inside)


@triton.jit(do_not_specialize=["count"])
def _gradients(
    x: tl.tensor, weight: tl.tensor, bias: tl.tensor, d_out: tl.tensor, d_x: tl.tensor, shares: tl.tensor,
    count: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, GELU: tl.constexpr,
) -> None:
    column = tl.arange(0, COLUMNS)[None, :]
    gain = tl.load(weight + column, column < WIDTH, 0.0)
    d_weight = tl.zeros((ROWS, COLUMNS), tl.float32)
    d_bias = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(tl.program_id(0) * ROWS, count, tl.num_programs(0) * ROWS):
        row = (first + tl.arange(0, ROWS)[:, None]).to(tl.int64)
        at, inside = row * WIDTH + column, (row < count) & (column < WIDTH)
        unit, inverse = _standardise(x, at, inside, WIDTH)
        d_y = tl.load(d_out + at, inside, 0.0).to(tl.float32)
        if GELU:
            y = unit * gain + tl.load(bias + column, column < WIDTH, 0.0)
            d_y *= _normal_share(y) + 0.39894228 * y * tl.exp(-0.5 * y * y)
        d_weight += d_y * unit
        d_bias += d_y
        d_unit = d_y * gain
        shift = tl.sum(d_unit, 1, keep_dims=True) + unit * tl.sum(d_unit * unit, 1, keep_dims=True)
        tl.store(d_x + at, (d_unit - shift / WIDTH) * inverse, inside)
    shares += tl.program_id(0) * 2 * WIDTH + column
    tl.store(shares, tl.sum(d_weight, 0, keep_dims=True), column < WIDTH)
    tl.store(shares + WIDTH, tl.sum(d_bias, 0, keep_dims=True), column < WIDTH)
# fmt: on
