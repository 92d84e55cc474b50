"""Multiplication by a fixed sparse matrix: pooling, lifting, the stem, the head and angular moments."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from . import reference
from .backend import accumulator, define, has_kernel
from .tables import Arrays, Tables

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SparseMap(Tables):
    """Applies a sparse (outputs × inputs) matrix along the node axis."""

    index: Int[Tensor, "outputs n"]
    weight: Float[Tensor, "outputs n"]
    transposed_index: Int[Tensor, "inputs m"]
    transposed_weight: Float[Tensor, "inputs m"]

    def __init__(self, matrix: "csr_array | Arrays") -> None:
        """`matrix` may be the `sparse_tables` of one, which several maps can share."""
        super().__init__(matrix if isinstance(matrix, Arrays) else sparse_tables(matrix))

    def forward(self, x: Float[Tensor, "batch inputs channels"]) -> Float[Tensor, "batch outputs channels"]:
        if x.ndim != 3 or x.shape[1] != len(self.transposed_index):
            raise ValueError(
                f"Expected (batch, {len(self.transposed_index)}, channels), not {tuple(x.shape)}."
            )
        return resample(x, self.index, self.weight, self.transposed_index, self.transposed_weight)


def resample(
    x: Float[Tensor, "batch inputs channels"],
    index: Int[Tensor, "outputs n"],
    weight: Float[Tensor, "outputs n"],
    transposed_index: Int[Tensor, "inputs m"],
    transposed_weight: Float[Tensor, "inputs m"],
) -> Float[Tensor, "batch outputs channels"]:
    """`reference.resample`, given also the transposed matrix for the backward pass. No bound is checked."""
    if not has_kernel(x):
        return reference.resample(x, index, weight)
    exact = accumulator(x)
    return _resample(x, index, weight.to(exact), transposed_index, transposed_weight.to(exact))


def sparse_tables(matrix: "csr_array") -> Arrays:
    index, weight = _padded_rows(matrix)
    transposed_index, transposed_weight = _padded_rows(matrix.T.tocsr())
    return Arrays(
        index=index, weight=weight, transposed_index=transposed_index, transposed_weight=transposed_weight
    )


def _padded_rows(matrix: "csr_array") -> tuple[np.ndarray, np.ndarray]:
    """Each row's columns and values, padded at the end with -1 and 0."""
    lengths = np.diff(matrix.indptr)
    filled = np.arange(lengths.max(initial=1)) < lengths[:, None]
    index, weight = np.full(filled.shape, -1, np.int32), np.zeros(filled.shape)
    index[filled], weight[filled] = matrix.indices, matrix.data
    return index, weight


def _empty_output(x: Tensor, index: Tensor, *_: Tensor) -> Tensor:
    return x.new_empty(x.shape[0], index.shape[0], x.shape[2])


_resample = define(
    "resample",
    "(Tensor x, Tensor index, Tensor weight, Tensor transposed_index, Tensor transposed_weight) -> Tensor",
    "resample",
    _empty_output,
)


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[3:], *inputs[1:3])


def _gradients(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
    return _resample(d_out, *ctx.saved_tensors), None, None, None, None


torch.library.register_autograd(_resample, _gradients, setup_context=_save)
