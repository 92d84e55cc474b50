"""The stages of the U, and the steps between ranks."""

import torch
from jaxtyping import Float
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from .. import geometry, ops
from .block import Block
from .config import ModelConfig
from .layers import LayerNorm, Linear
from .level import Level, curve_order
from .steering import UP_FREQUENCIES, local_up


class Stage(nn.Module):
    """A few blocks at one rank."""

    def __init__(self, config: ModelConfig, index: int, heads: int, sees_up: bool = False) -> None:
        super().__init__()
        width = config.widths[index]
        self.blocks = nn.ModuleList(Block(config, width, heads, sees_up) for _ in range(config.depths[index]))
        self.height = Linear(2 * UP_FREQUENCIES, width, bias=False) if sees_up else None

    def forward(
        self,
        x: Float[Tensor, "batch nodes width"],
        level: Level,
        up: Float[Tensor, "batch 3"] | None,
        recompute: bool,
    ) -> Float[Tensor, "batch nodes width"]:
        uphill = None
        if self.height is not None and up is not None:
            code, uphill = local_up(up, level)
            x = self.height(code.to(x.dtype), add=x)
        for block in self.blocks:
            x = (
                checkpoint(block, x, level, uphill, use_reentrant=False, preserve_rng_state=False)
                if recompute
                else block(x, level, uphill)
            )
        return x


class Down(nn.Module):
    """From stage `index` to the next coarser one: pool (Eq. 15 in the paper), then widen."""

    def __init__(self, config: ModelConfig, index: int) -> None:
        super().__init__()
        rank = config.rank - 1 - index
        pool = {
            "midpoint": geometry.keep_coarse,
            "geodesic": geometry.area_pool,
            "symmetric": geometry.symmetric_pool,
        }
        self.pool = _along_curves(pool[config.sampling](rank), rank - 1, rank)
        self.norm = LayerNorm(config.widths[index])
        self.widen = Linear(config.widths[index], config.widths[index + 1])

    def forward(self, x: Float[Tensor, "batch fine width"]) -> Float[Tensor, "batch coarse wider"]:
        return self.widen(self.norm(self.pool(x)))


class Up(nn.Module):
    """Back to stage `index`: narrow, lift (Eq. 16 in the paper), and merge with the encoder's output."""

    def __init__(self, config: ModelConfig, index: int) -> None:
        super().__init__()
        rank, width = config.rank - 1 - index, config.widths[index]
        geodesic = config.sampling == "geodesic"
        lift = geometry.geodesic_lift(rank, config.sigma) if geodesic else geometry.midpoint_lift(rank)
        self.lift = _along_curves(lift, rank, rank - 1)
        self.norm = LayerNorm(config.widths[index + 1])
        self.narrow = Linear(config.widths[index + 1], width)
        self.lifted_norm = LayerNorm(width)
        self.skip_norm = LayerNorm(width)
        self.merge = Linear(2 * width, width)

    def forward(
        self, x: Float[Tensor, "batch coarse wider"], skip: Float[Tensor, "batch fine width"]
    ) -> Float[Tensor, "batch fine width"]:
        lifted = self.lift(self.narrow(self.norm(x)))
        return self.merge(torch.cat([self.lifted_norm(lifted), self.skip_norm(skip)], dim=2))


def _along_curves(matrix: csr_array, output_rank: int, input_rank: int) -> ops.SparseMap:
    return ops.SparseMap(matrix[curve_order(output_rank)][:, curve_order(input_rank)])
