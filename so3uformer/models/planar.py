"""A small convolutional U-Net on the equirectangular image: the usual way, for comparison."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from .. import geometry, limits
from ..classes import INDOOR_CLASSES, UNKNOWN
from ..nn.layer import Recomputable
from ..ops.reference import gather
from ..tasks.base import Task
from .base import Model
from .prediction import Output
from .settings import Settings

_GROUPS = 4


@dataclass(frozen=True)
class PlanarConfig(Settings):
    """The default has about as many parameters as a `tiny` spherical model."""

    rank: int = 5
    """The icosphere that `run` takes, which it redraws as an image of about as many pixels."""
    classes: tuple[str, ...] = INDOOR_CLASSES
    ignore_index: int | None = UNKNOWN
    widths: tuple[int, ...] = (32, 64, 88, 128)
    """Channels from fine to coarse, each a multiple of 4."""
    name: str = "planar"
    consistency_weight: float = dataclasses.field(default=0.0, init=False)
    in_channels: int = 3
    task: Task | None = None

    @property
    def least_parameters(self) -> int:
        """Those of the convolutions that keep their width, which are known without building them."""
        return sum(9 * width**2 for width in self.widths) + sum(18 * width**2 for width in self.widths[:-1])

    @property
    def height(self) -> int:
        """The rows of the image that the network is trained on."""
        return 2 ** (self.rank + 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        limits.whole_number("rank", self.rank, 0, limits.MODEL_RANK)
        limits.whole_number("in_channels", self.in_channels, 1, limits.WIDTH)
        for width in self.widths:
            if limits.whole_number("widths", width, _GROUPS, limits.WIDTH) % _GROUPS:
                raise ValueError(f"Each width must be a multiple of {_GROUPS}, unlike {width}.")
        if not self.widths or self.height < 2 ** (len(self.widths) - 1):
            raise ValueError(f"Rank {self.rank} allows 1 to {self.rank + 2} widths, not {len(self.widths)}.")
        if self.least_parameters > limits.PARAMETERS:
            raise ValueError(f"These widths are over the limit of {limits.PARAMETERS:,} parameters.")


class PlanarUNet(Model):
    """Class scores for each pixel of an equirectangular image.

    Called on images, it is an example for `evaluate(..., height=...)`. Its `run` and `predict` take nodes as
    the spherical models' do, so that `train` gives it the same data.
    """

    kind = "planar"
    config_type = PlanarConfig
    config: PlanarConfig
    pixel_nodes: Tensor
    pixel_weights: Tensor
    node_grid: Tensor

    def __init__(self, config: PlanarConfig | None = None) -> None:
        super().__init__()
        self.config = config = config or PlanarConfig()
        widths = config.widths
        self.encoder = nn.ModuleList(map(_Stage, (config.in_channels, *widths), widths))
        self.decoder = nn.ModuleList(
            _Stage(widths[s] + widths[s + 1], widths[s]) for s in range(len(widths) - 1)
        )
        self.head = nn.Conv2d(widths[0], self.task.outputs, 1)

        sphere = geometry.icosphere(config.rank)
        nodes, weights = sphere.barycentric(geometry.pixel_directions(config.height))
        grid = image_grid(sphere.points, config.height)
        self.register_buffer("pixel_nodes", torch.tensor(nodes).long(), persistent=False)
        self.register_buffer("pixel_weights", torch.tensor(weights).float(), persistent=False)
        self.register_buffer("node_grid", torch.tensor(grid).float(), persistent=False)

    def forward(self, images: Float[Tensor, "batch 3 H W"]) -> Float[Tensor, "batch classes H W"]:
        """Scores from colours in [0, 1]."""
        return self._unet(self.prepare(images))

    @property
    def in_channels(self) -> int:
        return self.config.in_channels

    def run(self, x: Float[Tensor, "batch nodes 3"], token_map: Tensor | None = None) -> Output:
        """Draw normalised colours as an image, and read the network's scores back at the nodes."""
        self.check_input(x)
        corners = gather(x.to(self.pixel_weights.dtype), self.pixel_nodes.flatten(0, 1)).unflatten(
            1, self.pixel_nodes.shape[:2]
        )
        images = (corners * self.pixel_weights[..., None]).sum(3).permute(0, 3, 1, 2)
        return Output(self.score_at(images, self.node_grid.expand(x.shape[0], -1, 2)), None)

    def score_at(
        self, images: Float[Tensor, "batch channels H W"], grid: Float[Tensor, "batch nodes 2"]
    ) -> Float[Tensor, "batch *nodes outputs"]:
        """The scores of normalised images, at the places that `image_grid` gives."""
        scores = _wrap(self._unet(images)).to(grid.dtype)
        at_nodes = F.grid_sample(scores, grid[:, None], padding_mode="border", align_corners=False)[
            :, :, 0
        ].mT
        return at_nodes if self.task.per_node else at_nodes.mean(dim=1)

    def _unet(self, x: Tensor) -> Tensor:
        skips = []
        for s, stage in enumerate(self.encoder):
            x = stage(F.avg_pool2d(x, 2) if s else x)
            skips.append(x)
        for s in reversed(range(len(self.decoder))):
            x = self.decoder[s](torch.cat([F.interpolate(x, skips[s].shape[2:]), skips[s]], dim=1))
        return self.head(x)


def image_grid(directions: Float[np.ndarray, "*shape 3"], height: int) -> Float[np.ndarray, "*shape 2"]:
    """Where `grid_sample` finds some directions, in an image with one more column at each end."""
    phi, theta = geometry.spherical_angles(directions)
    return np.stack([theta / np.pi * height / (height + 1), 2 * phi / np.pi - 1], axis=-1)


class _PanoramaConv(nn.Conv2d):
    """A 3×3 convolution that wraps round in longitude, and sees zeros beyond the poles."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=(1, 0), bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(_wrap(x))


def _wrap(x: Float[Tensor, "*planes H W"]) -> Float[Tensor, "*planes H W+2"]:
    return torch.cat([x[..., -1:], x, x[..., :1]], dim=-1)


class _Stage(nn.Sequential, Recomputable):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(
            _PanoramaConv(inputs, width), nn.GroupNorm(_GROUPS, width), nn.GELU(),
            _PanoramaConv(width, width), nn.GroupNorm(_GROUPS, width), nn.GELU(),
        )  # fmt: skip

    def forward(self, x: Tensor) -> Tensor:
        return self.run_or_recompute(super().forward, x)
