"""Picture files: from bytes to pixels and back, with a reason for each file that cannot be read."""

import io
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Literal

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from ..geometry import MAX_PIXELS

StrPath = str | PathLike[str]
Source = StrPath | BinaryIO

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif", ".hif", ".avif")
EXPLAINED = (".insp", ".hdr", ".exr")
"""Those of panoramas that are refused, with advice."""
KINDS = "JPEG, PNG, WebP, TIFF, HEIC or AVIF"
TONE_MAP = "tone-map it, for example in darktable or GIMP, and export a JPEG or PNG"
EXIF_GROUPS = ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF")
_BY_FIRST_BYTES = {
    (b"#?",): f"is a Radiance HDR picture; {TONE_MAP}",
    (b"v/1\x01",): f"is an OpenEXR picture; {TONE_MAP}",
    (
        b"II*\0",
        b"MM\0*",
        b"II+\0",
        b"MM\0+",
    ): f"is a TIFF with floating-point colour, or a damaged one; {TONE_MAP}",
    (b"\xff\xd8", b"\x89PNG", b"RIFF"): "is damaged or cut short",
}

_LIMIT_LOCK = threading.Lock()


def decode(source: Source, prepare: Callable[[ImageFile], object] | None = None) -> Image.Image:
    """The pixels of a file in the mode it has, turned as its EXIF orientation says.

    `prepare` is given the image once its header is read, and before its pixels are.
    """
    name = name_of(source)
    _add_heif()
    with _opened(source) as file:
        try:
            with _without_pillows_limit():  # only the header is read here; our refusal below gives the size
                image = Image.open(file, formats=_FORMATS)
                frames = _frames(image)
            if prepare:
                prepare(image)
            if image.width * image.height <= MAX_PIXELS:
                ImageOps.exif_transpose(image, in_place=True)  # which decodes it
                if image.format == "TIFF":
                    _read_tags(image.getexif())
        except UnidentifiedImageError:
            file.seek(0)
            raise ValueError(f"{name} {_what_it_is(file.read(4))}") from None
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
            raise ValueError(f"{name} is damaged: {error}") from None
    check_size(image.size, name)
    if frames > 1:
        raise ValueError(
            f"{name} is an animation or a stack, of {frames} pictures; export the one that you want"
        )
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


def name_of(source: Source) -> StrPath:
    return source if isinstance(source, str | PathLike) else getattr(source, "name", "the file")


def check_size(size: tuple[int, int], name: StrPath) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"{name} is {size[0]}×{size[1]}, over the limit of {MAX_PIXELS // 10**6} megapixels")


@cache
def _add_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()


def _read_tags(exif: Image.Exif) -> None:
    """A TIFF's are read from the file when first asked for, and it will have been closed by then."""
    dict(exif)
    for group in EXIF_GROUPS:
        exif.get_ifd(group)


def _frames(image: ImageFile) -> int:
    """A JPEG's or HEIC's further pictures are previews and gain maps, as are a TIFF's smaller pages."""
    frames = 1 if image.format in ("MPO", "HEIF") else getattr(image, "n_frames", 1)
    if image.format == "TIFF" and frames > 1:
        first = image.size
        image.seek(1)
        frames = frames if image.size == first else 1
        image.seek(0)
    return frames


def _what_it_is(start: bytes) -> str:
    known = (words for starts, words in _BY_FIRST_BYTES.items() if start.startswith(starts))
    return next(known, f"is not a {KINDS} image, or is cut short" if start else "is empty")
