"""Labels drawn over their photograph."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw, ImageFont

from ..bundled import DATA
from ..images.masks import labels_image
from ..palette import class_colours

_OPACITY = 0.6
_PIXELS_PER_BAND = 1 << 18  # a band stays in the cache, and a huge photograph needs no further copies
_LEAST_WIDTH_FOR_LEGEND = 512
# Ours has Latin, Greek, Cyrillic, Arabic and Hebrew. The others come with Linux, macOS or Windows.
_FONTS = (
    str(DATA / "fonts" / "DejaVuSans.ttf"), "NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc",
    "malgun.ttf", "Nirmala.ttf",
)  # fmt: skip


def draw_overlay(photo: Image.Image, labels: UInt8[np.ndarray, "H W"], n_classes: int) -> Image.Image:
    """The class colours over the photograph in grey, so that its own colours are not taken for classes."""
    overlay = Image.new("RGB", photo.size, None)
    step = max(1, _PIXELS_PER_BAND // photo.width)
    for top in range(0, photo.height, step):
        colours = labels_image(labels[top : top + step], n_classes).convert("RGB")
        grey = photo.crop((0, top, photo.width, top + colours.height)).convert("L").convert("RGB")
        overlay.paste(Image.blend(grey, colours, _OPACITY), (0, top))
    return overlay


def draw_legend(overlay: Image.Image, classes: Sequence[str], shown: Sequence[int]) -> None:
    """Up to three rows of chips along the bottom, where an equirectangular picture shows least."""
    size = max(11, overlay.width // 80)
    draw, gap, left, row = ImageDraw.Draw(overlay), size // 2, size // 2, 1
    for index in shown if overlay.width >= _LEAST_WIDTH_FOR_LEGEND else ():
        name, font = _lettering(" ".join(classes[index].split()), f"class {index}", size)
        width = draw.textlength(name, font) + size + 3 * gap
        if left > gap and left + width > overlay.width:
            left, row = gap, row + 1
        if row > 3:
            break
        top = overlay.height - row * (size + 3 * gap)
        draw.rounded_rectangle((left, top, left + width, top + size + 2 * gap), gap, "white")
        colour = tuple(class_colours(len(classes))[index].tolist())
        draw.rectangle((left + gap, top + gap, left + gap + size, top + gap + size), colour)
        draw.text((left + size + 2 * gap, top + gap + size / 2), name, "black", font, anchor="lm")
        left += round(width) + gap


def _lettering(name: str, fallback: str, size: int) -> tuple[str, ImageFont.FreeTypeFont]:
    """The name, in the first font that has all its letters. If none has, the `fallback` is drawn instead."""
    for file in _FONTS:
        if _has_letters(file, name):
            return name, ImageFont.truetype(file, size)
    return fallback, ImageFont.truetype(_FONTS[0], size)


@cache
def _has_letters(file: str, text: str) -> bool:
    try:
        font = ImageFont.truetype(file, 24, layout_engine=ImageFont.Layout.BASIC)
    except OSError:  # another system's font
        return False
    box = bytes(font.getmask("\uffff"))
    return all(bytes(font.getmask(letter)) != box for letter in text.replace(" ", ""))
