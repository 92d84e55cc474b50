"""Every size and switch of the network, and the named presets."""

import dataclasses
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from .. import limits
from ..classes import INDOOR_CLASSES, UNKNOWN
from ..geometry import SamplingName, neighbourhood_size, node_count, sampling_named
from .settings import Settings
from .upright_config import UprightConfig, upright_preset

if TYPE_CHECKING:
    from ..tasks.base import Task

_POOLED_ROTATIONS = 6
_CHART_CELLS = 49
_RANGES = {
    "rank": (2, limits.MODEL_RANK),
    "widths": (1, limits.WIDTH),
    "depths": (1, limits.DEPTH),
    "in_channels": (1, limits.WIDTH),
    "rings": (1, limits.RINGS),
    "fourier_order": (0, limits.BINS),
    "anchors": (1, limits.ANCHORS),
    "bins": (1, limits.BINS),
}


@dataclass(frozen=True)
class ModelConfig(Settings):
    """The defaults are the published SO3UFormer."""

    name: str = "paper"
    classes: tuple[str, ...] = INDOOR_CLASSES
    ignore_index: int | None = UNKNOWN
    """The class that stands for "no label" and is never predicted: 0 of the indoor classes, else None."""

    rank: int = 7
    """The icosphere of the input and output. The first stage works one rank lower."""
    widths: tuple[int, ...] = (32, 64, 128, 256, 512)
    """Channels of each stage from fine to coarse. The last is the bottleneck."""
    depths: tuple[int, ...] = (2, 2, 2, 2, 2)
    """Blocks in each stage, in the encoder and again in the decoder."""
    encoder_heads: tuple[int, ...] = (2, 4, 8, 16, 16)
    decoder_heads: tuple[int, ...] = (4, 8, 16, 16)
    """From fine to coarse, like the others."""
    rings: int = 2
    """A node attends to every node within this many edges."""

    # The columns of the paper's Table 1.
    latitude_encoding: bool = False
    quadrature: bool = True
    """Add log ω_j to the logits (Eq. 5)."""
    bias: Literal["chart", "gauge"] = "gauge"
    sampling: SamplingName = "geodesic"
    """SphereUFormer's, the paper's (Eqs. 14-16), or one that keeps all symmetries of the mesh."""
    consistency_weight: float = 0.05
    """λ of Eq. 20. Training reads it."""

    # Beyond the paper.
    steering: bool = False
    infer_up: bool = False

    fourier_order: int = 2
    """M of Eq. 13."""
    anchors: int = 3
    """F of Eq. 13."""
    bins: int = 32
    """B of Eq. 11."""
    sigma: float = 0.4
    """The bandwidth of Eq. 16, in radians."""

    in_channels: int = 3
    task: "Task | None" = None
    """What the network learns, if not a class for each node from `classes`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, (least, most) in _RANGES.items():
            for value in np.atleast_1d(np.array(getattr(self, name), object)):
                limits.whole_number(name, value, least, most)
        stages = len(self.widths)
        heads = [
            *zip(self.widths, self.encoder_heads, strict=False),
            *zip(self.widths, self.decoder_heads, strict=False),
        ]
        for holds, message in (
            (2 <= stages <= self.rank, f"Rank {self.rank} allows 2 to {self.rank} widths, not {stages}."),
            (
                (len(self.depths), len(self.encoder_heads), len(self.decoder_heads))
                == (stages, stages, stages - 1),
                f"{stages} widths need as many depths and encoder_heads, and {stages - 1} decoder_heads.",
            ),
            (
                all(width > 0 < count and 2 * width % count == 0 for width, count in heads),
                "Each stage's number of heads must divide twice its width.",
            ),
            (self.bias in ("chart", "gauge"), f"bias is 'chart' or 'gauge', not {self.bias!r}."),
            (
                0 < self.sigma < math.inf and 0 <= self.consistency_weight < math.inf,
                "sigma must be positive, and consistency_weight must not be negative.",
            ),
        ):
            if not holds:
                raise ValueError(message)
        self._check_size()

    @property
    def least_parameters(self) -> int:
        """Those of the blocks alone, which are known without building them."""
        per_head = 2 * (self.fourier_order + 1) * self.bins * (self.bias == "gauge")
        return sum(
            depth * (16 * width**2 + per_head * count)
            for heads in (self.encoder_heads, self.decoder_heads)
            for width, depth, count in zip(self.widths, self.depths, heads, strict=False)
        )

    def _check_size(self) -> None:
        """Settings that are each in range can still be too much together."""
        if self.least_parameters > limits.PARAMETERS:
            raise ValueError(f"These sizes are over the limit of {limits.PARAMETERS:,} parameters.")

        nodes = node_count(self.rank - 1)
        reached = (
            1 if sampling_named(self.sampling).local_bins else min(1, self.rings * 2.0 ** (1 - self.rank))
        )
        terms = (1 + 2 * (self.fourier_order // _POOLED_ROTATIONS)) * max(self.bins * reached, self.anchors)
        per_edge = max(terms if self.bias == "gauge" else _CHART_CELLS, self.encoder_heads[0])
        if nodes * neighbourhood_size(self.rings) * per_edge > limits.BIAS_VALUES:
            raise ValueError(
                f"At rank {self.rank}, these rings, bins and fourier_order are over the limit of "
                f"{limits.BIAS_VALUES:,} values for the position bias."
            )


VARIANTS: dict[str, dict[str, Any]] = {
    "baseline": {
        "latitude_encoding": True,
        "quadrature": False,
        "bias": "chart",
        "sampling": "midpoint",
        "consistency_weight": 0.0,
    },
    "paper": {},
    "steered": {
        "sampling": "symmetric",
        "steering": True,
        "infer_up": True,
        "bins": 8,
        "consistency_weight": 0.0,
    },
}

_LIGHT = {"widths": (32, 64, 96, 128), "encoder_heads": (2, 4, 6, 8), "decoder_heads": (2, 4, 6)}
SIZES: dict[str, dict[str, Any]] = {
    "full": {},
    "small": {**_LIGHT, "rank": 6, "depths": (1, 2, 2, 4)},
    "tiny": {**_LIGHT, "rank": 5, "depths": (1, 1, 1, 1)},
}


def config_type(variant: str) -> type[ModelConfig | UprightConfig]:
    return UprightConfig if variant == "upright" else ModelConfig


@overload
def preset(
    variant: Literal["baseline", "paper", "steered"], size: str = ..., **overrides: Any
) -> ModelConfig: ...
@overload
def preset(variant: str, size: str = ..., **overrides: Any) -> ModelConfig | UprightConfig: ...
def preset(variant: str, size: str = "full", **overrides: Any) -> ModelConfig | UprightConfig:
    """The config of a variant at a size. With fewer `widths`, the size's other lists are cut to match."""
    fields = [field.name for field in dataclasses.fields(config_type(variant)) if field.init]
    for kind, name, known in [("variant", variant, (*VARIANTS, "upright")), ("size", size, SIZES)] + [
        ("setting", name, fields) for name in overrides
    ]:
        if name not in known:
            raise ValueError(f"Unknown {kind} {name!r}. Choose from: {', '.join(known)}.")
    if variant == "upright":
        return upright_preset(size, overrides)
    config = ModelConfig(name=variant, **VARIANTS[variant], **SIZES[size])
    stages = np.size(overrides.get("widths", config.widths))
    cut: dict[str, Any] = {
        "depths": config.depths[:stages],
        "encoder_heads": config.encoder_heads[:stages],
        "decoder_heads": config.decoder_heads[: stages - 1],
        "ignore_index": UNKNOWN,
    }
    return dataclasses.replace(config, **(cut | overrides))
