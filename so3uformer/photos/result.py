"""What `segment` gives: labels, up, and the pictures and figures that follow from them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, UInt8
from PIL import Image

from .. import geometry
from ..atomic import write_whole
from ..classes import UNLABELLED
from ..geometry.arrays import as_numpy, like
from ..images.files import StrPath, encode
from ..images.panoramas import Panorama, origin_of, to_panorama
from ..images.sampling import resize_labels, turn_photo
from ..images.tags import Tags
from .overlay import draw_legend, draw_overlay

_CONFIDENCE_ROWS = 1024  # at which a map is drawn, before it is enlarged: four pixels to the finest node


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """What a model sees in a panorama. A notebook shows it as an overlay."""

    labels: UInt8[Any, "height width"]
    """Indices into `classes`, at the size of the photograph; `UNLABELLED` where that is invalid."""
    classes: tuple[str, ...]
    up: Float[Any, "3"] | None
    """The unit vector against gravity, or None if the model infers none or the picture supports none."""
    model: str
    photo: Image.Image
    is_interior: bool = True
    """False for a picture that is plainly not an interior. Indoor classes then label none of it."""
    certainty: Float32[np.ndarray, " nodes"] | None = field(default=None, kw_only=True)
    """At each node of the model's sphere, the probability that it gives its own answer."""

    @property
    def tilt(self) -> float | None:
        """The degrees between `up` and the top of the picture."""
        return None if self.up is None else float(np.degrees(np.arccos(np.clip(float(self.up[2]), -1, 1))))

    @cached_property
    def shares(self) -> dict[str, float]:
        """The part of the whole sphere's area that each class covers, from 0 to 1, largest first.

        Classes that are absent are left out, and so is what is invalid.
        """
        labels = as_numpy(self.labels)
        bands = -np.diff(np.cos(np.linspace(0, np.pi, len(labels) + 1))) / (2 * labels.shape[1])
        areas = bands @ np.array(
            [Image.fromarray(row[None]).histogram()[: len(self.classes)] for row in labels]
        )
        return {self.classes[index]: float(areas[index]) for index in np.argsort(-areas) if areas[index]}

    @cached_property
    def confidence(self) -> Float32[Any, "height width"]:
        """The model's own, uncalibrated, probability of each label; NaN where there is none."""
        return like(self.confidence_at(self.photo.size), self.labels)

    def confidence_at(self, size: tuple[int, int]) -> Float32[np.ndarray, "height width"]:
        """`confidence` at another (width, height)."""
        if self.certainty is None:
            return np.full(size[::-1], np.nan, np.float32)
        drawn = Image.fromarray(geometry.to_equirect(self.certainty, min(size[1], _CONFIDENCE_ROWS)))
        values = np.array(drawn.resize(size, Image.Resampling.BILINEAR))
        values[resize_labels(as_numpy(self.labels), size) == UNLABELLED] = np.nan
        return values

    def overlay(self, legend: bool = True) -> Image.Image:
        """The class colours over the photograph, to be seen flat."""
        return self._overlay(self.photo, legend)

    def _overlay(self, photo: Image.Image, legend: bool) -> Image.Image:
        overlay = draw_overlay(photo, resize_labels(as_numpy(self.labels), photo.size), len(self.classes))
        if legend:
            draw_legend(overlay, self.classes, [*map(self.classes.index, self.shares)])
        return overlay

    def levelled(self) -> Panorama:
        """The photograph, turned the shortest way that brings `up` to the top."""
        return to_panorama(self.levelled_image())

    def levelled_image(self) -> Image.Image:
        """`levelled()` as an 8-bit Pillow image."""
        return turn_photo(self.photo, self._levelling)

    @property
    def _levelling(self) -> geometry.RotationLike:
        if self.up is None:
            why = f"{self.model} found no up" if self.is_interior else "it is not an interior and has no up"
            raise ValueError(f"{why}, so the photograph cannot be levelled")
        return geometry.levelling(self.up)

    def overlay_jpeg(self) -> bytes:
        """The overlay with no legend, as a file that 360° viewers show as a sphere."""
        return _for_viewers(self.overlay(legend=False), self.photo, Tags(), quality=85)

    def levelled_jpeg(self) -> bytes:
        """The levelled photograph for 360° viewers, with the date, place and colour profile of its file."""
        origin = origin_of(self.photo)
        level = turn_photo(origin.unconverted or self.photo, self._levelling)
        return _for_viewers(level, level, origin.tags, quality=92)

    def save_overlay(self, path: StrPath) -> None:
        """Write `overlay_jpeg()`."""
        write_whole(_jpeg_path(path), self.overlay_jpeg())

    def save_levelled(self, path: StrPath) -> None:
        """Write `levelled_jpeg()`."""
        write_whole(_jpeg_path(path), self.levelled_jpeg())

    def __repr__(self) -> str:
        up = "no up" if self.up is None else f"tilted {self.tilt:.0f}°"
        up = up if self.is_interior else "not an interior, so not labelled"
        return f"<Segmentation of {self.photo.width}×{self.photo.height} by {self.model}, {up}>"

    def _repr_jpeg_(self) -> bytes | None:
        if not self.is_interior:  # a notebook then shows the words that say so
            return None
        return encode(self._overlay(self.photo.reduce(-(-self.photo.width // 1200)), legend=True), "JPEG")


def _for_viewers(picture: Image.Image, photo: Image.Image, tags: Tags, quality: int) -> bytes:
    """`picture` shows what is valid in `photo`."""
    options = tags.for_viewers(picture.size, photo.getchannel("A") if photo.mode == "RGBA" else None)
    return encode(
        picture if picture.mode == "RGB" else picture.convert("RGB"), "JPEG", quality=quality, **options
    )


def _jpeg_path(path: StrPath) -> Path:
    if Path(path).suffix.lower() not in (".jpg", ".jpeg"):
        raise ValueError(f"360° viewers open JPEG files, so the name must end in .jpg, unlike {path}")
    return Path(path).expanduser()
