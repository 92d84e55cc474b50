"""Resample a photograph from `open_photo`, with its invalid regions and its labels.

Invalid pixels are (0, 0, 0, 0), so a blend of RGBA, divided by its alpha, is the mean of the valid pixels.
A result is valid where they were the greater part.
"""

import numpy as np
from jaxtyping import Bool, Float32, UInt8
from PIL import Image

from .. import geometry
from ..classes import UNLABELLED
from ..geometry import RotationLike
from ..geometry.pixels import checked_height
from .colour import invalidate
from .panoramas import to_panorama


def photo_nodes(
    photo: Image.Image | UInt8[np.ndarray, "H W _"],
    rank: int,
    antialias: bool = True,
    rotation: RotationLike | None = None,
) -> tuple[Float32[np.ndarray, "L 3"], Bool[np.ndarray, " L"]]:
    """The colour at each node, black where invalid, and which nodes are valid."""
    values = geometry.photo_to_sphere(np.asarray(photo), rank, antialias, rotation)
    if values.shape[1] == 3:
        return values.clip(0, 1), np.ones(len(values), bool)
    rgb, alpha = values[:, :3], values[:, 3:]
    return np.where(alpha >= 0.5, rgb / alpha.clip(min=0.5), 0).clip(0, 1), alpha[:, 0] >= 0.5


def turn_photo(photo: Image.Image, rotation: RotationLike) -> Image.Image:
    """The photograph turned by `rotation`, sampled bilinearly. Its invalid regions turn with it."""
    turned = geometry.rotate_photo(np.asarray(photo), rotation)
    if photo.mode == "RGB":
        return Image.fromarray(turned)
    for rows in np.array_split(turned, 1 + turned.size // 2**22):  # in place, a band at a time
        alpha = rows[..., 3]
        edge = (alpha > 0) & (alpha < 255)
        blend = rows[edge].astype(np.float32)
        rows[edge] = np.rint(255 * blend / blend[:, 3:]).clip(0, 255) * (blend[:, 3:] >= 128)
    return Image.fromarray(turned)


def labelled_nodes(
    photo: Image.Image, labels: UInt8[np.ndarray, "h w"], rank: int, antialias: bool = True
) -> tuple[Float32[np.ndarray, "L 3"], UInt8[np.ndarray, " L"]]:
    """Colour and labels at the nodes. An invalid node is unlabelled."""
    rgb, valid = photo_nodes(photo, rank, antialias)
    return rgb, np.where(valid, geometry.to_sphere(labels, rank), np.uint8(UNLABELLED))


def labelled_image(
    photo: Image.Image, labels: UInt8[np.ndarray, "h w"], height: int
) -> tuple[Float32[np.ndarray, "H W 3"], UInt8[np.ndarray, "H W"]]:
    """Colour and labels as equirectangular images of one height. An invalid pixel is unlabelled."""
    size = 2 * checked_height(height), height
    photo = photo.resize(size, Image.Resampling.BILINEAR)  # Pillow divides by alpha itself
    if photo.mode == "RGBA":
        invalidate(photo, np.asarray(photo.getchannel("A")) < 128)
    rgb, valid = to_panorama(photo)
    return rgb, np.where(valid, resize_labels(labels, size), np.uint8(UNLABELLED))


def resize_labels(labels: UInt8[np.ndarray, "h w"], size: tuple[int, int]) -> UInt8[np.ndarray, "H W"]:
    """Labels at (width, height), each from the nearest pixel."""
    if labels.shape[::-1] == size:
        return labels
    return np.array(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST))


def is_crop(rgb: Float32[np.ndarray, "L 3"]) -> bool:
    """Whether more is missing, and so black, than the caps that a 360° camera may leave at the poles."""
    return bool(np.mean(rgb.any(axis=1)) < 0.8)
