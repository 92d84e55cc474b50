"""What the model explorers look at: a generated room, a labelled sample or a photograph, at any rotation."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float32, UInt8
from PIL import Image

import so3uformer as so3
from so3uformer.datasets.base import Sample
from so3uformer.datasets.images import as_photo
from so3uformer.datasets.sampling import photo_nodes
from so3uformer.geometry import as_matrix, sphere_of
from so3uformer.geometry.arrays import as_numpy
from so3uformer.training.metrics import class_iou, confusion_matrix, mean_present

from .fields import Colours

PICTURE_RANK = 7
FIRST_ROOM = 4
"""The test room that explorers open on: a bright bedroom, easy to recognise on a small globe."""
EYE_LEVEL = [0.0, 8.0, 1.0]
"""A camera that shows a room's floor as well as its ceiling."""
_ROOMS_ON_OFFER = 8

Nodes = tuple[Float32[np.ndarray, "nodes 3"], UInt8[np.ndarray, " nodes"]]


class Scene(ABC):
    classes: tuple[str, ...] | None = None
    """The names of the labels, where they are known."""
    labelled = False
    up: np.ndarray | None = None
    """True up, where it is known."""

    @abstractmethod
    def turned(self, rank: int, rotation: Any) -> Nodes:
        """Colours and labels after `rotation`. With no labels, those are 0, or `UNLABELLED` where invalid."""

    @cached_property
    def picture(self) -> Colours:
        """The unturned scene, for display."""
        return Colours(self._for_display()[0])

    @cached_property
    def truth(self) -> UInt8[np.ndarray, " nodes"]:
        return self._for_display()[1]

    def has_truth_for(self, model: Any) -> bool:
        classes = tuple(model.config.classes)
        return self.labelled and self.classes in (None, classes) and all(self._held_classes < len(classes))

    def miou(self, predicted: np.ndarray, truth: np.ndarray, n_classes: int) -> float:
        """In percent, over the classes that the scene holds.

        The paper's mean also counts a class that is only predicted. On one picture, a single stray node would
        then move it by several points.
        """
        confusion = confusion_matrix(torch.tensor(predicted), torch.tensor(truth), n_classes).numpy()
        return float(mean_present(np.nan_to_num(class_iou(confusion))[self._held_classes]))

    @cached_property
    def _held_classes(self) -> np.ndarray:
        return np.setdiff1d(self.truth, so3.UNLABELLED)

    def _for_display(self) -> Nodes:
        return self.turned(PICTURE_RANK, np.eye(3))


class SampleScene(Scene):
    """A labelled sample of a dataset, resampled from its own nodes."""

    labelled = True

    def __init__(self, sample: Sample) -> None:
        self._nodes, up = (as_numpy(sample.rgb), as_numpy(sample.labels)), as_numpy(sample.up)
        self.up = up if up.any() else None

    def turned(self, rank: int, rotation: Any) -> Nodes:
        rgb, labels = self._source(rank)
        origins = so3.icosphere(rank).points @ as_matrix(rotation)
        source = sphere_of(rgb)
        corners, weights = source.barycentric(origins)
        blended = weights.astype(np.float32)[:, None] @ rgb.take(corners, axis=0)
        return blended[:, 0], labels[source.nearest(origins)]

    def _source(self, rank: int) -> Nodes:
        return self._nodes

    def _for_display(self) -> Nodes:
        return self._nodes


class RoomScene(SampleScene):
    """A level room of the test split. It is cast once, a rank finer than the model: a cast for every frame
    would cost as much as a forward pass."""

    classes = so3.INDOOR_CLASSES
    up = np.array([0.0, 0.0, 1.0])

    def __init__(self, index: int) -> None:
        if index < 0:
            raise ValueError(f"rooms are numbered from 0, so there is no room {index}")
        self._index, self._casts = index, dict[int, Nodes]()

    def _source(self, rank: int) -> Nodes:
        if rank not in self._casts:
            rooms = so3.Rooms(self._index + 1, rank=rank + 1, max_tilt=0, split="test")
            rgb, labels, _ = rooms[self._index]
            self._casts[rank] = rgb.numpy(), labels.numpy()
        return self._casts[rank]

    def _for_display(self) -> Nodes:
        return self._source(PICTURE_RANK - 1)


class PhotoScene(Scene):
    """A panorama with no labels, filtered to each sphere as `segment` filters it."""

    def __init__(self, source: Any, level: bool = False) -> None:
        photo = as_photo(source)
        # Colours stay multiplied by alpha while they shrink, because `photo_nodes` divides by it.
        self._photo = _shrunk(photo.convert("RGBa") if photo.mode == "RGBA" else photo, PICTURE_RANK)
        self._pixels: dict[int, np.ndarray] = {}
        self.up = RoomScene.up if level else None

    def turned(self, rank: int, rotation: Any) -> Nodes:
        if rank not in self._pixels:
            self._pixels[rank] = np.asarray(_shrunk(self._photo, rank))
        rgb, valid = photo_nodes(self._pixels[rank], rank, rotation=rotation)
        return rgb, np.where(valid, 0, so3.UNLABELLED).astype(np.uint8)


def _shrunk(photo: Image.Image, rank: int) -> Image.Image:
    height = 8 * 2**rank  # three pixels to a node spacing
    if photo.height <= height:
        return photo
    return photo.resize((2 * height, height), Image.Resampling.BILINEAR, reducing_gap=2)


class Shelf:
    """Scenes by name: some test rooms, the sample panoramas and whatever is added. Each opens when used."""

    def __init__(self) -> None:
        self._openers: dict[str, Callable[[], Scene]] = {
            **{f"room {index}": partial(RoomScene, index) for index in range(_ROOMS_ON_OFFER)},
            **{name: partial(PhotoScene, path, level=True) for name, path in so3.sample_panoramas().items()},
        }
        self._open: dict[str, Scene] = {}

    @property
    def names(self) -> list[str]:
        return list(self._openers)

    def __getitem__(self, name: str) -> Scene:
        if name not in self._openers:
            raise ValueError(f"there is no scene {name!r}; choose from: {', '.join(self._openers)}")
        if name not in self._open:
            self._open[name] = self._openers[name]()
        return self._open[name]

    def add(self, source: Any) -> str:
        """The name of a test room's index, a sample panorama, a dataset's `Sample`, or any panorama."""
        if isinstance(source, str) and source in self._openers:
            return source
        if isinstance(source, Integral):
            self._openers[f"room {source}"] = partial(RoomScene, int(source))
            return f"room {source}"
        scene = SampleScene(source) if isinstance(source, Sample) else PhotoScene(source)
        is_file = isinstance(source, str | PathLike | io.IOBase)
        name = _unused(Path(getattr(source, "name", source)).name if is_file else "your scene", self._openers)
        self._openers[name] = lambda: scene
        return name

    def forget(self) -> None:
        """Frees the scenes that can be opened again."""
        self._open.clear()


def open_models(models: Any) -> dict[str, Any]:
    """Networks by title, from one model, a list or a mapping of titles. A model may be a name or a path."""
    from so3uformer.segmentation import open_model

    if isinstance(models, Mapping):
        opened = {str(title): open_model(model, own=True)[0] for title, model in models.items()}
    else:
        opened = {}
        for model in models if isinstance(models, list | tuple) else [models]:
            network, name = open_model(model, own=True)
            opened[_unused(Path(name).stem if Path(name).is_file() else name, opened)] = network
    if not opened:
        raise ValueError("give at least one model")
    return opened


def class_names(model: Any) -> list[str]:
    """A model's classes for a legend, which leaves out the one that it never predicts."""
    return ["" if i == model.config.ignore_index else name for i, name in enumerate(model.config.classes)]


def _unused(name: str, taken: Mapping[str, Any]) -> str:
    candidates = (f"{name} ({n})" if n > 1 else name for n in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
