"""How rows are dealt to a thread block."""

import triton
import triton.language as tl
from torch import Tensor

_WARPS = 4
LAUNCH = {"num_warps": _WARPS, "enable_fp_fusion": True}


def tile(x: Tensor, width: int) -> tuple[int, int]:
    """Rows and padded columns, such that each thread loads 16 bytes of a row.

    Triton then keeps a row's scalars in the threads that hold the row, and needs no shared memory.
    """
    columns = triton.next_power_of_2(width)
    return max(1, 32 * _WARPS * 16 // x.element_size() // max(columns, 16)), columns


@triton.jit
def read(array: tl.tensor, inside: tl.tensor) -> tl.tensor:
    return tl.load(array, inside, 0.0).to(tl.float32)
