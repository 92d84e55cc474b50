"""Sparse resampling on CUDA."""

import triton
import triton.language as tl
from torch import Tensor

from .tiles import LAUNCH, tile


def resample(x: Tensor, index: Tensor, weight: Tensor, _index: Tensor, _weight: Tensor, out: Tensor) -> None:
    batch, inputs, channels = x.shape
    rows, columns = tile(x, channels)
    grid = (triton.cdiv(len(index), rows), batch)
    _resample[grid](x, index, weight, out, inputs, *index.shape, channels, rows, columns, **LAUNCH)


# fmt: off
@triton.jit(do_not_specialize=["inputs", "outputs", "terms"])
def _resample(
    x: tl.tensor, index: tl.tensor, weight: tl.tensor, out: tl.tensor, inputs: tl.tensor, outputs: tl.tensor,
    terms: tl.tensor, C: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:
    sample = tl.program_id(1).to(tl.int64)
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, COLUMNS)[None, :]
    x += sample * inputs * C
    first = tl.minimum(row, outputs - 1) * terms
    result = tl.zeros((ROWS, COLUMNS), tl.float32)
    for term in range(terms):
        source = tl.load(index + first + term)
        values = tl.load(x + source * C + column, (source >= 0) & (column < C), 0.0)
        result += values.to(tl.float32) * tl.load(weight + first + term)
    tl.store(out + (sample * outputs + row) * C + column, result, (row < outputs) & (column < C))
# fmt: on
