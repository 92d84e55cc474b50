"""Other people's networks on equirectangular pictures, such as those of the paper's Table 2, as models."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import geometry, limits
from ..classes import INDOOR_CLASSES
from ..geometry.arrays import as_numpy
from ..tasks.labels import SemanticSegmentation
from .wrapped import SphereModel

Images = Float[Tensor, "batch 3 H W"]
Look = Callable[[nn.Module, Images], Float[Tensor, "batch classes H W"]]
Channels = float | Sequence[float]

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_NEVER = -1e4  # the score of an ignored class that the network has no output for


class Adapter(SphereModel):
    """A model from a network that scores the pixels of an equirectangular picture.

    Called on images (batch, 3, H, W) in [0, 1], as by `evaluate(..., height=H)`, it gives scores for the
    task's classes. It also takes nodes, so `train`, `segment` and the explorers accept it. In eval mode a
    network that draws random numbers always gets the same ones.

    Args:
        network: Any module.
        classes: The name of each of its outputs, in its own order. They are matched to the task's by name.
        height: The rows of the picture that is drawn from nodes.
        look: How to call it, if not as `network(images)`. The images are already normalised.
        mean, std: The normalisation that it was trained with, of colours in [0, 1].
        task: By default, the indoor classes.
    """

    def __init__(
        self,
        network: nn.Module,
        classes: Sequence[str],
        height: int,
        look: Look = lambda network, images: network(images),
        *,
        mean: Channels = IMAGENET_MEAN,
        std: Channels = IMAGENET_STD,
        task: SemanticSegmentation | None = None,
    ) -> None:
        task = task or SemanticSegmentation(INDOOR_CLASSES)
        height = limits.whole_number("height", height, 2, 2 ** (limits.MODEL_RANK + 1))
        rank = (height - 1).bit_length() - 1  # about as many nodes as pixels
        module = _OnPictures(network, look, _outputs_of(task, classes), len(classes), height, mean, std)
        super().__init__(module, rank, task, in_channels=3, name=type(network).__name__)
        self._scores = module.scores

    def forward(self, x: Tensor) -> Tensor:
        """Scores for each pixel of images, or for each node of fields."""
        return self._scores(x) if x.ndim == 4 else super().forward(x)


class _OnPictures(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(
        self, network: nn.Module, look: Look, rows: list[int], outputs: int, height: int, *scale: Channels
    ) -> None:
        super().__init__()
        self.network, self.look, self.rows, self.outputs, self.height = network, look, rows, outputs, height
        device = next(network.parameters(), torch.empty(0)).device
        for name, values in zip(("mean", "std"), scale, strict=True):
            tensor = torch.tensor(values, dtype=torch.float32, device=device).view(-1, 1, 1)
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, x: Float[Tensor, "batch nodes 3"]) -> Float[Tensor, "batch nodes classes"]:
        images = geometry.sample_nodes(x, geometry.pixel_directions(self.height)).movedim(3, 1)
        return at_directions(self.scores(images), geometry.sphere_of(x).points)

    def scores(self, images: Images) -> Float[Tensor, "batch classes H W"]:
        devices = [images.device] if images.is_cuda else []
        with torch.random.fork_rng(devices, enabled=not self.training):
            if not self.training:
                torch.manual_seed(0)
            scores = self.look(self.network, (images - self.mean) / self.std)
        shape = len(images), self.outputs, *images.shape[2:]
        if not isinstance(scores, Tensor) or scores.shape != shape:
            found = tuple(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
            raise ValueError(
                f"with {self.outputs} names in classes, the network must give {shape}, not {found}"
            )
        return torch.cat([scores, torch.full_like(scores[:, :1], _NEVER)], dim=1)[:, self.rows]


def _outputs_of(task: SemanticSegmentation, classes: Sequence[str]) -> list[int]:
    """For each of the task's classes the network's output, or one past the last for an ignored class."""
    rows = {str(name).casefold(): row for row, name in enumerate(classes)}
    wanted = [name.casefold() for name in task.classes]
    lacking = [name for n, name in enumerate(wanted) if name not in rows and n != task.ignore_index]
    if lacking or rows.keys() - {*wanted} or len(rows) != len(classes):
        raise ValueError(
            f"classes must name each of {list(task.classes)} once, and may leave out only the ignored one; "
            f"it is {list(classes)}" + f", which lacks {', '.join(lacking)}" * bool(lacking)
        )
    return [rows.get(name, len(classes)) for name in wanted]


def at_directions(
    images: Float[Tensor, "batch channels H W"], directions: Float[np.ndarray, "n 3"]
) -> Float[Tensor, "batch n channels"]:
    return geometry.sample_equirect(images.movedim(1, 3), directions)


def adapt_sfss(network: nn.Module, height: int = 256) -> Adapter:
    """SFSS-MMSI on colour alone. It has no output for "unknown"."""
    return Adapter(network, INDOOR_CLASSES[1:], height, lambda network, images: network(images, None))


def adapt_heal_swin(network: nn.Module, classes: Sequence[str], nside: int, height: int = 256) -> Adapter:
    """HEAL-SWIN, configured for all 12 base pixels with the shift `nest_roll`."""
    cells = geometry.healpix_directions(nside, nested=True)

    def look(network: nn.Module, images: Images) -> Tensor:
        scores, pixels = network(at_directions(images, cells).mT), geometry.pixel_directions(images.shape[2])
        return geometry.from_directions(scores.mT, cells, pixels, interpolate=False).movedim(3, 1)

    return Adapter(network, classes, height, look, mean=0, std=1 / 255)


def adapt_elite360d(
    network: nn.Module, classes: Sequence[str], centres: Float[np.ndarray, "5120 3"], height: int = 256
) -> Adapter:
    """Elite360D with a last layer for classes and no sigmoid. `centres` are its faces', in its own axes."""
    x, y, z = (centres := as_numpy(centres)).T

    def look(network: nn.Module, images: Images) -> Tensor:
        colours = at_directions(images, np.stack([z, x, -y], axis=1))
        return network(images, colours, images.new_tensor(centres).expand_as(colours))["pred_depth"]

    return Adapter(network, classes, height, look)
