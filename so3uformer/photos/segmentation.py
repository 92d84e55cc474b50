"""From a photograph to a label for each pixel."""

import sys
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from .. import geometry
from ..classes import INDOOR_CLASSES, UNLABELLED
from ..geometry.arrays import as_numpy, like
from ..images.panoramas import Panorama, StrPath, as_photo, encode, to_panorama
from ..images.sampling import photo_nodes, resize_labels, turn_photo
from ..models.base import Model, as_model
from ..models.files import bundled_names, load, shared_model
from ..models.prediction import unit_ups
from ..tasks.labels import SemanticSegmentation
from . import levelling, scout
from .overlay import draw_overlay

# At this height the finest model has ten pixels between nodes, so more would only cost memory.
_MOST_ROWS = 4096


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

    @property
    def tilt(self) -> float | None:
        """The degrees between `up` and the top of the picture."""
        return None if self.up is None else float(np.degrees(np.arccos(np.clip(float(self.up[2]), -1, 1))))

    def overlay(self) -> Image.Image:
        """The class colours over the photograph, with a legend."""
        return draw_overlay(self.photo, as_numpy(self.labels), self.classes)

    def levelled(self) -> Panorama:
        """The photograph, turned the shortest way that brings `up` to the top."""
        return to_panorama(self.levelled_image())

    def levelled_image(self) -> Image.Image:
        """`levelled()` as an 8-bit Pillow image."""
        if self.up is None:
            why = f"{self.model} found no up" if self.is_interior else "it is not an interior and has no up"
            raise ValueError(f"{why}, so the photograph cannot be levelled")
        return turn_photo(self.photo, geometry.levelling(self.up))

    def __repr__(self) -> str:
        up = "no up" if self.up is None else f"tilted {self.tilt:.0f}°"
        up = up if self.is_interior else "not an interior, so not labelled"
        return f"<Segmentation of {self.photo.width}×{self.photo.height} by {self.model}, {up}>"

    def _repr_jpeg_(self) -> bytes | None:
        if not self.is_interior:  # a notebook then shows the words that say so
            return None
        step = -(-self.photo.width // 1200)
        small = self.photo.reduce(step)
        return encode(
            draw_overlay(small, resize_labels(as_numpy(self.labels), small.size), self.classes), "JPEG"
        )


def segment(
    panorama: Any, model: Model | StrPath | None = None, *, up: Any = None, indoors: bool = False
) -> Segmentation:
    """Label every pixel of an equirectangular panorama, however it is tilted.

    The photograph is filtered on its way to the model's sphere. On the way back the logits are interpolated,
    so that borders between classes are smooth.

    Args:
        panorama: A path, a `Panorama`, or an (H, W, 3) array of uint8 or of floats in [0, 1].
        model: A bundled name, a path to weights, or a model. By default, `default_model()`.
        up: The direction against gravity, if it is known: (0, 0, 1) for a level picture.
        indoors: Label the picture even if it does not look like an interior.
    """
    result = segment_photo(as_photo(panorama), *open_model(model), up=up, indoors=indoors)
    up = None if result.up is None else like(result.up, panorama)
    return replace(result, labels=like(result.labels, panorama), up=up)


def segment_photo(
    photo: Image.Image, network: Model, name: str, *, up: Any = None, indoors: bool = False
) -> Segmentation:
    """`segment`, for what `as_photo` and `open_model` give."""
    if not isinstance(network.task, SemanticSegmentation):
        raise ValueError(
            f"segment needs a model that gives a class for each node, and {name} is for "
            f"{type(network.task).__name__}; use its predict"
        )
    classes, up = tuple(network.config.classes), None if up is None else unit_ups(up, 1)[0].float().numpy()
    colours = cache(lambda rank: photo_nodes(photo, rank)[0])
    rgb = network.from_colours(colours(network.config.rank))
    if classes == INDOOR_CLASSES and not indoors and not scout.may_be_interior(colours(network.config.rank)):
        return Segmentation(np.full(photo.size[::-1], UNLABELLED, np.uint8), classes, up, name, photo, False)

    needs_guess = levelling.needs_guess(network, rgb)
    if up is None and needs_guess:
        up = levelling.PhotoEdges(colours(levelling.RANK)).sharpen(levelling.guess_up(colours))
    prediction = network.predict(rgb, up)
    if up is None and not needs_guess and prediction.up is not None:
        up = prediction.up if prediction.up.any() else None

    logits = as_numpy(prediction.logits).reshape(len(rgb), -1).copy()
    if network.config.ignore_index is not None:
        logits[:, network.config.ignore_index] = -np.inf
    labels = resize_labels(geometry.argmax_to_equirect(logits, min(photo.height, _MOST_ROWS)), photo.size)
    if photo.mode == "RGBA":
        labels[np.asarray(photo.getchannel("A")) == 0] = UNLABELLED

    return Segmentation(labels, classes, up, name, photo)


@cache
def default_model() -> str:
    """The bundled model that `segment` uses unless it is given another: `photo` if it opens, or `steered`.

    The first call says which on stderr, and how to get the other.
    """
    try:
        shared_model("photo")
    except OSError as error:
        print(f"Using the model 'steered', which is weaker on photographs, as {error}", file=sys.stderr)
        return "steered"
    print("Using the model 'photo'. Choose 'steered' for a faster, exactly equivariant one.", file=sys.stderr)
    return "photo"


def open_model(model: Model | StrPath | None = None, *, own: bool = False) -> tuple[Model, str]:
    """The network for `segment`'s `model`, and the name to report it by.

    A bundled network is opened once and shared, so a caller that hands it on must ask for its `own`.
    """
    model = default_model() if model is None else model
    if not isinstance(model, str | PathLike):
        network = as_model(model)
        return network, network.config.name
    return shared_model(model) if model in bundled_names() and not own else load(model), str(model)
