"""Labels drawn over their photograph."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw, ImageFont

from ..images.masks import labels_image
from ..palette import class_colours

_OPACITY = 0.6
_PIXELS_PER_BAND = 1 << 18  # a band stays in the cache, and a huge photograph needs no further copies
_LEAST_WIDTH_FOR_LEGEND = 512


def draw_overlay(photo: Image.Image, labels: UInt8[np.ndarray, "H W"], classes: Sequence[str]) -> Image.Image:
    """The class colours over the photograph in grey, so that its own colours are not taken for classes."""
    overlay = Image.new("RGB", photo.size, None)
    step = max(1, _PIXELS_PER_BAND // photo.width)
    for top in range(0, photo.height, step):
        colours = labels_image(labels[top : top + step], len(classes)).convert("RGB")
        grey = photo.crop((0, top, photo.width, top + colours.height)).convert("L").convert("RGB")
        overlay.paste(Image.blend(grey, colours, _OPACITY), (0, top))
    if photo.width >= _LEAST_WIDTH_FOR_LEGEND:
        counts = Image.fromarray(labels).histogram()
        _draw_legend(
            overlay, classes, sorted(np.flatnonzero(counts[: len(classes)]), key=lambda i: -counts[i])
        )
    return overlay


def _draw_legend(overlay: Image.Image, classes: Sequence[str], shown: Sequence[int]) -> None:
    """Up to three rows of chips along the bottom, where an equirectangular picture shows least."""
    size = max(11, overlay.width // 80)
    draw, font, gap = ImageDraw.Draw(overlay), ImageFont.load_default(size), size // 2
    left, row = gap, 1
    for index in shown:
        name = " ".join(classes[index].split())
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
