"""Make generated rooms less tidy, so that what a model learns on them holds for photographs too."""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

import so3uformer as so3
from so3uformer.datasets.base import Sample
from so3uformer.ops.reference import resample

PAINTED = 0.3
FLOOR, CEILING, WALL, BEAM, COLUMN, DOOR = (
    so3.INDOOR_CLASSES.index(name) for name in ("floor", "ceiling", "wall", "beam", "column", "door")
)


class WornRooms(so3.Rooms):
    """Rooms of which about half are changed in some of the ways below, and one in eight is cropped."""

    def __getitem__(self, index: int) -> Sample:
        sample = Sample(*(field[None] for field in self.sample(index)))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed * 2**24 + index)
            return Sample(*(field[0] for field in wear(sample)))


def wear(sample: Sample) -> Sample:
    """For a batch of one."""
    rgb, labels, up = sample
    points, ring = mesh_tables(so3.geometry.rank_of(rgb.shape[1]), rgb.device)
    if chance(0.55):
        if chance(0.5):
            rgb = repaint(sample, points, up @ points.T)
        rgb = share_paint(rgb, labels, ring) if chance(0.6) else rgb
        rgb = stain(rgb, labels, points) if chance(0.6) else rgb
        rgb = relight(rgb, points, up) + 0.03 * draw(rgb) ** 2 * torch.randn_like(rgb)
        rgb = torch.lerp(rgb, blur(rgb, ring), 0.9 * draw(rgb) - 0.4).clamp(1e-3, 1)
    if chance(0.125):
        missing = ~draw_crop(points, up[0])
        rgb, labels = rgb.masked_fill(missing[:, None], 0), labels.masked_fill(missing, so3.UNLABELLED)
    return Sample(rgb, labels, up)


def chance(probability: float) -> bool:
    return bool(torch.rand(()) < probability)


def share_paint(rgb: Float[Tensor, "1 nodes 3"], labels: Tensor, ring: Tensor) -> Float[Tensor, "1 nodes 3"]:
    """In real rooms the ceiling, beams, columns and doors often have the walls' paint. Some are dark."""
    members = F.one_hot(labels[0].long(), len(so3.INDOOR_CLASSES)).float()
    means = (members.T @ rgb[0] + 0.5) / (members.sum(dim=0)[:, None] + 1)
    gains = torch.ones_like(means)
    for surface, often in ((CEILING, 0.7), (BEAM, 0.6), (COLUMN, 0.6), (DOOR, 0.2), (FLOOR, 0.15)):
        if chance(often):
            gains[surface] = means[WALL] / means[surface] * (0.06 * torch.randn(())).exp()
    for surfaces in ([CEILING, BEAM], [WALL, COLUMN]):
        gains[surfaces] *= 0.2 + 0.5 * torch.rand(()) if chance(0.15) else 1
    # A node on a border has some of each side's colour, so a sharp change of gain would outline the labels.
    inverse = 1 / gains.clamp(0.25, 2.5)[labels.long()]
    return rgb / torch.lerp(inverse, blur(inverse, ring), 0.6)


def stain(rgb: Float[Tensor, "1 nodes 3"], labels: Tensor, points: Tensor) -> Float[Tensor, "1 nodes 3"]:
    """Marks that change no label: a ghost of the room from another side, and blotches."""
    turn = so3.random_rotations(1, int(torch.randint(2**31, ())))
    ghost = (so3.rotate_nodes(rgb[0], turn[0]).clamp(min=0) + 0.1).log()
    strengths = torch.rand(len(so3.INDOOR_CLASSES), 2, 1) ** 3
    ghostly, blotchy = strengths[labels[0].long()].unbind(1)
    marks = 0.6 * ghostly * (ghost - ghost.mean(dim=0)) + 0.3 * blotchy * noise(
        points, 8 + int(56 * torch.rand(()))
    )
    return rgb * marks.exp()


def relight(rgb: Float[Tensor, "1 nodes 3"], points: Tensor, up: Tensor) -> Float[Tensor, "1 nodes 3"]:
    """Uneven light and colour, so that neither says where up is."""
    tint = points @ (0.04 * torch.randn(3, 3) + 0.1 * torch.randn(3, 1))
    return rgb * (tint + 0.15 * torch.randn(()) * (points @ up.T) + 0.15 * draw(rgb) * noise(points, 5)).exp()


def noise(points: Float[Tensor, "nodes 3"], cells: int) -> Float[Tensor, "nodes 1"]:
    """Smooth noise with about `cells` bumps across the sphere."""
    volume = torch.randn(1, 1, cells, cells, cells)
    return F.grid_sample(volume, points[None, None, None], align_corners=True).view(-1, 1)


def draw_crop(points: Float[Tensor, "nodes 3"], up: Float[Tensor, " 3"]) -> Bool[Tensor, " nodes"]:
    """What a phone's sweep, or a camera that misses the poles, shows. The camera is not quite level."""
    top = F.normalize(up + 0.3 * torch.rand(()) * torch.randn(3), dim=0)
    ahead = F.normalize(torch.linalg.cross(top, torch.randn(3)), dim=0)
    latitude = (points @ top).clamp(-1, 1).asin()
    longitude = torch.atan2(points @ torch.linalg.cross(top, ahead), points @ ahead)
    above, below = np.radians(22 + 60 * float(torch.rand(())) + 10 * torch.rand(2).numpy())
    across = np.pi if chance(0.5) else np.radians(60 + 100 * float(torch.rand(())))
    return (latitude < above) & (latitude > -below) & (longitude.abs() <= across)


@cache
def mesh_tables(rank: int, device: torch.device) -> tuple[Tensor, Tensor]:
    sphere = so3.icosphere(rank)
    ring = sphere.neighbours(rings=1)
    ring = np.where(ring < 0, ring[:, :1], ring)
    return torch.tensor(sphere.points, dtype=torch.float32, device=device), torch.tensor(ring, device=device)


def draw(like: Tensor, channels: int = 1) -> Float[Tensor, "batch 1 channels"]:
    """Uniform in [0, 1), for each panorama."""
    return torch.rand(len(like), 1, channels, device=like.device)


def repaint(sample: Sample, points: Tensor, height: Tensor) -> Float[Tensor, "batch nodes 3"]:
    """Tint each class, and paint patches or stripes, in perspective, on some floors and ceilings."""
    rgb, labels, up = sample
    count, device = len(rgb), rgb.device
    tints = 0.12 * torch.randn(count, 14, 3, device=device) + 0.2 * torch.randn(count, 14, 1, device=device)
    rgb = rgb * (tints * draw(rgb)).exp().gather(1, labels.long()[..., None].expand_as(rgb))

    plane = points / height.abs().clamp(min=0.05)[..., None]
    first = F.normalize(torch.linalg.cross(up, torch.randn_like(up)), dim=1)
    axes = torch.stack([first, torch.linalg.cross(up, first)], dim=1)
    where = (plane[:, :, None] * axes[:, None]).sum(dim=3) * 0.004 * 40 ** draw(rgb, 2) + draw(rgb, 2)
    noise = torch.randn(count, 2, 64, 64, device=device)
    fields = F.grid_sample(noise, where[:, None], padding_mode="reflection", align_corners=False)[:, :, 0]
    for field, surface in zip(fields.unbind(1), (FLOOR, CEILING), strict=True):
        shape = torch.where(
            draw(rgb) < 0.5, field[..., None] - draw(rgb), 0.2 * draw(rgb) - field[..., None].abs()
        )
        cover = (30 * shape).sigmoid() * (labels == surface)[..., None] * (draw(rgb) < PAINTED)
        colour = torch.lerp(draw(rgb), draw(rgb, 3), draw(rgb)) * (0.6 + rgb.mean(dim=2, keepdim=True))
        rgb = torch.lerp(rgb, colour, cover * (0.4 + 0.6 * draw(rgb)))
    return rgb


def soften(rgb: Float[Tensor, "batch nodes 3"], ring: Tensor) -> Float[Tensor, "batch nodes 3"]:
    """Add grain, then anything from sharpening to the blur of a photograph 512 pixels wide."""
    blurred = rgb = rgb + 0.05 * draw(rgb) ** 2 * torch.randn_like(rgb)
    for _ in range(3):
        blurred = blur(blurred, ring)
    return torch.lerp(rgb, blurred, 1.2 * draw(rgb) - 0.2).clamp(0, 1)


def blur(x: Float[Tensor, "batch nodes 3"], ring: Tensor) -> Float[Tensor, "batch nodes 3"]:
    return resample(x, ring, torch.full(ring.shape, 1 / ring.shape[1], device=x.device))
