"""A matrix product for use inside a kernel, on tiles that are still in the cache."""

import numpy as np
import torch
from numpy import ndarray as Flat
from torch import Tensor

from .simd import Lanes, kernel, lanes, load, store, zeros

ROWS = 6
"""The rows of one pass. With two registers each, their sums fill the registers of AVX2."""
_HAS_WIDE_REGISTERS = torch.backends.cpu.get_cpu_capability() == "AVX512"


def panel_lanes(columns: int) -> Lanes:
    """The columns of one pass."""
    return lanes(32 if _HAS_WIDE_REGISTERS and (columns % 32 == 0 or columns > 128) else 16)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def panels(matrix: Tensor, width: int) -> Tensor:
    """(depth, columns) as (panels, depth, width), filled up with zeros, so that a pass reads straight on."""
    padded = torch.nn.functional.pad(matrix, (0, -matrix.shape[1] % width))
    return padded.unflatten(1, (-1, width)).transpose(0, 1).contiguous()


# fmt: off
@kernel
def multiply(
    rows: int, depth: int, columns: int, P: Lanes, a: Flat, a_row: int, a_step: int, b: Flat, b_panel: int,
    b_step: int, c: Flat, adds: bool,
) -> None:
    """c = a·b, or c += a·b, for a `c` of (rows, columns) in whole passes. `a` and `b` come with strides."""
    for panel in range(columns // len(P)):
        for row in range(0, rows, ROWS):
            to = row * columns + panel * len(P)
            c0 = c1 = c2 = c3 = c4 = c5 = zeros(c, P)
            for k in range(depth):
                right, at = load(b, panel * b_panel + k * b_step, P), row * a_row + k * a_step
                c0 = c0 + right * a[np.uintp(at)]  # unsigned: no check for a negative index
                c1 = c1 + right * a[np.uintp(at + a_row)]
                c2 = c2 + right * a[np.uintp(at + 2 * a_row)]
                c3 = c3 + right * a[np.uintp(at + 3 * a_row)]
                c4 = c4 + right * a[np.uintp(at + 4 * a_row)]
                c5 = c5 + right * a[np.uintp(at + 5 * a_row)]
            if adds:
                c0, c1 = c0 + load(c, to, P), c1 + load(c, to + columns, P)
                c2, c3 = c2 + load(c, to + 2 * columns, P), c3 + load(c, to + 3 * columns, P)
                c4, c5 = c4 + load(c, to + 4 * columns, P), c5 + load(c, to + 5 * columns, P)
            store(c, to, c0)
            store(c, to + columns, c1)
            store(c, to + 2 * columns, c2)
            store(c, to + 3 * columns, c3)
            store(c, to + 4 * columns, c4)
            store(c, to + 5 * columns, c5)
# fmt: on
