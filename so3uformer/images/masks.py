"""Label masks, as people save them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Integer, UInt8
from PIL import Image
from PIL.ImageFile import ImageFile

from ..palette import label_colours
from .files import StrPath, decode
from .panoramas import check_two_to_one, origin_of

# Pillow keeps only the upper byte of a 16-bit colour. Told the other byte order, it keeps the lower one.
_OTHER_ORDER = {"16B": "16L", "16L": "16B", "16N": "16B"}


class Mask(NamedTuple):
    """What a mask's file holds, before anyone says which class a value stands for."""

    values: Integer[np.ndarray, "height width"]
    """Grey levels, or indices into `palette`."""
    palette: UInt8[np.ndarray, "entries 3"] | None = None
    is_colour: bool = False
    """Whether the file holds colours and no indices, so that the order of `palette` means nothing."""
    clear: Bool[np.ndarray, "height width"] | None = None
    """The transparent pixels, if there are any."""

    @property
    def used(self) -> Integer[np.ndarray, " _"]:
        """The entries of the palette that the picture uses."""
        return np.flatnonzero(Image.fromarray(self.values).histogram())


def read_mask(path: StrPath) -> Mask:
    """A grey, palette or colour picture of 1 to 16 bits, in a format that keeps every value."""
    layouts: list[str] = []
    image = decode(path, lambda file: layouts.extend(map(_layout, file.tile)))
    _check_lossless(image, path)
    if image.mode == "F":
        raise ValueError(
            f"{path} holds floats; a mask holds one class id a pixel, as grey, palette or 16-bit"
        )
    if image.mode in ("P", "PA"):
        palette = np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)
        alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
        indices = np.atleast_3d(np.asarray(image))[..., 0]
        palette = np.pad(palette, ((0, max(0, int(indices.max()) + 1 - len(palette))), (0, 0)))
        return Mask(indices, palette, clear=_if_any(alpha is not None and alpha < 255))
    if image.mode not in ("1", "L", "LA", "RGB", "RGBA") and not image.mode.startswith("I"):
        raise ValueError(f"{path} is a {image.mode} picture; save masks as grey, palette or 16-bit")

    pixels = np.atleast_3d(np.asarray(image.convert("L")) // 255 if image.mode == "1" else np.asarray(image))
    clear = None
    if image.mode.endswith("A"):
        clear = _if_any(pixels[..., -1] < 255)
    elif (key := image.info.get("transparency")) is not None:
        clear = _if_any((pixels == (bool(key) if image.mode == "1" else key)).all(axis=2))
    pixels = pixels[..., : 1 if image.mode == "LA" else 3]
    if image.mode.startswith("RGB") and any(";16" in layout for layout in layouts):
        pixels = _with_lower_bytes(pixels, path, is_grey="LA;16B" in layouts)
    if (pixels == pixels[..., :1]).all():  # WebP has no grey, and editors save grey as RGB
        return Mask(pixels[..., 0], clear=clear)
    return _indexed(pixels, path)._replace(clear=clear)


def on_sphere(ids: np.ndarray, photo: Image.Image, path: StrPath) -> Integer[np.ndarray, "height width"]:
    """The ids of a mask on the whole sphere. It may have been drawn on the crop that `open_photo` placed."""
    if (placement := origin_of(photo).placement) and ids.shape[::-1] == placement.size:
        return placement.ids(ids)
    check_two_to_one((ids.shape[1], len(ids)), path)
    return ids


def labels_image(labels: UInt8[np.ndarray, "height width"], n_classes: int) -> Image.Image:
    """A palette image: its pixels are the class ids, and a viewer shows them in the class colours."""
    image = Image.fromarray(labels)
    image.putpalette(label_colours(n_classes).tobytes())
    return image


def _if_any(where: np.ndarray | bool) -> np.ndarray | None:
    return np.asarray(where) if np.any(where) else None


def _check_lossless(image: Image.Image, path: StrPath) -> None:
    if image.format in ("JPEG", "MPO"):
        kind = "a JPEG"
    elif image.format == "TIFF" and image.info.get("compression") in ("jpeg", "tiff_jpeg", "webp"):
        kind = "a TIFF with lossy compression"
    elif image.format == "WEBP" and b"VP8L" not in _riff_chunks(Path(path).read_bytes()):
        kind = "a lossy WebP"
    elif image.format in ("HEIF", "AVIF"):
        kind = "a HEIC or AVIF picture"
    else:
        return
    raise ValueError(f"{path} is {kind}, which blends class ids; save masks as PNG")


def _riff_chunks(content: bytes) -> list[bytes]:
    names, at = [], 12
    while at < len(content):
        names.append(content[at : at + 4])
        at += 8 + (int.from_bytes(content[at + 4 : at + 8], "little") + 1) // 2 * 2
    return names


def _layout(tile: tuple[object, ...]) -> str:
    """Pillow's name for the order of the bytes in a part of a file, such as "RGB;16B"."""
    arguments = tile[3]
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _with_lower_bytes(upper: UInt8[np.ndarray, "H W 3"], path: StrPath, is_grey: bool) -> np.ndarray:
    def swap_bytes(file: ImageFile) -> None:
        for index, tile in enumerate(file.tile):
            bands, order = _layout(tile).split(";")
            layout = "RGBA" if is_grey else f"{bands};{_OTHER_ORDER[order]}"  # "RGBA" is all four bytes
            arguments = (layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout
            file.tile[index] = tile._replace(args=arguments)

    lower = np.asarray(decode(path, swap_bytes))[..., slice(1, 2) if is_grey else slice(3)]
    # An editor takes 8 bits to 16 by repeating the byte.
    return upper if (lower == upper).all() else upper.astype(np.uint16) << 8 | lower


def _indexed(pixels: Integer[np.ndarray, "H W 3"], path: StrPath) -> Mask:
    found = Image.fromarray(pixels).getcolors(256) if pixels.dtype == np.uint8 else None
    if found is None:
        raise ValueError(f"{path} is a colour picture, with more or finer colours than classes can have")
    palette = np.array(sorted(colour for _, colour in found), np.uint8)
    packed, keys = (colours @ np.array([1 << 16, 1 << 8, 1], np.int32) for colours in (pixels, palette))
    return Mask(np.searchsorted(keys, packed).astype(np.uint8), palette, is_colour=True)
