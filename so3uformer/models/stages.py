"""The stages of the U, and the steps between ranks."""

import math
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import geometry
from ..nn import Block, GaugeBias, Layer, LayerNorm, Lift, Linear, Pool, mesh
from ..nn.layer import along_the_curve
from .config import ModelConfig
from .steering import SteeredBlock

UP_FREQUENCIES = 8


class Stage(Layer):
    """A few blocks at one rank. If it sees up, it first adds a code of each node's height about that axis."""

    points: Float[Tensor, "nodes 3"]
    frames: Float[Tensor, "nodes 2 3"]

    def __init__(self, config: ModelConfig, index: int, heads: int, sees_up: bool = False) -> None:
        rank, width = config.rank - 1 - index, config.widths[index]
        super().__init__(rank, *[mesh.surface(rank)] if sees_up else [], inputs=width)
        self.blocks = nn.ModuleList(
            _block(config, rank, width, heads, sees_up) for _ in range(config.depths[index])
        )
        self.height = Linear(2 * UP_FREQUENCIES, width, bias=False) if sees_up else None

    @along_the_curve
    def forward(
        self, x: Float[Tensor, "batch nodes width"], up: Float[Tensor, "batch 3"] | None = None
    ) -> Float[Tensor, "batch nodes width"]:
        given = []
        if self.height is not None and up is not None:
            with torch.autocast(up.device.type, enabled=False):
                up = up.to(self.points.dtype)
                height, uphill = up @ self.points.T, (up @ self.frames.view(-1, 3).T).unflatten(1, (-1, 2))
            phases = height[..., None] * (
                torch.arange(1, UP_FREQUENCIES + 1, device=x.device, dtype=height.dtype) * (math.pi / 2)
            )
            x, given = x + self.height(torch.cat([phases.sin(), phases.cos()], dim=-1).to(x.dtype)), [uphill]
        for block in self.blocks:
            x = block(x, *given, curve=True)
        return x


class Down(Layer):
    """From stage `index` to the next coarser one: pool (Eq. 15 in the paper), then widen."""

    def __init__(self, config: ModelConfig, index: int) -> None:
        super().__init__(config.rank - 1 - index, inputs=config.widths[index], step=-1)
        self.pool = Pool(self.rank, config.sampling)
        self.norm = LayerNorm(config.widths[index])
        self.widen = Linear(config.widths[index], config.widths[index + 1])

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch fine width"]) -> Float[Tensor, "batch coarse wider"]:
        return self.widen(self.norm(self.pool(x, curve=True)))


class Up(Layer):
    """Back to stage `index`: narrow, lift (Eq. 16 in the paper), and merge with the encoder's output."""

    def __init__(self, config: ModelConfig, index: int) -> None:
        width, wider = config.widths[index : index + 2]
        super().__init__(config.rank - 2 - index, inputs=wider, step=1)
        self.lift = Lift(self.rank, config.sampling, config.sigma)
        self.norm = LayerNorm(wider)
        self.narrow = Linear(wider, width)
        self.lifted_norm = LayerNorm(width)
        self.skip_norm = LayerNorm(width)
        self.merge = Linear(2 * width, width)

    @along_the_curve
    def forward(
        self, x: Float[Tensor, "batch coarse wider"], skip: Float[Tensor, "batch fine width"]
    ) -> Float[Tensor, "batch fine width"]:
        lifted = self.lift(self.narrow(self.norm(x)), curve=True)
        return self.merge(torch.cat([self.lifted_norm(lifted), self.skip_norm(skip)], dim=2))


def _block(config: ModelConfig, rank: int, width: int, heads: int, sees_up: bool) -> Block:
    options: dict[str, Any] = {
        "rings": config.rings,
        "quadrature": config.quadrature,
        "latitude": config.latitude_encoding,
        "bias": config.bias,
    }
    if config.bias == "gauge":
        local = geometry.SAMPLINGS[config.sampling].local_bins
        options["bias"] = GaugeBias(
            rank,
            heads,
            rings=config.rings,
            order=config.fourier_order,
            anchors=config.anchors,
            bins=config.bins,
            local=local,
        )
    if config.steering or sees_up:
        return SteeredBlock(rank, width, heads, steering=config.steering, sees_up=sees_up, **options)
    return Block(rank, width, heads, **options)
