"""Run the compiled layout and ray caster on batches of rooms."""

from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int32, UInt8, UInt64

from ..geometry import icosphere, pixel_directions
from ..parallel import parallel_for
from .camera import render_ray
from .compiler import cpu_kernel
from .layout import lay_out
from .records import SCENE

_lay_out, _render = cpu_kernel(lay_out), cpu_kernel(render_ray)


class Rays(NamedTuple):
    directions: Float32[np.ndarray, "rays 3"]
    order: Int32[np.ndarray, " rays"]
    """Neighbouring rays take the same branches, so they are cast one after another."""
    footprint: np.float32
    """The angle between neighbours, in radians."""


@cache
def node_rays(rank: int) -> Rays:
    sphere = icosphere(rank)
    return Rays(
        sphere.shared_points.astype(np.float32),
        sphere.curve_order.astype(np.int32),
        np.float32(sphere.spacing),
    )


def pixel_rays(height: int) -> Rays:
    directions = pixel_directions(height).reshape(-1, 3).astype(np.float32)
    return Rays(directions, np.arange(len(directions), dtype=np.int32), np.float32(0.8 * np.pi / height))


def cast(
    scenes: np.ndarray, catalogue: np.ndarray, frames: Float32[np.ndarray, "rooms 3 3"], rays: Rays
) -> tuple[
    Float32[np.ndarray, "rooms rays 3"], UInt8[np.ndarray, "rooms rays"], Float32[np.ndarray, "rooms rays"]
]:
    """Colours, labels and distances in metres along `frames @ direction` in each scene."""
    shape = len(scenes), len(rays.order)
    rgb, labels, depths = (
        np.empty((*shape, 3), np.float32),
        np.empty(shape, np.uint8),
        np.empty(shape, np.float32),
    )
    parallel_for(_render, labels.size, scenes, catalogue, frames, *rays, rgb, labels, depths, grain=128)
    return rgb, labels, depths


def build_scenes(keys: UInt64[np.ndarray, " rooms"], catalogue: np.ndarray) -> np.ndarray:
    """`SCENE` records, with exposure and white balance metered on 42 rays, as a camera would."""
    scenes = np.zeros(len(keys), SCENE)
    scenes["state"] = keys
    parallel_for(_lay_out, len(scenes), scenes, catalogue, grain=4)
    frames = np.tile(np.eye(3, dtype=np.float32), (len(scenes), 1, 1))
    radiance, *_ = cast(scenes, catalogue, frames, node_rays(1)._replace(footprint=np.float32(0)))
    # A mean of square roots is not thrown by a window, and only part of a colour cast is taken out.
    mean = np.sqrt(radiance.clip(1e-4)).mean(axis=1) ** 2
    grey = mean.mean(axis=1, keepdims=True)
    scenes["gain"] /= grey * (mean / grey) ** scenes["balance"][:, None]
    return scenes
