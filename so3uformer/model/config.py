"""Every size and switch of the network, and the named presets."""

import dataclasses
import json
import math
from dataclasses import dataclass
from typing import Any, Literal, Self

from ..classes import INDOOR_CLASSES, UNLABELLED
from ..geometry import node_count


@dataclass(frozen=True)
class ModelConfig:
    """The defaults are the published SO3UFormer."""

    name: str = "paper"
    classes: tuple[str, ...] = INDOOR_CLASSES
    ignore_index: int | None = 0
    """The class that stands for "no label" and is never predicted, if there is one."""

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
    sampling: Literal["midpoint", "geodesic", "symmetric"] = "geodesic"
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

    def __post_init__(self) -> None:
        if isinstance(self.classes, str):
            raise ValueError(f"classes is a list of names, not the text {self.classes!r}.")
        for name in ("classes", "widths", "depths", "encoder_heads", "decoder_heads"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
        node_count(self.rank)
        stages, classes = len(self.widths), len(self.classes)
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
            (0 < classes <= UNLABELLED, f"A model has 1 to {UNLABELLED} classes, not {classes}."),
            (
                self.ignore_index in (None, *range(classes)),
                f"ignore_index {self.ignore_index} is not a class.",
            ),
            (self.bias in ("chart", "gauge"), f"bias is 'chart' or 'gauge', not {self.bias!r}."),
            (
                self.sampling in ("midpoint", "geodesic", "symmetric"),
                f"sampling is 'midpoint', 'geodesic' or 'symmetric', not {self.sampling!r}.",
            ),
            (
                min(self.rings, self.anchors, self.bins, *self.depths) >= 1 and self.fourier_order >= 0,
                "rings, anchors, bins and depths must be at least 1, and fourier_order at least 0.",
            ),
            (
                0 < self.sigma < math.inf and 0 <= self.consistency_weight < math.inf,
                "sigma must be positive, and consistency_weight must not be negative.",
            ),
        ):
            if not holds:
                raise ValueError(message)

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))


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


def preset(variant: str, size: str = "full", **overrides: Any) -> ModelConfig:
    """The config of a variant at a size. With fewer `widths`, the size's other lists are cut to match."""
    fields = [field.name for field in dataclasses.fields(ModelConfig)]
    for kind, name, known in [("variant", variant, VARIANTS), ("size", size, SIZES)] + [
        ("setting", name, fields) for name in overrides
    ]:
        if name not in known:
            raise ValueError(f"Unknown {kind} {name!r}. Choose from: {', '.join(known)}.")
    config = ModelConfig(name=variant, **VARIANTS[variant], **SIZES[size])
    stages = len(overrides.get("widths", config.widths))
    cut: dict[str, Any] = {
        "depths": config.depths[:stages],
        "encoder_heads": config.encoder_heads[:stages],
        "decoder_heads": config.decoder_heads[: stages - 1],
    }
    if "classes" in overrides and tuple(overrides["classes"]) != config.classes:
        cut["ignore_index"] = None  # a user's class 0 is a real class
    return dataclasses.replace(config, **(cut | overrides))
