"""The U-shaped network."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from .. import geometry, ops
from .base import Model, Output
from .config import ModelConfig, preset
from .layers import Linear
from .level import LATITUDE_FEATURES, Level, curve_order
from .stages import Down, Stage, Up
from .steering import UpVote

_CPU_NODES = 100_000  # input nodes in one pass: more would push the activations out of the cache


class SO3UFormer(Model):
    """Class logits for each node of an icosphere, from its colours as `normalise` gives them.

    A NumPy batch gives NumPy logits. Lists of stages run from fine to coarse, in the decoder too.
    The encoder's last stage is the bottleneck.
    """

    config: ModelConfig

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.checkpoint_blocks = False
        """Recompute each block in the backward pass instead of keeping its activations."""
        rank, width, steps = config.rank, config.widths[0], range(len(config.widths) - 1)
        self.levels = nn.ModuleList(Level(config, rank - 1 - s) for s in range(len(config.widths)))

        to_tokens = geometry.symmetric_pool if config.sampling == "symmetric" else geometry.keep_coarse
        self.to_tokens = ops.SparseMap(to_tokens(rank)[curve_order(rank - 1)])
        self.stem = Linear(3, width)
        self.latitude = Linear(LATITUDE_FEATURES, width, bias=False) if config.latitude_encoding else None
        self.encoder = nn.ModuleList(Stage(config, s, heads) for s, heads in enumerate(config.encoder_heads))
        self.down = nn.ModuleList(Down(config, s) for s in steps)
        self.up_vote = UpVote(config.widths[-1]) if config.infer_up else None
        self.up = nn.ModuleList(Up(config, s) for s in steps)
        self.decoder = nn.ModuleList(
            Stage(config, s, config.decoder_heads[s], config.infer_up) for s in steps
        )
        self.head = Linear(width, len(config.classes))
        self.to_nodes = ops.SparseMap(geometry.midpoint_lift(rank)[:, curve_order(rank - 1)])

    def forward(self, x: Float[Tensor, "batch nodes 3"]) -> Float[Tensor, "batch nodes classes"]:
        if isinstance(x, np.ndarray):
            with torch.no_grad():
                return self(torch.tensor(x.copy(), device=self.head.weight.device)).cpu().numpy()
        return self.run(x).logits

    def run(
        self,
        x: Float[Tensor, "batch nodes 3"],
        token_map: Int[Tensor, " tokens"] | None = None,
        extra: Sequence[Float[Tensor, "batch _ _"]] = (),
    ) -> Output:
        """The logits and the inferred up.

        Args:
            x: Normalised colours.
            token_map: A rotation map one rank below the input's, which re-indexes the tokens (Eq. 18).
            extra: Features from elsewhere, each added to the encoder stage with as many nodes and channels.
        """
        levels: Sequence[Level] = self.levels  # type: ignore[assignment]
        nodes = len(self.to_nodes.index)
        if x.ndim != 3 or x.shape[1:] != (nodes, 3):
            raise ValueError(
                f"This model takes (batch, {nodes}, 3), rank {self.config.rank}, not {tuple(x.shape)}."
            )
        if not x.is_floating_point():
            raise ValueError(f"This model takes floats from `normalise`, not {x.dtype}.")
        if x.is_cpu and len(x) > (together := max(1, _CPU_NODES // nodes)):
            parts = zip(*(tensor.split(together) for tensor in (x, *extra)), strict=True)
            logits, ups = zip(*(self.run(part, token_map, more) for part, *more in parts), strict=True)
            return Output(torch.cat(logits), None if ups[0] is None else torch.cat(ups))

        x = self.to_tokens(x.to(self.head.weight.dtype))
        if token_map is not None:  # the stem treats each token alone, so its input can be re-indexed instead
            x = x[:, levels[0].position[token_map[levels[0].order]]]
        x = self.stem(x, gelu=True)
        if self.latitude is not None:
            x = x + self.latitude(levels[0].latitude.to(x.dtype))

        skips = []
        for s, stage in enumerate(self.encoder):
            x = self.down[s - 1](x) if s else x
            for features in extra:
                if features.shape[1] == x.shape[1]:
                    x = x + features.index_select(1, levels[s].order)
            x = stage(x, levels[s], None, self.checkpoint_blocks)
            skips.append(x)

        up = None if self.up_vote is None else self.up_vote(x, levels[-1])
        given_up = None if up is None else up.detach()  # up learns from its own loss alone
        for s in reversed(range(len(self.decoder))):
            x = self.decoder[s](self.up[s](x, skips[s]), levels[s], given_up, self.checkpoint_blocks)
        # Interpolation commutes with the head, which has fewer channels to interpolate.
        return Output(self.to_nodes(self.head(x)), up)

    def up_parameters(self) -> Iterator[nn.Parameter]:
        for part in (self.stem, self.latitude, self.encoder, self.down, self.up_vote) if self.up_vote else ():
            yield from part.parameters() if part else ()


def build(variant: str = "paper", size: str = "full", **overrides: Any) -> SO3UFormer:
    """An untrained network.

    Args:
        variant: "baseline" (SphereUFormer), "paper" (SO3UFormer) or "steered".
        size: "full" (the paper's, input rank 7), "small" (rank 6) or "tiny" (rank 5).
        overrides: Any field of `ModelConfig`, such as `quadrature=False` or `fourier_order=6`.
    """
    return SO3UFormer(preset(variant, size, **overrides))
