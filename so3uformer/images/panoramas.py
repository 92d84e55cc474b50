"""Photographs, as people save them.

Whatever the file held, a photograph becomes an 8-bit sRGB Pillow image of the whole sphere: RGB, or RGBA
where part of it is invalid. That takes a third of the memory of floats, which matters at 16384×8192.
"""

from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
from jaxtyping import Bool, Float32
from PIL import Image, ImageChops, ImageOps

from ..bundled import DATA
from ..geometry import RotationLike, is_two_to_one, rotate_equirect
from ..geometry.arrays import as_numpy, gaps_of, is_masked
from .colour import eight_bit, in_srgb, invalidate, quantised
from .files import Source, StrPath, check_size, decode, name_of
from .placing import Placement, find_placement
from .tags import Tags
from .unstitched import check_stitched

_ORIGIN = "so3uformer origin"


@runtime_checkable
class _Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


class Panorama(NamedTuple):
    """An equirectangular picture of the whole sphere."""

    rgb: Float32[np.ndarray, "height width 3"]
    """Colour in [0, 1]; black where the picture is invalid."""
    valid: Bool[np.ndarray, "height width"]
    """False where the file was transparent, or outside the area that a cropped panorama covers."""

    def rotated(self, rotation: RotationLike) -> "Panorama":
        """Turned so that what was at p is at R·p. What is invalid turns too."""
        share = rotate_equirect(self.valid.astype(np.float32), rotation)[..., None]
        rgb = np.where(share >= 0.5, rotate_equirect(self.rgb, rotation) / share.clip(min=0.5), 0)
        return Panorama(rgb.clip(0, 1), share[..., 0] >= 0.5)


class Origin(NamedTuple):
    """What a photograph's file said beside its pixels."""

    tags: Tags = Tags()
    placement: Placement | None = None
    unconverted: Image.Image | None = None
    """The photograph in the file's own colour profile, if that is not sRGB."""


def read_panorama(path: Source, *, fov: float | None = None) -> Panorama:
    """Read a JPEG, PNG, WebP, TIFF, HEIC or AVIF file, and place it on the whole sphere.

    `fov` is for a phone's sweep or an ordinary photo whose tags do not say which part of the sphere it is:
    the degrees from its left edge to its right.
    """
    return to_panorama(open_photo(path, fov))


def sample_panoramas() -> dict[str, Path]:
    """The bundled CC0 photographs, by name. They are level: up is +z."""
    return {path.stem: path for path in sorted((DATA / "panoramas").glob("*.jpg"))}


def open_photo(source: Source, fov: float | None = None) -> Image.Image:
    """The photograph in a file, on the whole sphere. An invalid pixel is (0, 0, 0, 0)."""
    return _on_whole_sphere(decode(source), fov, name_of(source))


def origin_of(photo: Image.Image) -> Origin:
    return photo.info.get(_ORIGIN, Origin())


def as_photo(source: Any, fov: float | None = None) -> Image.Image:
    """What `open_photo` gives, from a path, a `Panorama`, or (H, W, 3) uint8 or floats in [0, 1]."""
    if isinstance(source, str | PathLike | _Readable):
        return open_photo(cast(Source, source), fov)
    if isinstance(source, Image.Image):
        return _on_whole_sphere(ImageOps.exif_transpose(source), fov, "the image")
    rgb, valid = source if isinstance(source, Panorama) else (source, None)
    if is_masked(rgb) and rgb.ndim == 3:
        rgb, valid = np.ma.filled(rgb, 0), np.logical_and(~gaps_of(rgb).any(axis=2), valid is None or valid)
    rgb = as_numpy(rgb)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.size == 0:
        raise ValueError(
            f"a panorama is a path, a Panorama or an (H, W, 3) array, not an array of shape {rgb.shape}"
        )
    check_size((rgb.shape[1], rgb.shape[0]), "the array")
    image = Image.fromarray(quantised(rgb, "the array"))
    if valid is not None and not valid.all():
        invalidate(image, ~np.asarray(valid, bool))
    return _on_whole_sphere(image, None if isinstance(source, Panorama) else fov, "the array")


def to_panorama(photo: Image.Image) -> Panorama:
    """The float arrays of what `open_photo` gives."""
    pixels = np.asarray(photo)
    rgb = np.divide(pixels[..., :3], 255, dtype=np.float32)
    return Panorama(rgb, pixels[..., 3] > 0 if photo.mode == "RGBA" else np.ones(rgb.shape[:2], bool))


def check_two_to_one(size: tuple[int, int], name: StrPath) -> None:
    if not is_two_to_one(*size):
        raise ValueError(f"{name} is {size[0]}×{size[1]}, not the 2:1 of an equirectangular panorama")


def _on_whole_sphere(image: Image.Image, fov: float | None, name: StrPath) -> Image.Image:
    tags, photo = Tags.of(image), eight_bit(image, name)
    if is_two_to_one(*photo.size):
        check_stitched(photo, name)
    if placement := find_placement(photo.size, tags, fov, name):
        photo = eight_bit(placement.photo(photo), name)
    elif shown := tags.shown():
        invalidate(photo, np.asarray(ImageChops.invert(shown.resize(photo.size))))
    converted = in_srgb(photo, tags.icc)
    origin = Origin(tags, placement, None if converted is photo else photo)
    if converted.format == "WEBP":  # Pillow's reader of these needs the `info` that it wrote
        converted = converted.copy()
    converted.info = {_ORIGIN: origin}
    return converted
