"""From a photograph to a label for each pixel."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from os import PathLike
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL import Image
from scipy.special import softmax

from .. import geometry
from ..classes import INDOOR_CLASSES, UNLABELLED
from ..geometry.arrays import as_numpy, like
from ..images.files import StrPath
from ..images.panoramas import as_photo
from ..images.sampling import photo_nodes, resize_labels
from ..models.base import Model, as_model
from ..models.files import bundled_names, load, shared_model
from ..models.prediction import Prediction, unit_ups
from ..tasks.labels import SemanticSegmentation
from . import levelling, scout
from .result import Segmentation

# At this height the finest model has ten pixels between nodes, so more would only cost memory.
_MOST_ROWS = 4096


def segment(
    panorama: Any,
    model: Model | StrPath | None = None,
    *,
    up: Any = None,
    indoors: bool = False,
    fov: float | None = None,
) -> Segmentation:
    """Label every pixel of an equirectangular panorama, however it is tilted.

    The photograph is filtered on its way to the model's sphere. On the way back the logits are interpolated,
    so that borders between classes are smooth.

    Args:
        panorama: A path, a `Panorama`, or an (H, W, 3) array of uint8 or of floats in [0, 1].
        model: A bundled name, a path to weights, or a model. By default, `default_model()`.
        up: The direction against gravity, if it is known: (0, 0, 1) for a level picture.
        indoors: Label the picture even if it does not look like an interior.
        fov: For a phone's sweep or an ordinary photo: the degrees from its left edge to its right.
    """
    result = segment_photo(as_photo(panorama, fov), *open_model(model), up=up, indoors=indoors)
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

    prediction, up = (
        _find_up_and_predict(network, rgb, colours) if up is None else (network.predict(rgb, up), up)
    )
    logits = as_numpy(prediction.logits).reshape(len(rgb), -1).copy()
    if network.config.ignore_index is not None:
        logits[:, network.config.ignore_index] = -np.inf
    labels = resize_labels(geometry.argmax_to_equirect(logits, min(photo.height, _MOST_ROWS)), photo.size)
    if photo.mode == "RGBA":
        labels[np.asarray(photo.getchannel("A")) == 0] = UNLABELLED

    return Segmentation(labels, classes, up, name, photo, certainty=softmax(logits, axis=1).max(axis=1))


def _find_up_and_predict(
    network: Model, rgb: Float[np.ndarray, "nodes channels"], colours: Callable[[int], np.ndarray]
) -> tuple[Prediction, Float[np.ndarray, " 3"] | None]:
    """The answer, and the up that the picture supports. `colours` gives the picture at any rank."""
    if not levelling.needs_guess(network, rgb):
        own = network.predict(rgb)
        up = own.up if own.up is not None and own.up.any() else None
        if up is not None or not levelling.finds_up_in_rooms(network):
            return own, up
    guess = levelling.guess_up(colours)
    up = levelling.PhotoEdges(colours(levelling.RANK)).sharpen(guess)
    # A guess that is too rough to report is still the best to read along.
    return network.predict(rgb, guess if up is None and guess.any() else up), up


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
