"""What the live pages compute, as modules that are exported to ONNX. The pages only feed and paint them."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, UInt8
from torch import Tensor, nn

import so3uformer as so3
from so3uformer.datasets.digits import draw_strokes
from so3uformer.geometry.antialias import working_height
from sphereviz.explorers.digits import project

from .tiles import with_tiles

RANK = 6
HEIGHT = working_height(so3.icosphere(RANK))
"""A picture of this height needs no filter on its way to the nodes."""

type Pixels = UInt8[Tensor, "H W 4"]
type Points = Float[Tensor, "nodes 3"]
type Turn = Float[Tensor, "3 3"]


def read_panorama(
    pixels: Pixels, classes: UInt8[Tensor, "H W"], points: Points
) -> tuple[Float[Tensor, "nodes 3"], UInt8[Tensor, " nodes"]]:
    """As `labelled_nodes`: bilinear colours, black where mostly transparent, and the nearest label."""
    height, width = classes.shape
    x, y, z = points.unbind(1)
    rows = torch.atan2((x * x + y * y).sqrt(), z) * (height / torch.pi)
    columns = (torch.atan2(y, x) + torch.pi) * (width / (2 * torch.pi))
    top, left = (rows - 0.5).floor(), (columns - 0.5).floor()
    down, across = rows - 0.5 - top, columns - 0.5 - left

    def at(image: Tensor, row: Tensor, column: Tensor) -> Tensor:
        column = column - width * (column / width).floor()
        return image.flatten(0, 1).index_select(0, (row * width + column).int())

    blend = torch.zeros(())
    for row, row_share in (top, 1 - down), (top + 1, down):
        inside = row.clamp(0, height - 1)
        west = left + (row - inside).abs() * (width // 2)  # past a pole is the same row, half a turn round
        for column, share in (west, 1 - across), (west + 1, across):
            rgb, alpha = (at(pixels, inside, column).float() / 255).split([3, 1], dim=1)
            blend = blend + torch.cat([rgb * alpha, alpha], dim=1) * (row_share * share)[:, None]
    rgb, alpha = blend.split([3, 1], dim=1)
    labels = at(classes, rows.floor().clamp(max=height - 1), columns.floor()).int()
    is_valid = alpha >= 0.5
    return rgb / alpha.clamp(min=0.5) * is_valid, labels.where(is_valid[:, 0], so3.UNLABELLED).byte()


class Picture(nn.Module):
    """The unturned scene, for display."""

    def forward(self, pixels: Pixels, classes: Tensor, points: Points) -> tuple[Tensor, Tensor]:
        rgb, labels = read_panorama(pixels, classes, points)
        return (255 * rgb).round().byte(), labels


class Judged(NamedTuple):
    labels: UInt8[Tensor, " nodes"]
    missed: UInt8[Tensor, " nodes"]
    """The expected class where the answer is another, and elsewhere `UNLABELLED`."""
    wrong: Float[Tensor, ""]
    """The percentage of the sphere that is missed."""
    miou: Float[Tensor, ""]
    """Over the classes that are expected."""
    agreement: Float[Tensor, ""]
    flat: UInt8[Tensor, "H W"]
    """`labels` as a picture. A scene with no truth is given this one, of its level pose, as `classes`."""
    up: Float[Tensor, " 3"]
    """Zero if there is none."""


class Judge(nn.Module):
    """Turns a scene, runs a model on it, and scores the answer against the scene's `classes`."""

    pixel_nodes: Tensor

    def __init__(self, model: so3.Model) -> None:
        super().__init__()
        self.model = with_tiles(model)
        nodes = np.arange(len(so3.icosphere(RANK)), dtype=np.int32)
        self.register_buffer("pixel_nodes", torch.tensor(so3.to_equirect(nodes, HEIGHT)).flatten())

    def forward(self, pixels: Pixels, classes: Tensor, points: Points, turn: Turn) -> Judged:
        rgb, expected = read_panorama(pixels, classes, points @ turn)
        labels, logits, up = self.model.answer(rgb[None])
        labels, expected = labels[0].int(), expected.int()
        is_known = expected != so3.UNLABELLED
        is_missed = is_known & (labels != expected)
        found, true = ((one == torch.arange(logits.shape[2])[:, None]).float() for one in (labels, expected))
        hits, held = (found * true).sum(dim=1), true.sum(dim=1)
        ious = hits / (held + (found * is_known).sum(dim=1) - hits).clamp(min=1)
        labels = labels.where(is_known, so3.UNLABELLED).byte()
        return Judged(
            labels,
            expected.where(is_missed, so3.UNLABELLED).byte(),
            100 * is_missed.float().mean(),
            100 * ious.sum() / held.sign().sum().clamp(min=1),
            100 * hits.sum() / held.sum().clamp(min=1),
            labels.index_select(0, self.pixel_nodes).view(HEIGHT, -1),
            torch.zeros(3) if up is None else up[0],
        )


class Pen(nn.Module):
    def forward(self, segments: Float[Tensor, "n 2 3"]) -> Float[Tensor, "28 28"]:
        return draw_strokes(segments[..., 1:] * torch.tensor([1.0, -1.0]))


class Project(nn.Module):
    def forward(self, image: Float[Tensor, "28 28"], points: Points, turn: Turn) -> Float[Tensor, " nodes"]:
        return project(image, points, turn)


class Read(nn.Module):
    """The percentage for each digit."""

    def __init__(self, model: so3.Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, ink: Float[Tensor, " nodes"]) -> Float[Tensor, " 10"]:
        return 100 * F.softmax(self.model.answer(ink[None, :, None]).logits[0], dim=0)
