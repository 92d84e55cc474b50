"""The sizes of the upright network."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import limits
from ..classes import INDOOR_CLASSES, UNKNOWN
from .settings import Settings

if TYPE_CHECKING:
    from ..tasks.base import Task


@dataclass(frozen=True)
class UprightConfig(Settings):
    """Lists run from fine to coarse."""

    name: str = "upright"
    classes: tuple[str, ...] = INDOOR_CLASSES
    ignore_index: int | None = UNKNOWN
    rank: int = 5
    """The icosphere of the input, of the output and of the first stage."""
    widths: tuple[int, ...] = (32, 64, 96, 128, 128)
    depths: tuple[int, ...] = (1, 2, 2, 2, 1)
    """Convolutions in each stage of the encoder. A first stage with none passes the input on."""
    decoder_depths: tuple[int, ...] = (0, 2, 2, 2)
    """If the first stage has none, the answer is made one rank lower and lifted along the edges."""
    finder_widths: tuple[int, ...] = (16, 32, 48, 64)
    """The stages of the network that finds a rough up. The last is at rank 1."""
    judge_widths: tuple[int, ...] = ()
    """Those of the network that chooses up among the room's axes. With none, the rough up chooses."""
    infer_up: bool = True
    """Without it the convolutions are steered by the features, and training needs no true up."""
    consistency_weight: float = dataclasses.field(default=0.0, init=False)
    in_channels: int = 3
    task: "Task | None" = None

    def __post_init__(self) -> None:
        super().__post_init__()
        limits.whole_number("rank", self.rank, 2, limits.MODEL_RANK)
        limits.whole_number("in_channels", self.in_channels, 1, limits.WIDTH)
        for width in (*self.widths, *self.finder_widths, *self.judge_widths):
            limits.whole_number("widths", width, 2, limits.WIDTH)
        for name in ("depths", "decoder_depths"):
            for stage, depth in enumerate(getattr(self, name)):
                limits.whole_number(name, depth, min(stage, 1), limits.DEPTH)
        stages = len(self.widths)
        if not 2 <= stages <= self.rank + 1:
            raise ValueError(f"Rank {self.rank} allows 2 to {self.rank + 1} widths, not {stages}.")
        if (len(self.depths), len(self.decoder_depths)) != (stages, stages - 1):
            raise ValueError(f"{stages} widths need as many depths, and {stages - 1} decoder_depths.")
        if self.decoder_depths[0] and not self.depths[0]:
            raise ValueError("A first stage with no depth has no decoder depth either.")
        if not 1 <= len(self.finder_widths) <= self.rank or len(self.judge_widths) > self.rank:
            raise ValueError(
                f"Rank {self.rank} allows 1 to {self.rank} finder_widths, and as many judge_widths."
            )
        if self.least_parameters > limits.PARAMETERS:
            raise ValueError(f"These sizes are over the limit of {limits.PARAMETERS:,} parameters.")

    @property
    def least_parameters(self) -> int:
        """Those of the convolutions that keep their width, which are known without building them."""
        layers = zip(self.widths, self.depths, (*self.decoder_depths, 0), strict=True)
        finder = sum(width**2 for width in (*self.finder_widths[1:], *self.judge_widths[1:])) * self.infer_up
        return finder + sum(4 * width**2 * (max(down - 1, 0) + up) for width, down, up in layers)


UPRIGHT_SIZES: dict[str, dict[str, Any]] = {
    "full": {
        "rank": 7,
        "widths": (16, 32, 64, 128, 192, 256, 256),
        "depths": (0, 2, 2, 3, 4, 4, 2),
        "decoder_depths": (0, 1, 2, 2, 2, 2),
        "finder_widths": (16, 32, 64, 96, 128),
        "judge_widths": (32, 64, 96, 128),
    },
    "small": {
        "rank": 6,
        "widths": (16, 32, 64, 112, 160, 160),
        "depths": (0, 2, 2, 3, 3, 1),
        "decoder_depths": (0, 1, 2, 3, 2),
        "finder_widths": (24, 48, 64, 96),
        "judge_widths": (16, 48, 64, 96),
    },
    "tiny": {"judge_widths": (16, 32, 48, 48)},
}


def upright_preset(size: str, overrides: dict[str, Any]) -> UprightConfig:
    """The config at a size. With a lower rank or fewer `widths`, the size's other lists are cut to match."""
    config = UprightConfig(**UPRIGHT_SIZES[size])
    rank = limits.whole_number("rank", overrides.get("rank", config.rank), 2, limits.MODEL_RANK)
    widths = config.widths[: rank + 1]
    stages = len(overrides["widths"]) if isinstance(overrides.get("widths"), tuple | list) else len(widths)
    cut: dict[str, Any] = {
        "widths": widths,
        "depths": config.depths[:stages],
        "decoder_depths": config.decoder_depths[: stages - 1],
        "finder_widths": config.finder_widths[:rank],
        "judge_widths": config.judge_widths[:rank],
        "ignore_index": UNKNOWN,
    }
    return dataclasses.replace(config, **(cut | overrides))
