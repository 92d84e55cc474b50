"""A network of spin convolutions, for one answer about the whole sphere."""

import dataclasses
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import limits
from ..classes import DIGIT_CLASSES
from ..nn import AreaMean, LayerNorm, Linear, SpinConv, SpinSizes, SpinStem
from ..tasks.base import Task
from ..tasks.labels import Classification
from .base import Model
from .prediction import Output
from .settings import Settings


@dataclass(frozen=True)
class SpinConfig(Settings):
    """The default is the bundled `digits` model."""

    rank: int = 4
    widths: tuple[int, ...] = (12, 24)
    """One for each stage. The first is one rank below the input, and each is one below the last."""
    depths: tuple[int, ...] = (1, 6)
    """The residual convolutions of each stage."""
    hidden: int = 64
    """The width of the readout."""
    mirror: bool = False
    """Whether a mirrored picture must get the same answer."""
    in_channels: int = 1
    task: Task | None = dataclasses.field(default_factory=lambda: Classification(DIGIT_CLASSES))
    name: str = "spin"
    classes: tuple[str, ...] = dataclasses.field(default=(), init=False)
    ignore_index: int | None = dataclasses.field(default=None, init=False)
    consistency_weight: float = dataclasses.field(default=0.0, init=False)

    def __post_init__(self) -> None:
        if self.task is None or getattr(self.task, "per_node", False):
            raise ValueError(
                "A spin network gives one answer for the sphere, so its task is a Classification."
            )
        super().__post_init__()
        limits.whole_number("rank", self.rank, 2, limits.MODEL_RANK)
        for name, values, least in ("widths", self.widths, 1), ("hidden", [self.hidden], 2):
            for value in values:
                limits.whole_number(name, value, least, limits.WIDTH // 2)
        for depth in self.depths:
            limits.whole_number("depths", depth, 0, limits.DEPTH)
        if not 1 <= len(self.widths) == len(self.depths) < self.rank:
            raise ValueError(f"Rank {self.rank} allows 1 to {self.rank - 1} widths, with a depth for each.")
        if self.least_parameters > limits.PARAMETERS:
            raise ValueError(f"These sizes are over the limit of {limits.PARAMETERS:,} parameters.")

    @property
    def least_parameters(self) -> int:
        return sum(13 * width**2 * depth for width, depth in zip(self.widths, self.depths, strict=True))


class SpinNet(Model):
    """Spin convolutions, then the sizes of their features, a mean over the sphere and a linear layer."""

    kind = "spin"
    config_type = SpinConfig
    config: SpinConfig

    def __init__(self, config: SpinConfig | None = None) -> None:
        super().__init__()
        self.config = config = config or SpinConfig()
        rank, widths, mirror = config.rank, config.widths, config.mirror
        self.stem, self.layers = SpinStem(rank, config.in_channels, widths[0], mirror=mirror), nn.ModuleList()
        for s, (width, depth) in enumerate(zip(widths, config.depths, strict=True)):
            if s:
                self.layers.append(SpinConv(rank - s, widths[s - 1], width, down=True, mirror=mirror))
            self.layers.extend(SpinConv(rank - s - 1, width, width, mirror=mirror) for _ in range(depth))
        self.sizes, self.mean = SpinSizes(), AreaMean(rank - len(widths))
        self.mix = Linear(3 * widths[-1], config.hidden, std=(9 * widths[-1]) ** -0.5)
        self.norm, self.head = LayerNorm(config.hidden), Linear(config.hidden, self.task.outputs, std=0.07)

    def run(self, x: Float[Tensor, "batch nodes channels"], token_map: Tensor | None = None) -> Output:
        self.check_input(x)
        x = self.stem(self.stem.to_curve(2 * x.to(self.dtype)), curve=True)
        for layer in self.layers:
            y = layer(x, curve=True)
            x = x + y if x.shape == y.shape else y
        pooled = self.mean(self.mix(self.sizes(x), gelu=True), curve=True)
        with torch.autocast(x.device.type, enabled=False):
            return Output(self.head(self.norm(pooled.to(self.dtype))), None)

    @property
    def in_channels(self) -> int:
        return self.config.in_channels
