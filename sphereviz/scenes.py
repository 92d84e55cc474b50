"""What the model explorers look at: a generated room, a labelled sample or a photograph, at any rotation."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float32
from PIL import Image

import so3uformer as so3
from so3uformer.datasets.base import Sample, as_sample
from so3uformer.geometry import as_matrix, sphere_of
from so3uformer.geometry.arrays import as_numpy
from so3uformer.images.panoramas import as_photo
from so3uformer.images.sampling import is_crop, photo_nodes
from so3uformer.photos import levelling, scout

from .fields import Colours, Field, Scalars, component_colours

PICTURE_RANK = 7
FIRST_ROOM = 4
"""The test room that explorers open on: a bright bedroom, easy to recognise on a small globe."""
EYE_LEVEL = [0.0, 8.0, 1.0]
"""A camera that shows a room's floor as well as its ceiling."""
_ROOMS_ON_OFFER = 8
_FIELDS_OF_VIEW = (50, 70, 90, 110, *range(120, 361, 30))

Nodes = tuple[Float32[np.ndarray, "nodes channels"], np.ndarray]


class Scene(ABC):
    classes: tuple[str, ...] | None = None
    """The names of the labels, where they are known."""
    labelled = False
    up: np.ndarray | None = None
    """True up, where it is known."""

    @abstractmethod
    def turned(self, rank: int, rotation: Any) -> Nodes:
        """The input and the labels after `rotation`. With none, 0, or `UNLABELLED` where it is invalid."""

    def seen_by(self, model: so3.Model, rotation: Any, turned: Nodes | None = None) -> Nodes:
        """`turned`, which may be at hand, with the model's channels and as its task's targets."""
        x, labels = turned or self.turned(model.config.rank, rotation)
        if x.shape[1] != model.in_channels:
            if x.shape[1] != 3 or model.in_channels != 1:
                raise ValueError(
                    f"{model.config.name} takes {model.in_channels} channels, and this scene has "
                    f"{x.shape[1]}: "
                    "give one of the model's own samples, as scene=dataset[0]"
                )
            x = model.from_colours(x)
        return x, self._targets(model, labels, rotation) if self.has_truth_for(model) else labels

    @cached_property
    def picture(self) -> Field:
        """The unturned scene, for display."""
        x = self._for_display()[0]
        if x.shape[1] == 1:
            return Scalars(x[:, 0], cmap="gray")
        return (
            Colours(x)
            if x.shape[1] == 3 and -1e-3 <= x.min() <= x.max() <= 1 + 1e-3
            else component_colours(x)
        )

    @cached_property
    def truth(self) -> np.ndarray:
        return self._for_display()[1]

    @cached_property
    def held_classes(self) -> np.ndarray:
        """Those that the scene holds, over which its mIoU is taken."""
        return np.setdiff1d(self.truth, so3.UNLABELLED) if self.truth.dtype.kind in "iu" else np.arange(0)

    def best_up(
        self, model: so3.Model, x: np.ndarray, rotation: Any, up: np.ndarray | None
    ) -> np.ndarray | None:
        """The best that can be made of the `up` that a model found in `x`, the scene after `rotation`."""
        return up

    def has_truth_for(self, model: so3.Model) -> bool:
        """Whether the scene's labels are targets of the model's task."""
        return False

    def _targets(self, model: so3.Model, labels: np.ndarray, rotation: Any) -> np.ndarray:
        return labels

    def _for_display(self) -> Nodes:
        return self.turned(PICTURE_RANK, np.eye(3))


class SampleScene(Scene):
    """A sample of a dataset with its targets, resampled from its own nodes."""

    labelled = True

    def __init__(self, sample: Sample) -> None:
        self._nodes, up = (as_numpy(sample.rgb), as_numpy(sample.labels)), as_numpy(sample.up)
        self.up = up if up.any() else None
        self._fits: dict[str, bool] = {}

    def turned(self, rank: int, rotation: Any) -> Nodes:
        x, labels = self._source(rank)
        origins = so3.icosphere(rank).shared_points @ as_matrix(rotation)
        is_field = labels.shape[:1] == x.shape[:1]
        return so3.sample_nodes(x, origins), labels[sphere_of(x).nearest(origins)] if is_field else labels

    def has_truth_for(self, model: so3.Model) -> bool:
        if (key := repr(model.task.settings())) not in self._fits:
            try:
                task = model.task.fit(self.classes or (), None)
                targets = task.targets(torch.tensor(self.truth)[None], len(self._for_display()[0]))
                self._fits[key] = task.has_target(targets)
            except ValueError:
                self._fits[key] = False
        return self._fits[key]

    def _targets(self, model: so3.Model, labels: np.ndarray, rotation: Any) -> np.ndarray:
        nodes = len(so3.icosphere(model.config.rank))
        moved = model.task.targets(torch.tensor(labels)[None], nodes)
        # They are at their new nodes already, so what is left is for vectors among them to turn.
        rest = so3.Turn(
            torch.arange(nodes)[None], torch.tensor(as_matrix(rotation)[None], dtype=torch.float32)
        )
        return model.task.turn(moved, rest)[0].numpy()

    def _source(self, rank: int) -> Nodes:
        return self._nodes

    def _for_display(self) -> Nodes:
        return self._nodes


class RoomScene(SampleScene):
    """A level room of the test split. It is cast once, a rank finer than the model: a cast for every frame
    would cost as much as a forward pass."""

    classes: tuple[str, ...] = so3.INDOOR_CLASSES
    up = np.array([0.0, 0.0, 1.0])

    def __init__(self, index: int) -> None:
        if index < 0:
            raise ValueError(f"rooms are numbered from 0, so there is no room {index}")
        self._index, self._casts, self._fits = index, dict[int, Nodes](), {}

    def has_truth_for(self, model: so3.Model) -> bool:
        return isinstance(model.task, so3.SemanticSegmentation) and super().has_truth_for(model)

    def _rooms(self, rank: int) -> so3.Rooms:
        return so3.Rooms(self._index + 1, rank=rank, max_tilt=0, split="test")

    def _source(self, rank: int) -> Nodes:
        if rank not in self._casts:
            rgb, labels, _ = self._rooms(rank + 1)[self._index]
            self._casts[rank] = rgb.numpy(), labels.numpy()
        return self._casts[rank]

    def _for_display(self) -> Nodes:
        return self._source(PICTURE_RANK - 1)


class MeasuredRoomScene(RoomScene):
    """With its depths for the truth."""

    classes = ()

    def has_truth_for(self, model: so3.Model) -> bool:
        return isinstance(model.task, so3.Depth)

    def _rooms(self, rank: int) -> so3.Rooms:
        return super()._rooms(rank).with_depth()


class PhotoScene(Scene):
    """A panorama with no labels, filtered to each sphere as `segment` filters it."""

    def __init__(self, source: Any, level: bool = False, fov: float | None = None) -> None:
        photo = as_photo(source, fov)
        # Colours stay multiplied by alpha while they shrink, because `photo_nodes` divides by it.
        self._photo = _shrunk(photo.convert("RGBa") if photo.mode == "RGBA" else photo, PICTURE_RANK)
        self._pixels: dict[int, np.ndarray] = {}
        self.up = RoomScene.up if level else None

    def turned(self, rank: int, rotation: Any) -> Nodes:
        if rank not in self._pixels:
            self._pixels[rank] = np.asarray(_shrunk(self._photo, rank))
        rgb, valid = photo_nodes(self._pixels[rank], rank, rotation=rotation)
        return rgb, np.where(valid, 0, so3.UNLABELLED).astype(np.uint8)

    def best_up(
        self, model: so3.Model, x: np.ndarray, rotation: Any, up: np.ndarray | None
    ) -> np.ndarray | None:
        """Fitted to edges finer than the model's, as in `segment`. They turn with the scene, so are kept."""
        if not levelling.needs_guess(model, x):
            return up
        if self._edges is None:
            return None
        if up is None or is_crop(x):
            up = levelling.guess_up(lambda rank: self.turned(rank, rotation)[0])
        matrix = as_matrix(rotation)
        found = self._edges.sharpen(up @ matrix)
        return None if found is None else matrix @ found

    @cached_property
    def _edges(self) -> levelling.PhotoEdges | None:
        rgb = self.turned(levelling.RANK, np.eye(3))[0]
        return levelling.PhotoEdges(rgb) if scout.may_be_interior(rgb) else None


def _shrunk(photo: Image.Image, rank: int) -> Image.Image:
    height = 8 * 2**rank  # three pixels to a node spacing
    if photo.height <= height:
        return photo
    return photo.resize((2 * height, height), Image.Resampling.BILINEAR, reducing_gap=2)


class Shelf:
    """Scenes by name: some test rooms, the sample panoramas and whatever is added. Each opens when used."""

    def __init__(self, models: Collection[so3.Model] = ()) -> None:
        """The rooms have the truth that `models` are after."""
        want_depth = models and all(isinstance(model.task, so3.Depth) for model in models)
        self._room = MeasuredRoomScene if want_depth else RoomScene
        self._openers: dict[str, Callable[[], Scene]] = {
            **{f"room {index}": partial(self._room, index) for index in range(_ROOMS_ON_OFFER)},
            **{name: partial(PhotoScene, path, level=True) for name, path in so3.sample_panoramas().items()},
        }
        self._open: dict[str, Scene] = {}
        self._on_request: set[str] = set()

    @property
    def names(self) -> list[str]:
        return [name for name in self._openers if name in self._open or name not in self._on_request]

    def __getitem__(self, name: str) -> Scene:
        if name not in self._openers:
            raise ValueError(f"there is no scene {name!r}; choose from: {', '.join(self._openers)}")
        if name not in self._open:
            self._open[name] = self._openers[name]()
        return self._open[name]

    def add(self, source: Any) -> str:
        """The name of a test room's index, a sample panorama, a dataset's item, or any panorama."""
        if isinstance(source, str) and source in self._openers:
            return source
        if isinstance(source, Integral):
            self._openers[f"room {source}"] = partial(self._room, int(source))
            return f"room {source}"
        is_sample = isinstance(source, tuple | list) and not isinstance(source, so3.Panorama)
        scene = SampleScene(as_sample(source)) if is_sample else PhotoScene(source)
        is_file = isinstance(source, str | PathLike | io.IOBase)
        name = unused(Path(getattr(source, "name", source)).name if is_file else "your scene", self._openers)
        self._openers[name] = lambda: scene
        return name

    def add_sweep(self, name: str, data: bytes) -> dict[int, str]:
        """The names of a file that is not a whole panorama, by the degrees that it is taken to span."""

        def placed(fov: int) -> Scene:
            return PhotoScene(io.BytesIO(data), fov=fov)

        names = {fov: unused(f"{name}, {fov}°", self._openers) for fov in _FIELDS_OF_VIEW}
        self._openers |= {title: partial(placed, fov) for fov, title in names.items()}
        self._on_request.update(names.values())
        return names

    def forget(self) -> None:
        """Frees the scenes that can be opened again."""
        self._open.clear()


def open_models(models: Any) -> dict[str, so3.Model]:
    """Networks by title, from one model, a list or a mapping of titles. A model may be a name or a path."""
    from so3uformer.photos.segmentation import open_model

    if isinstance(models, Mapping):
        opened = {str(title): open_model(model, own=True)[0] for title, model in models.items()}
    else:
        opened = {}
        for model in models if isinstance(models, list | tuple) else [models]:
            network, name = open_model(model, own=True)
            opened[unused(Path(name).stem if Path(name).is_file() else name, opened)] = network
    if not opened:
        raise ValueError("give at least one model")
    return opened


def unused(name: str, taken: Mapping[str, Any]) -> str:
    candidates = (f"{name} ({n})" if n > 1 else name for n in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
