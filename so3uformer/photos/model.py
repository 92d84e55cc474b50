"""The steered network, fed with DINOv2's features as well as the colours."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from .. import ops
from ..models.base import Model
from ..models.config import VARIANTS, ModelConfig
from ..models.network import SO3UFormer
from ..models.prediction import Output, is_shown, normalise
from ..nn import Linear, Vertical
from .dinov2 import DEPTH, WIDTH, Backbone
from .download import read_backbone
from .guide import Guide
from .upright import run_upright
from .views import GRID, Views, patch_lift

FIRST_GUIDE = "steered"
"""The guide of a file that names none."""
FEATURE_RANKS = (4, 3)
"""The stages that are given features. A patch is 6.3° wide; their nodes are 4° and 8° apart."""


@dataclass(frozen=True)
class PhotoConfig(ModelConfig):
    """A steered network's config, and how the backbone feeds it."""

    retired = ("backbone_dropout",)

    backbone_layers: tuple[int, ...] = (9, 12)
    """The backbone's blocks, from 1, whose outputs are used."""
    feature_dropout: float = 0.3
    """In training, the share of the backbone's channels that a panorama goes without."""
    colour_dropout: float = 0.1
    """In training, the share of panoramas whose colours reach the backbone alone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        layers = self.backbone_layers
        if not layers or list(layers) != sorted(set(layers) & set(range(1, DEPTH + 1))):
            raise ValueError(f"backbone_layers must rise from 1 to at most {DEPTH}, not {layers}.")
        if (
            not self.infer_up
            or (self.in_channels, self.task) != (3, None)
            or self.rank <= FEATURE_RANKS[0]
            or self.rank - len(self.widths) > FEATURE_RANKS[1]
        ):
            raise ValueError(
                f"A photo model labels colours, infers up, and has stages at the ranks {FEATURE_RANKS}."
            )


PHOTO = PhotoConfig(
    name="photo",
    widths=(32, 48, 96, 128, 128),
    depths=(1, 1, 1, 1, 3),
    encoder_heads=(2, 3, 6, 8, 8),
    decoder_heads=(2, 3, 6, 8),
    **VARIANTS["steered"],
)


class PhotoModel(Model):
    """`SO3UFormer`'s interface, for real photographs. Its backbone and guide are not parameters.

    The backbone has a top and a bottom, so `run` is not equivariant. `predict` levels the picture first.
    """

    kind = "photo"
    config_type = PhotoConfig
    stands_alone = False
    config: PhotoConfig

    def __init__(self, config: PhotoConfig, guide: str = FIRST_GUIDE) -> None:
        """`guide` is the bundled model that gives a first up."""
        super().__init__()
        self.config = config
        self.guide = Guide(guide, config.rank)
        self.vertical = Vertical(config.rank)
        self.views = Views(config.rank)
        self.backbone = Backbone(read_backbone(), GRID)
        widths = (config.widths[config.rank - 1 - rank] for rank in FEATURE_RANKS)
        features = len(config.backbone_layers) * WIDTH
        self.project = nn.ModuleList(Linear(features, width, bias=False) for width in widths)
        self.lift = nn.ModuleList(ops.SparseMap(patch_lift(rank)) for rank in FEATURE_RANKS)
        self.network = SO3UFormer(config)

    def run(
        self, x: Float[Tensor, "batch nodes 3"], token_map: Int[Tensor, " tokens"] | None = None
    ) -> Output:
        """One look at normalised colours, with the top of the views at +z."""
        if token_map is not None:
            raise ValueError("The backbone's features cannot be re-indexed: keep consistency_weight at 0.")
        black, white = normalise(0.0), normalise(1.0)  # type: ignore[type-var]
        patches = self.backbone((self.views(x) - black) / (white - black), self.config.backbone_layers)
        patches = patches.reshape(len(x), -1, patches.shape[2])
        if self.training:  # neither a few channels nor the renderer's colours may be relied on
            lot = torch.rand_like(x[:, :1, :1])
            kept = F.dropout(torch.ones_like(patches[:, :1]), self.config.feature_dropout)
            patches = patches * kept
            x = torch.where(lot > 1 - self.config.colour_dropout, x.mean(dim=1, keepdim=True), x)
        extra = [lift(project(patches)) for project, lift in zip(self.project, self.lift, strict=True)]
        return self.network.run(x, extra=extra)

    def infer(self, x: Float[Tensor, "batch nodes 3"]) -> Output:
        """The guide gives a first up; the backbone then looks twice, upright. Edges sharpen each up."""
        self.views.check(x)
        outputs = []
        for one in x.split(1):
            sharpen = partial(self.vertical.fit, self.vertical.edges(one, is_shown(one)))
            outputs.append(run_upright(self.run, one, self.guide(one), sharpen))
        return Output(*map(torch.cat, zip(*outputs, strict=True)))

    def run_along(self, x: Float[Tensor, "batch nodes 3"], up: Float[Tensor, "batch 3"]) -> Output:
        self.views.check(x)
        outputs = [
            run_upright(self.run, one, known, partial(_always, known))
            for one, known in zip(x.split(1), up.split(1), strict=True)
        ]
        return Output(*map(torch.cat, zip(*outputs, strict=True)))

    @property
    def sharpens_up_at(self) -> int:
        return self.config.rank

    @property
    def last_layer(self) -> nn.Module:
        return self.network.head

    def up_parameters(self) -> Iterator[nn.Parameter]:
        yield from self.project.parameters()
        yield from self.network.up_parameters()

    def notes(self) -> dict[str, str]:
        return super().notes() | {"guide": self.guide.name, "guide_checksum": self.guide.checksum}

    @classmethod
    def restore(cls, config: PhotoConfig, notes: Mapping[str, str], module: nn.Module | None) -> Self:
        model = cls(config, guide=notes.get("guide", FIRST_GUIDE))
        if notes.get("guide_checksum", model.guide.checksum) != model.guide.checksum:
            raise ValueError(
                f"it was trained with other weights of its guide, {model.guide.name!r}, than this release "
                "has."
            )
        return model

    def blueprint(self) -> nn.Module:
        return type(self)(self.config, guide=self.guide.name)


def _always(up: Tensor, _rough: Tensor) -> tuple[Tensor, Tensor]:
    return up, torch.ones_like(up[:, 0])
