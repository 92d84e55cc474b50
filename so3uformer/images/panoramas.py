"""Photographs, as people save them.

Whatever the file held, a photograph becomes an 8-bit Pillow image of the whole sphere: RGB, or RGBA where
part of it is invalid. That takes a third of the memory of floats, which matters at 16384×8192.
"""

import io
import re
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, Protocol, cast, runtime_checkable

import numpy as np
from jaxtyping import Bool, Float32
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from ..bundled import DATA
from ..geometry import MAX_PIXELS, is_two_to_one
from ..geometry.arrays import as_numpy, gaps_of, is_masked

StrPath = str | PathLike[str]
Source = StrPath | BinaryIO

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff")
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF")
_GPANO = (
    "CroppedAreaImageWidthPixels", "CroppedAreaImageHeightPixels", "CroppedAreaLeftPixels",
    "CroppedAreaTopPixels", "FullPanoWidthPixels", "FullPanoHeightPixels",
)  # fmt: skip

_LIMIT_LOCK = threading.Lock()


@runtime_checkable
class _Readable(Protocol):
    def read(self, size: int = ..., /) -> bytes: ...


class Panorama(NamedTuple):
    """An equirectangular picture of the whole sphere."""

    rgb: Float32[np.ndarray, "height width 3"]
    """Colour in [0, 1]; black where the picture is invalid."""
    valid: Bool[np.ndarray, "height width"]
    """False where the file was transparent, or outside the area that a cropped panorama covers."""


def read_panorama(path: Source) -> Panorama:
    """Read a JPEG, PNG, WebP or TIFF panorama, which is 2:1 or has GPano tags that place it on the sphere."""
    return to_panorama(open_photo(path))


def sample_panoramas() -> dict[str, Path]:
    """The bundled CC0 photographs, by name. They are level: up is +z."""
    return {path.stem: path for path in sorted((DATA / "panoramas").glob("*.jpg"))}


def open_photo(source: Source) -> Image.Image:
    """The photograph in a file, on the whole sphere. An invalid pixel is (0, 0, 0, 0)."""
    image, name = decode(source), _name(source)
    return _on_whole_sphere(_eight_bit(image, name), _xmp(image), name)


def as_photo(source: Any) -> Image.Image:
    """What `open_photo` gives, from a path, a `Panorama`, or (H, W, 3) uint8 or floats in [0, 1]."""
    if isinstance(source, str | PathLike | _Readable):
        return open_photo(cast(Source, source))
    if isinstance(source, Image.Image):
        return _on_whole_sphere(
            _eight_bit(ImageOps.exif_transpose(source), "the image"), _xmp(source), "the image"
        )
    rgb, valid = source if isinstance(source, Panorama) else (source, None)
    if is_masked(rgb) and rgb.ndim == 3:
        rgb, valid = np.ma.filled(rgb, 0), np.logical_and(~gaps_of(rgb).any(axis=2), valid is None or valid)
    rgb = as_numpy(rgb)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.size == 0:
        raise ValueError(
            f"a panorama is a path, a Panorama or an (H, W, 3) array, not an array of shape {rgb.shape}"
        )
    _check_size((rgb.shape[1], rgb.shape[0]), "the array")
    check_two_to_one((rgb.shape[1], rgb.shape[0]), "the array")
    image = Image.fromarray(_quantised(rgb, "the array"))
    if valid is not None and not valid.all():
        invalidate(image, ~np.asarray(valid, bool))
    return image


def to_panorama(photo: Image.Image) -> Panorama:
    """The float arrays of what `open_photo` gives."""
    pixels = np.asarray(photo)
    rgb = np.divide(pixels[..., :3], 255, dtype=np.float32)
    return Panorama(rgb, pixels[..., 3] > 0 if photo.mode == "RGBA" else np.ones(rgb.shape[:2], bool))


def invalidate(photo: Image.Image, where: Bool[np.ndarray, "height width"]) -> None:
    """Make a photograph RGBA, clear and black at `where` and opaque elsewhere."""
    photo.putalpha(255)
    photo.paste(0, mask=Image.fromarray(where))


def decode(source: Source, prepare: Callable[[ImageFile], object] | None = None) -> Image.Image:
    """The pixels of a file in the mode it has, turned as its EXIF orientation says.

    `prepare` is given the image once its header is read, and before its pixels are.
    """
    name = _name(source)
    with _opened(source) as file:
        try:
            with _without_pillows_limit():  # only the header is read here; our refusal below gives the size
                image = Image.open(file, formats=_FORMATS)
                if image.format == "TIFF" and image.width * image.height <= MAX_PIXELS:
                    image.load_prepare()  # which consults the limit again
            if prepare:
                prepare(image)
            if image.width * image.height <= MAX_PIXELS:
                ImageOps.exif_transpose(image, in_place=True)  # which decodes it
        except UnidentifiedImageError:
            cause = (
                "is not a JPEG, PNG, WebP or TIFF image, or is cut short" if file.seek(0, 2) else "is empty"
            )
            raise ValueError(f"{name} {cause}") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise ValueError(f"{name} is damaged: {error}") from None
    _check_size(image.size, name)
    return image


def encode(image: Image.Image, kind: Literal["PNG", "JPEG"], **options: Any) -> bytes:
    """The bytes of an image file. A PNG gets run-length deflate, several times as fast as the default."""
    file = io.BytesIO()
    image.save(file, kind, **({"compress_type": zlib.Z_RLE} if kind == "PNG" else {"quality": 85}) | options)
    return file.getvalue()


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Pillow's limit is below ours. It is a global, so it is lifted only for a moment."""
    with _LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _opened(source: Source) -> AbstractContextManager[BinaryIO]:
    return Path(source).expanduser().open("rb") if isinstance(source, str | PathLike) else nullcontext(source)


def _name(source: Source) -> StrPath:
    return source if isinstance(source, str | PathLike) else getattr(source, "name", "the file")


def _eight_bit(image: Image.Image, name: StrPath) -> Image.Image:
    if image.mode == "F":
        return Image.fromarray(_quantised(np.asarray(image), name)).convert("RGB")
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white
        grey = np.asarray(image)
        if grey.min() < 0 or grey.max() > 65535:
            raise ValueError(f"{name} holds values outside 16 bits; save it with 8 or 16 bits a channel")
        clear, image = image.info.get("transparency"), Image.fromarray((grey >> 8).astype(np.uint8))
        if clear is not None:
            image.putalpha(Image.fromarray(grey != clear))
    if image.has_transparency_data:
        image = image.convert("RGBA") if image.mode != "RGBA" else image
        alpha = image.getchannel("A")
        if alpha.getextrema() != (255, 255):
            invalidate(image, np.asarray(alpha) < 128)
            return image
    return image.convert("RGB") if image.mode != "RGB" else image


def _quantised(values: np.ndarray, name: StrPath) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind != "f":
        raise ValueError(f"{name} is {values.dtype}; colour is uint8, or floats in [0, 1]")
    low, high = values.min(), values.max()
    if np.isnan(low):
        raise ValueError(f"{name} holds NaN")
    if low < -1e-3 or high > 1 + 1e-3:  # interpolation may round past the ends
        raise ValueError(f"{name} runs from {low:g} to {high:g}; floating-point colour is in [0, 1]")
    pixels = np.empty(values.shape, np.uint8)
    for row in range(0, len(values), 64):  # no second float copy of a large picture
        pixels[row : row + 64] = np.rint(values[row : row + 64].astype(np.float32) * 255)
    return pixels


def _xmp(image: Image.Image) -> bytes:
    return image.info.get("xmp") or b""


def _on_whole_sphere(image: Image.Image, xmp: bytes, name: StrPath) -> Image.Image:
    """Place a cropped panorama where its GPano tags say. XMP gives a tag as an attribute or as an element."""
    tags = dict(re.findall(rb"""GPano:(\w+)\s*(?:=\s*["']|>)\s*(-?\d+)""", xmp))
    if not all(tag.encode() in tags for tag in _GPANO):
        check_two_to_one(image.size, name, ", and it has no GPano tags that place it")
        return image
    width, height, left, top, full_width, full_height = (int(tags[tag.encode()]) for tag in _GPANO)
    scale = image.width / width if width > 0 else 0  # editors resize a picture and keep its tags
    covers_all = (width, height) == (full_width, full_height)
    if covers_all and is_two_to_one(*image.size):
        return image
    fits = 0 < width <= full_width and -2 <= top <= full_height - height + 2
    if not fits or abs(height * scale - image.height) > 2 or not is_two_to_one(full_width, full_height):
        raise ValueError(
            f"{name} is {image.width}×{image.height}, which does not fit its GPano tags: "
            f"{width}×{height} at ({left}, {top}) in a 2:1 panorama of {full_width}×{full_height}"
        )
    size = (round(full_width * scale), round(full_height * scale))
    _check_size(size, f"{name}, placed by its GPano tags,")
    corner = (round(left * scale) % size[0], round(top * scale))
    sphere = Image.new("RGBA", size)
    sphere.paste(image, corner)
    sphere.paste(image, (corner[0] - sphere.width, corner[1]))  # the crop may cross ±180°
    sphere.info["crop"] = (image.size, corner)
    return sphere


def check_two_to_one(size: tuple[int, int], name: StrPath, remark: str = "") -> None:
    if not is_two_to_one(*size):
        raise ValueError(f"{name} is {size[0]}×{size[1]}, not the 2:1 of an equirectangular panorama{remark}")


def _check_size(size: tuple[int, int], name: StrPath) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"{name} is {size[0]}×{size[1]}, over the limit of {MAX_PIXELS // 10**6} megapixels")
