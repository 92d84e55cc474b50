"""The U-shaped network."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from .. import geometry, ops
from ..nn import AreaMean, Direction, Linear, mesh
from .base import Model
from .config import ModelConfig
from .prediction import Output
from .stages import Down, Stage, Up

_CPU_NODES = 100_000  # input nodes in one pass: more would push the activations out of the cache


class SO3UFormer(Model):
    """Class logits for each node of an icosphere, from its colours as `normalise` gives them.

    The config may name other inputs and another task. Lists of stages run from fine to coarse, in the decoder
    too. The encoder's last stage is the bottleneck.
    """

    kind = "so3uformer"
    config_type = ModelConfig
    config: ModelConfig

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        rank, width, steps = config.rank, config.widths[0], range(len(config.widths) - 1)
        self.to_tokens = ops.SparseMap(_to_tokens(rank, config.sampling))
        self.stem = Linear(config.in_channels, width)
        self.latitude = (
            Linear(mesh.LATITUDE_FEATURES, width, bias=False) if config.latitude_encoding else None
        )
        self.coordinates = ops.Tables(*[mesh.latitude_code(rank - 1)] if config.latitude_encoding else [])
        self.encoder = nn.ModuleList(Stage(config, s, heads) for s, heads in enumerate(config.encoder_heads))
        self.down = nn.ModuleList(Down(config, s) for s in steps)
        self.up_vote = Direction(rank - len(config.widths), config.widths[-1]) if config.infer_up else None
        self.up = nn.ModuleList(Up(config, s) for s in steps)
        self.decoder = nn.ModuleList(
            Stage(config, s, config.decoder_heads[s], config.infer_up) for s in steps
        )
        self.head = Linear(width, self.task.outputs)
        self.to_nodes = ops.SparseMap(_to_nodes(rank)) if self.task.per_node else None
        self.mean = None if self.task.per_node else AreaMean(rank - 1)

    def run(
        self,
        x: Float[Tensor, "batch nodes channels"],
        token_map: Int[Tensor, " tokens"] | None = None,
        extra: Sequence[Float[Tensor, "batch _ _"]] = (),
        known_up: Float[Tensor, "batch 3"] | None = None,
    ) -> Output:
        """The logits and the inferred up.

        Args:
            x: Normalised colours, or the config's other channels.
            token_map: A rotation map one rank below the input's, which re-indexes the tokens (Eq. 18).
            extra: Features from elsewhere, each added to the encoder stage with as many nodes and channels.
            known_up: What the decoder is given instead of the inferred up.
        """
        self.check_input(x)
        together = max(1, _CPU_NODES // x.shape[1])
        if x.is_cpu and not torch.compiler.is_exporting() and len(x) > together:
            parts = [slice(start, start + together) for start in range(0, len(x), together)]
            known = [None if known_up is None else known_up[part] for part in parts]
            outputs = (
                self.run(x[part], token_map, [more[part] for more in extra], up)
                for part, up in zip(parts, known, strict=True)
            )
            logits, ups = zip(*outputs, strict=True)
            return Output(torch.cat(logits), None if ups[0] is None else torch.cat(ups))

        *skips, x = self._encode(x, token_map, extra)
        up = None if self.up_vote is None else self.up_vote(x, curve=True)
        given_up = None if up is None else up.detach()  # up learns from its own loss alone
        given_up = given_up if given_up is None or known_up is None else known_up
        for s in reversed(range(len(self.decoder))):
            x = self.decoder[s](self.up[s](x, skips[s], curve=True), given_up, curve=True)
        if self.to_nodes is not None:  # interpolation commutes with the head, which has fewer channels
            return Output(self.to_nodes(self.head(x)), up)
        assert self.mean is not None
        return Output(self.head(self.mean(x, curve=True)), up)

    def run_along(self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"]) -> Output:
        return self.run(x, known_up=up)

    def rough_up(self, x: Float[Tensor, "batch nodes channels"]) -> Float[Tensor, "batch 3"] | None:
        self.check_input(x)
        return None if self.up_vote is None else self.up_vote(self._encode(x)[-1], curve=True)

    def encode(self, x: Float[Tensor, "batch nodes channels"]) -> list[Float[Tensor, "batch _ _"]]:
        """The encoder alone, with gradients: each stage's features in the mesh's order, finest first."""
        self.check_input(x)
        return [stage.to_mesh(y) for stage, y in zip(self._stages, self._encode(x), strict=True)]

    def _encode(
        self, x: Tensor, token_map: Tensor | None = None, extra: Sequence[Tensor] = ()
    ) -> list[Tensor]:
        """Inside the network the nodes stay in the curve's order."""
        stages = self._stages
        x = self.to_tokens(x.to(self.stem.weight.dtype))
        if token_map is not None:  # the stem treats each token alone, so its input can be re-indexed instead
            x = x[:, stages[0].input_position[token_map[stages[0].input_order[:, 0]], 0]]
        x = self.stem(x, gelu=True)
        if self.latitude is not None:
            x = x + self.latitude(self.coordinates.latitude_code.to(x.dtype))

        features = []
        for s, stage in enumerate(stages):
            x = self.down[s - 1](x, curve=True) if s else x
            for more in extra:
                x = x + stage.to_curve(more) if more.shape[1] == x.shape[1] else x
            features.append(x := stage(x, curve=True))
        return features

    @property
    def _stages(self) -> list[Any]:
        return list(self.encoder)

    @property
    def in_channels(self) -> int:
        return self.config.in_channels

    def up_parameters(self) -> Iterator[nn.Parameter]:
        for part in (self.stem, self.latitude, self.encoder, self.down, self.up_vote) if self.up_vote else ():
            yield from part.parameters() if part else ()


@ops.shared
def _to_tokens(rank: int, sampling: str) -> ops.Arrays:
    """The stem's pooling, which also leaves the mesh's order."""
    return ops.sparse_tables(
        geometry.SAMPLINGS[sampling].stem(rank)[geometry.icosphere(rank - 1).curve_order]
    )


@ops.shared
def _to_nodes(rank: int) -> ops.Arrays:
    return ops.sparse_tables(geometry.midpoint_lift(rank)[:, geometry.icosphere(rank - 1).curve_order])
