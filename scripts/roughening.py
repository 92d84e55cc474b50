"""Make generated rooms less tidy, so that what a model learns on them holds for photographs too.

Everything works on a batch, on its device, and never waits for a GPU.
"""

import dataclasses
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int64
from torch import Tensor

import so3uformer as so3
from so3uformer.datasets.base import Sample
from so3uformer.ops.reference import resample
from so3uformer.training.augment import make_turn

CATALOGUES = 16
CLASSES = len(so3.INDOOR_CLASSES)
FLOOR, CEILING, WALL, BEAM, COLUMN, DOOR, TABLE, BOOKCASE = map(
    so3.INDOOR_CLASSES.index, ("floor", "ceiling", "wall", "beam", "column", "door", "table", "bookcase")
)
Colours = Float[Tensor, "batch nodes 3"]
Ups = Float[Tensor, "batch 3"]


@dataclasses.dataclass
class WornRooms(so3.Rooms):
    """Rooms whose batches take turns among many catalogues, and of which a share is worn."""

    worn: float = 0.5
    frayed: float = 0.0
    """The share that is turned once more, at random, by the nearest-node map, which frays straight edges."""

    def batch(self, indices: Iterable[int], rotations: Any = None, device: Any = "cpu") -> Sample:
        indices, device = list(indices), torch.device(device)
        rooms = so3.Rooms(
            self.count, self.seed, self.rank, self.max_tilt, self.split, indices[0] % CATALOGUES
        )
        rgb, labels, up = rooms.batch(indices, rotations, device)
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.manual_seed(self.seed * 2**32 + indices[0])
            if count := round(self.worn * len(indices)):  # batches are shuffled, so any rooms will do
                rgb[:count], labels[:count], _ = wear(Sample(rgb[:count], labels[:count], up[:count]))
            if count := round(self.frayed * len(indices)):
                turn = make_turn(self.rank, so3.random_rotations(count, indices[0]).as_matrix(), device)
                for field, move in (rgb, turn.move), (labels, turn.move), (up, turn.vectors):
                    field[-count:] = move(field[-count:])
            return Sample(rgb, labels, misjudge(up))


def wear(sample: Sample) -> Sample:
    """Change each room in some of the ways below, and crop one in five."""
    rgb, labels, up = sample
    rgb = stain(recolour(paint_patterns(rgb, labels, up), labels.long()), labels.long())
    rgb = soften(relight(rgb, up)).clamp(1e-3, 1)
    missing = ~draw_crops(rgb, up) & sometimes(rgb, 0.2)[:, 0]
    return Sample(rgb.masked_fill(missing[..., None], 0), labels.masked_fill(missing, so3.UNLABELLED), up)


def misjudge(up: Ups) -> Ups:
    """Up as a model will find it: to half a degree, but by several in a room with few straight edges."""
    spread = torch.where(sometimes(up, 0.05)[:, 0], 0.08, 0.006)
    return F.normalize(up + spread * torch.randn_like(up), dim=1)


def paint_patterns(rgb: Colours, labels: Tensor, up: Ups) -> Colours:
    """Patches or stripes, in perspective, on some floors and ceilings."""
    points = tables(rgb).points
    first = level_direction(up)
    plane = torch.stack([first, torch.linalg.cross(up, first)], dim=1) @ points.T
    where = plane.mT / (up @ points.T).abs().clamp(min=0.05)[..., None] * 0.004 * 40 ** draw(rgb, 2)
    pattern = torch.randn(len(rgb), 2, 64, 64, device=rgb.device)
    where = (where + draw(rgb, 2))[:, None]
    fields = F.grid_sample(pattern, where, padding_mode="reflection", align_corners=False)[:, :, 0, :, None]
    for field, surface in zip(fields.unbind(1), (FLOOR, CEILING), strict=True):
        shape = torch.where(sometimes(rgb, 0.5), field - draw(rgb), 0.2 * draw(rgb) - field.abs())
        cover = (30 * shape).sigmoid() * (labels == surface)[..., None]
        colour = torch.lerp(draw(rgb), draw(rgb, 3), draw(rgb)) * (0.6 + rgb[..., 1:2])
        rgb = torch.lerp(rgb, colour, cover * ((0.4 + 0.6 * draw(rgb)) * sometimes(rgb, 0.25)))
    return rgb


def recolour(rgb: Colours, labels: Int64[Tensor, "batch nodes"]) -> Colours:
    """Tint each class. In real rooms much has the walls' paint, and a ceiling may be black."""
    coarse = so3.geometry.node_count(3)  # these come first, and are enough for a mean
    members = (labels[:, :coarse, None] == torch.arange(CLASSES, device=rgb.device)).float()
    paints = ((members.mT @ rgb[:, :coarse] + 0.2) / (members.sum(dim=1)[..., None] + 0.5)).log()
    wanted, shares, swaps = paints.clone(), draw(rgb), sometimes(rgb, 0.1)[:, 0]
    for surface, other in (FLOOR, CEILING), (CEILING, FLOOR):
        wanted[:, surface] = paints[:, other].where(swaps, paints[:, surface])
    for surface, often in (CEILING, 0.7), (BEAM, 0.6), (COLUMN, 0.6), (DOOR, 0.2), (FLOOR, 0.15):
        wanted[:, surface] = paints[:, WALL].where((draw(rgb) < often * shares)[:, 0], wanted[:, surface])
    for surfaces, most in ((CEILING, BEAM), 2.5), ((WALL, COLUMN), 1.8), ((TABLE, BOOKCASE), 1.2):
        darkening = (most * draw(rgb) * sometimes(rgb, 0.15))[:, 0]
        for surface in surfaces:
            wanted[:, surface] -= darkening
    tints = (0.08 * torch.randn_like(paints) + 0.2 * torch.randn_like(paints[..., :1])) * draw(rgb)
    gains = by_class((wanted - paints + tints).clamp(-2.5, 1), labels)
    # A node on a border has some of each side's colour, so a sharp change of gain would outline the labels.
    return rgb * torch.lerp(gains, blur(gains), 0.6).exp()


def stain(rgb: Colours, labels: Int64[Tensor, "batch nodes"]) -> Colours:
    """Marks that change no label: the ghost of another room, and blotches."""
    mesh = tables(rgb)
    ghost = (rgb.roll(1, dims=0)[:, mesh.turned] + 0.1).log()
    strengths = torch.rand(len(rgb), CLASSES, 2, device=rgb.device) ** 3 * sometimes(rgb, 0.6)
    ghostly, blotchy = by_class(strengths, labels).split(1, dim=2)
    blotches = torch.lerp(noise(mesh.points, 12, len(rgb)), noise(mesh.points, 56, len(rgb)), draw(rgb))
    return rgb * (0.6 * ghostly * (ghost - ghost.mean(dim=1, keepdim=True)) + 0.4 * blotchy * blotches).exp()


def relight(rgb: Colours, up: Ups) -> Colours:
    """Uneven light and colour, so that neither says where up is; some haze; and at times other hues."""
    points = tables(rgb).points
    slopes = 0.025 * torch.randn(len(rgb), 3, 3, device=rgb.device)
    slopes += (0.1 * torch.randn_like(up) + 0.15 * torch.randn_like(up[:, :1]) * up)[..., None]
    rgb = rgb * (points @ slopes + 0.15 * draw(rgb) * noise(points, 5, len(rgb))).exp()
    rgb = torch.lerp(rgb, rgb.mean(dim=1, keepdim=True), 0.3 * draw(rgb) ** 3)
    return torch.where(sometimes(rgb, 0.1), rgb.flip(2), rgb)


def soften(rgb: Colours) -> Colours:
    """Add grain, then anything from sharpening to the blur of a photograph 512 pixels wide."""
    blurred = rgb = rgb + 0.04 * draw(rgb) ** 3 * torch.randn_like(rgb)
    for _ in range(3 if rgb.shape[1] > so3.geometry.node_count(6) else 1):
        blurred = blur(blurred)
    return torch.lerp(rgb, blurred, 1.2 * draw(rgb) - 0.2)


def draw_crops(like: Colours, up: Ups) -> Bool[Tensor, "batch nodes"]:
    """What a phone's sweep, or a camera that misses the poles, shows. The camera is not quite level."""
    top = F.normalize(up + 0.3 * draw(up)[:, 0] ** 2 * torch.randn_like(up), dim=1)
    ahead = level_direction(top)
    x, y, z = (torch.stack([ahead, torch.linalg.cross(top, ahead), top]) @ tables(like).points.T).unbind()
    above, below = (22 + 60 * draw(up) + 10 * draw(up, 2)).deg2rad().sin().unbind(2)
    across = torch.where(sometimes(up, 0.5), 181, 60 + 100 * draw(up)).deg2rad()[:, 0]
    return (z < above) & (z > -below) & (torch.atan2(y, x).abs() < across)


def level_direction(up: Ups) -> Ups:
    return F.normalize(torch.linalg.cross(up, torch.randn_like(up)), dim=1)


def by_class(values: Float[Tensor, "batch classes n"], labels: Tensor) -> Float[Tensor, "batch nodes n"]:
    return values.gather(1, labels[..., None].expand(-1, -1, values.shape[2]))


def noise(points: Float[Tensor, "nodes 3"], cells: int, count: int = 1) -> Float[Tensor, "count nodes 1"]:
    """Smooth noise with about `cells` bumps across the sphere."""
    volumes = torch.randn(1, count, cells, cells, cells, device=points.device)
    return F.grid_sample(volumes, points[None, None, None], align_corners=True).view(count, -1, 1)


def blur(x: Colours) -> Colours:
    ring = tables(x).ring
    return resample(x, ring, torch.full(ring.shape, 1 / ring.shape[1], device=x.device))


def draw(like: Tensor, channels: int = 1) -> Float[Tensor, "batch 1 channels"]:
    """Uniform in [0, 1), for each panorama."""
    return torch.rand(len(like), 1, channels, device=like.device)


def sometimes(like: Tensor, probability: float) -> Bool[Tensor, "batch 1 1"]:
    return draw(like) < probability


class Tables(NamedTuple):
    points: Float[Tensor, "nodes 3"]
    ring: Int64[Tensor, "nodes 7"]
    turned: Int64[Tensor, " nodes"]
    """The node that one odd rotation brings to each."""


def tables(like: Colours) -> Tables:
    return _tables(so3.geometry.rank_of(like.shape[1]), like.device)


@cache
def _tables(rank: int, device: torch.device) -> Tables:
    sphere = so3.icosphere(rank)
    ring, turned = (
        sphere.neighbours(rings=1),
        so3.geometry.rotation_map(rank, so3.yaw_pitch_roll(40, 25, -70)),
    )
    arrays = sphere.points.astype(np.float32), np.where(ring < 0, ring[:, :1], ring), turned
    return Tables(*(torch.tensor(array, device=device) for array in arrays))
