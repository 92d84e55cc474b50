"""The gradients of a linear layer's weight and bias on CUDA, in one pass over very many rows."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .tiles import LAUNCH

_PROGRAMS = 400  # a few for each multiprocessor
_ROWS = 64


def linear_gradients(x: Tensor, d_out: Tensor, d_parameters: Tensor) -> None:
    (count, inputs), outputs = x.shape, d_out.shape[1]
    across = min(128, max(16, triton.next_power_of_2(inputs)))
    down = 128 if outputs % 128 == 0 else 64
    tiles = (triton.cdiv(inputs, across), triton.cdiv(outputs, down))
    parts = max(1, min(_PROGRAMS // (tiles[0] * tiles[1]), count // (4 * _ROWS)))
    shares = d_parameters.new_empty(parts, len(d_parameters))
    _gradients[*tiles, parts](x, d_out, shares, count, inputs, outputs, _ROWS, across, down, **LAUNCH)
    torch.sum(shares, dim=0, out=d_parameters)


# fmt: off
@triton.jit(do_not_specialize=["count"])
def _gradients(
    x: tl.tensor, d_out: tl.tensor, shares: tl.tensor, count: tl.tensor, inputs: tl.tensor,
    outputs: tl.tensor, ROWS: tl.constexpr, ACROSS: tl.constexpr, DOWN: tl.constexpr,
) -> None:
    """One tile of d_outᵀ·x, and of d_outᵀ·1, over this program's share of the rows."""
    i = tl.program_id(0) * ACROSS + tl.arange(0, ACROSS)
    o = tl.program_id(1) * DOWN + tl.arange(0, DOWN)
    ones = tl.full((ROWS, 16), 1, x.dtype.element_ty)  # a product is at least 16 wide
    d_weight = tl.zeros((DOWN, ACROSS), tl.float32)
    d_bias = tl.zeros((DOWN, 16), tl.float32)
    for first in range(tl.program_id(2) * ROWS, count, tl.num_programs(2) * ROWS):
        row = (first + tl.arange(0, ROWS)[:, None]).to(tl.int64)
        d_y = tl.load(d_out + row * outputs + o[None, :], (row < count) & (o[None, :] < outputs), 0.0).T
        values = tl.load(x + row * inputs + i[None, :], (row < count) & (i[None, :] < inputs), 0.0)
        d_weight, d_bias = tl.dot(d_y, values, d_weight), tl.dot(d_y, ones, d_bias)
    shares += tl.program_id(2) * outputs * (inputs + 1)
    inside = (o[:, None] < outputs) & (i[None, :] < inputs)
    tl.store(shares + o[:, None] * inputs + i[None, :], d_weight, inside)
    if tl.program_id(0) == 0:
        tl.store(shares + outputs * inputs + o, tl.sum(d_bias, 1) / 16, o < outputs)
# fmt: on
