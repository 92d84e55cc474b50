"""The planar U-Net on a picture that has been levelled first: the strongest rival of `UprightNet`."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from .. import geometry
from .planar import PlanarConfig, PlanarUNet, image_grid
from .up_first import UpFirst
from .upright_config import upright_preset


class LevelledUNet(UpFirst):
    """It finds up as a `tiny` upright network does, and draws the level image straight from the nodes.

    The image's heading does not turn with the picture, so the whole is only nearly equivariant.
    """

    kind = "levelled"
    config_type = PlanarConfig
    stands_alone = False
    waits_for_the_cpu = True
    config: PlanarConfig

    def __init__(self, config: PlanarConfig | None = None) -> None:
        super().__init__()
        self.config = config = config or PlanarConfig(name="levelled")
        like = upright_preset("tiny", {"rank": config.rank})
        self.add_finder(like.finder_widths, like.judge_widths)
        self.network = PlanarUNet(config)

    def read(
        self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"] | None
    ) -> Float[Tensor, "batch *nodes outputs"]:
        assert up is not None
        height, points = self.config.height, geometry.icosphere(self.config.rank).shared_points
        turns = [geometry.levelling(one).as_matrix() if one.any() else np.eye(3) for one in up.cpu().numpy()]
        pixels = geometry.pixel_directions(height)
        images = torch.stack(
            [geometry.sample_nodes(one, pixels @ turn) for one, turn in zip(x, turns, strict=True)]
        )
        grid = image_grid(points @ np.stack(turns).mT, height)
        return self.network.score_at(images.permute(0, 3, 1, 2), x.new_tensor(grid))

    @property
    def in_channels(self) -> int:
        return self.config.in_channels

    @property
    def last_layer(self) -> torch.nn.Module:
        return self.network.head
