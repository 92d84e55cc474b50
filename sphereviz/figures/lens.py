"""Between a field's directions and a still picture of it, laid out as the live views lay it out."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float, UInt8

from so3uformer.geometry import icosphere, pixel_directions, spherical_angles, yaw_pitch_roll

from ..fields import Colours, Field
from ..frame import Globe, View

Projection = View | Literal["mollweide"]
_HALF_SIZES = {"globe": (1.14, 1.14), "inside": (1.43, 0.95), "map": (np.pi, np.pi / 2), "mollweide": (2, 1)}
_RISES = np.linspace(-np.pi / 2, np.pi / 2, 2001)
_BLANK = (0.5, 0.52, 0.56, 0.22)


class Lens:
    """In camera coordinates x points at the viewer, y right and z up. `pose` takes the field to the world."""

    def __init__(self, view: Projection, camera: Sequence[float], pose: Float[np.ndarray, "3 3"]) -> None:
        longitude, latitude, zoom = (0, 0, 1) if view in ("map", "mollweide") else camera
        self.view = view
        self.to_camera = yaw_pitch_roll(longitude, -latitude).as_matrix().T @ pose
        self.half_width, self.half_height = np.divide(_HALF_SIZES[view], zoom)

    def project(self, points: Float[np.ndarray, "*shape 3"]) -> Float[np.ndarray, "*shape 2"]:
        """Picture coordinates, NaN where a point is hidden."""
        p = points @ self.to_camera.T
        depth, across = p[..., :1], p[..., 1:]
        if self.view in ("map", "mollweide"):
            phi, theta = spherical_angles(p / np.linalg.norm(p, axis=-1, keepdims=True).clip(1e-12))
            if self.view == "map":
                return np.stack([theta, np.pi / 2 - phi], axis=-1)
            rise = np.interp(np.cos(phi), _mollweide_height(_RISES), _RISES)
            return np.stack([2 / np.pi * theta * np.cos(rise), np.sin(rise)], axis=-1)
        if self.view == "inside":
            return across / np.where(depth > 0.05, depth, np.nan)
        return np.where(
            (depth > -1e-6) | (np.linalg.norm(across, axis=-1, keepdims=True) > 1), across, np.nan
        )

    def picture(self, globe: Globe, height: int) -> UInt8[np.ndarray, "H W 4"]:
        """The panel's fields as RGBA, the top row first."""
        rays, opacity = self._rays(height)
        directions = rays @ self.to_camera
        image = np.broadcast_to(_BLANK, (*opacity.shape, 4))
        for field in filter(None, [globe.backdrop, globe.field]):
            layer = _sample(field, directions)
            image = np.where(layer[..., 3:] > 0.5, layer, image)
        if globe.edges:
            image[_outlines(globe, directions)] *= 0.45, 0.45, 0.45, 1
        if self.view == "globe":
            image[..., :3] *= np.interp(rays[..., :1], [0, 0.3, 0.6], [0.7, 0.88, 1])
        image[..., 3] *= opacity
        return (255 * image + 0.5).astype(np.uint8)

    def _rays(self, height: int) -> tuple[Float[np.ndarray, "H W 3"], Bool[np.ndarray, "H W"]]:
        if self.view == "map":
            return pixel_directions(height), np.ones((height, 2 * height), bool)
        width = round(height * self.half_width / self.half_height)
        right, up = np.meshgrid(
            ((np.arange(width) + 0.5) * 2 / width - 1) * self.half_width,
            (1 - (np.arange(height) + 0.5) * 2 / height) * self.half_height,
        )
        if self.view == "mollweide":
            rise = np.arcsin(up)
            z, theta = _mollweide_height(rise), np.pi / 2 * right / np.cos(rise)
            ring = np.sqrt(1 - z * z)
            return np.stack([ring * np.cos(theta), ring * np.sin(theta), z], axis=-1), abs(theta) <= np.pi
        left = 1 - right**2 - up**2 if self.view == "globe" else np.ones_like(up)
        rays = np.stack([np.sqrt(left.clip(0)), right, up], axis=-1)
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True), left >= 0


def _mollweide_height(rise: np.ndarray) -> np.ndarray:
    """The z that is drawn at a height of sin(rise), so that equal areas stay equal."""
    return (2 * rise + np.sin(2 * rise)) / np.pi


def _sample(field: Field, directions: np.ndarray) -> np.ndarray:
    sphere, rgba = icosphere(field.rank), field.rgba() / np.float32(255)
    if isinstance(field, Colours) and field.smooth:
        corners, weights = sphere.barycentric(directions)
        return (weights[..., None, :] @ rgba[corners])[..., 0, :].clip(0, 1)
    return rgba[sphere.nearest(directions)]


def _outlines(globe: Globe, directions: np.ndarray) -> Bool[np.ndarray, "H W"]:
    """The pixels at which the triangle or cell changes; none if those would be most of the picture."""
    sphere = icosphere(globe.field.rank)
    owner = (
        sphere.nearest(directions) if globe.edges == "cells" else sphere.barycentric(directions)[0].sum(-1)
    )
    lines = (np.diff(owner, axis=0, append=owner[-1:]) != 0) | (
        np.diff(owner, axis=1, append=owner[:, -1:]) != 0
    )
    return lines & (lines.mean() < 0.4)
