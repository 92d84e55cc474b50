"""Generated pictures that are not interiors: landscapes, streets and patterns."""

import colorsys

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from roughening import chance, noise
from torch import Tensor

Colours = Float[Tensor, "nodes 3"]
Points = Float[Tensor, "nodes 3"]


def uniform(low: float, high: float) -> float:
    return low + (high - low) * float(torch.rand(()))


def colour(hue: tuple[float, float], saturation: tuple[float, float], value: tuple[float, float]) -> Tensor:
    return torch.tensor(colorsys.hsv_to_rgb(uniform(*hue) % 1, uniform(*saturation), uniform(*value)))


def fractal(points: Points, roughness: float) -> Float[Tensor, "nodes 1"]:
    octaves = [roughness**n * noise(points, cells) for n, cells in enumerate((4, 8, 16, 32))]
    total = torch.stack(octaves).sum(dim=0)
    return total / total.std()


def on_a_plane(points: Points, height: Tensor, scale: float) -> Float[Tensor, "nodes 1"]:
    """Noise on the ground or on a layer of cloud, in perspective, which fades out towards the horizon."""
    far = points / (height.abs() + 0.1) * scale
    return fractal(far.sin(), uniform(0.6, 1)) * (4 * height.abs()).clamp(0.3, 1)


def sky(points: Points, height: Tensor) -> Colours:
    is_clear = chance(0.65)
    zenith = (
        colour((0.55, 0.74), (0.2, 0.7), (0.4, 0.95))
        if is_clear
        else colour((0.4, 0.9), (0, 0.12), (0.45, 1))
    )
    horizon = torch.lerp(zenith, colour((-0.1, 0.15), (0, 0.3), (0.8, 1)), uniform(0.3, 1))
    rgb = torch.lerp(zenith, horizon, (-height.abs() / uniform(0.12, 0.6)).exp())
    if chance(0.5):
        cover = (3 * (on_a_plane(points, height, uniform(0.2, 0.8)) - uniform(-0.5, 1.5))).sigmoid()
        rgb = torch.lerp(rgb, colour((0.55, 0.7), (0, 0.12), (0.65, 1)), cover * uniform(0.3, 1))
    sun = points[(height[:, 0] - uniform(0, 0.8)).abs().argmin()]
    glow = ((points @ sun[:, None] - 1) / 10 ** uniform(-2, -0.4)).exp()
    return torch.lerp(rgb, torch.ones(3), glow * uniform(0, 1))


def ground(points: Points, height: Tensor) -> Colours:
    first, second = (
        colour((0.0, 0.3), (0.1, 0.8) if chance(0.7) else (0, 0.15), (0.2, 0.65)) for _ in range(2)
    )
    patches = (2 * on_a_plane(points, height, uniform(0.1, 0.6))).sigmoid() * uniform(0, 1)
    return (
        torch.lerp(first, second, patches)
        * (uniform(0, 0.2) * on_a_plane(points, height, uniform(0.5, 3))).exp()
    )


def outdoors(room: Colours, points: Points, up: Float[Tensor, " 3"]) -> Colours:
    """Ground and sky, with hills and trees between them, or with pieces of a room's walls for houses."""
    height = points @ up[:, None]
    ahead = F.normalize(torch.linalg.cross(up, torch.randn(3)), dim=0)
    heading = torch.atan2(points @ torch.linalg.cross(up, ahead), points @ ahead) / (2 * np.pi) + 0.5
    rgb = torch.lerp(ground(points, height), sky(points, height), (40 * height).sigmoid())
    if chance(0.45):  # paving, or water that mirrors the sky
        rgb = torch.lerp(
            rgb, room if chance(0.7) else sky(points, height), (-40 * height).sigmoid() * uniform(0.5, 1)
        )
    is_forest = chance(0.25)
    if is_forest or chance(0.6):
        tall = uniform(0.4, 1.5) if is_forest else uniform(0.02, 0.25)
        cover = (12 * (1 + 0.6 * fractal(points, uniform(0.7, 1.4)) - height / tall)).sigmoid()
        leaves = (
            colour((0.08, 0.33), (0.15, 0.6), (0.15, 0.6)) * (0.45 * fractal(points, uniform(0.8, 1.5))).exp()
        )
        rgb = torch.lerp(rgb, leaves, cover * (40 * (height + 0.2 * tall * uniform(0, 1))).sigmoid())
    if is_forest:
        trunks = (
            (torch.rand(90) < uniform(0, 0.3))[(heading * 90).long() % 90, None]
            & (height > -0.15)
            & (height < 0.85)
        )
        rgb = torch.lerp(rgb, colour((0.03, 0.15), (0.1, 0.4), (0.1, 0.5)), 0.7 * trunks)
        rgb = (
            rgb
            * (
                uniform(0, 0.3) * fractal(points, 1.1)
                + 0.08 * torch.cat([noise(points, 12) for _ in "rgb"], 1)
            ).exp()
        )
    elif chance(0.55):
        roofs = uniform(0.15, 0.85) * torch.rand(blocks := int(uniform(8, 32))) ** uniform(1, 4)
        facades = room * (0.35 + 0.65 * torch.rand(blocks))[(heading * blocks).long() % blocks, None]
        roof = roofs[(heading * blocks).long() % blocks, None]
        rgb = torch.lerp(
            rgb,
            facades,
            (40 * (roof - height)).sigmoid() * (40 * (height + 0.2 * roof)).sigmoid(),
        )
    return rgb


def pattern(points: Points) -> Colours:
    """Noise, a gradient, one colour, cells or a map."""
    first, second = torch.rand(2, 3)
    kind = int(uniform(0, 5))
    if kind == 0:
        return torch.lerp(first, torch.tensor(0.5), uniform(0, 1)) + 10 ** uniform(
            -3, -0.5
        ) * torch.randn_like(points)
    if kind == 1:
        return first + points @ (uniform(0, 0.3) * torch.randn(3, 3))
    if kind == 2:
        centres = F.normalize(torch.randn(int(uniform(2, 14) ** 2), 3), dim=1)
        return torch.rand_like(centres)[(points @ centres.T).argmax(dim=1)]
    if kind == 3:
        second = second if chance(0.3) else colour((0.08, 0.14), (0, 0.5), (0.7, 1))  # desert or ice
        land = torch.lerp(
            colour((0.05, 0.35), (0.2, 0.7), (0.2, 0.8)), second, (3 * fractal(points, 0.5) - 1).sigmoid()
        )
        return torch.lerp(
            colour((0.55, 0.7), (0.5, 1), (0.05, 0.7)), land, (15 * (fractal(points, 0.5) - 0.4)).sigmoid()
        )
    roughness = uniform(0.3, 1.5)
    return first + torch.cat([fractal(points, roughness) for _ in range(3)], dim=1) @ (
        0.15 * torch.randn(3, 3)
    )
