"""Where a model is rotated and scored. As in the paper, each kind of model stays in its own domain."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from ..datasets.adapters import as_dataset
from ..datasets.base import Sample, SphereDataset
from ..geometry import icosphere, pixel_area_weights, rotate_equirect
from ..geometry.arrays import upload
from ..models.base import Model
from ..tasks.base import Task
from ..tasks.labels import SemanticSegmentation
from ..tasks.metrics import check_labels
from .feed import Feed

Matrix = Float[np.ndarray, "3 3"]
_SHIFTED_CLASSES = 3  # chance, or one answer everywhere, does not give so many their neighbour's name


class Domain(ABC):
    """A model and a dataset, at the points where the two meet."""

    dataset: SphereDataset
    task: Task
    device: torch.device
    areas: Float[Tensor, " points"]
    description: str

    @abstractmethod
    def load(self, indices: list[int], matrix: Matrix | None = None) -> Sample:
        """The panoramas; with a matrix, drawn afresh under it."""

    @abstractmethod
    def turn(self, batch: Sample, matrix: Matrix) -> Sample:
        """Resample the panoramas under a rotation."""

    @abstractmethod
    def predict(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        """The task's answers, and up if the model infers it."""

    def check(self, tally: np.ndarray) -> None:  # noqa: B027
        """Refuse a result that shows a mistake in how the model was joined to the dataset."""


class Nodes(Domain):
    """The nodes of an icosphere, turned by the nearest-node map."""

    def __init__(self, model: Model, dataset: Any, device: torch.device) -> None:
        self._model, self._feed = model, Feed(dataset, model.config.rank, model.task, device)
        self.dataset, self.task, self.device = self._feed.dataset, self._feed.task, device
        self.areas = torch.tensor(icosphere(model.config.rank).area_weights, device=device)
        if not model.is_ours:
            model.check_input(self.load([0]).rgb)
        self.description = f"nodes of rank {model.config.rank}"

    def load(self, indices: list[int], matrix: Matrix | None = None) -> Sample:
        return self._feed.load(indices, None if matrix is None else matrix[None])

    def turn(self, batch: Sample, matrix: Matrix) -> Sample:
        return self._feed.turn(batch, matrix[None])

    def predict(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        labels, logits, up = self._model.predict(x)
        if self.dataset.ignore_index != self._model.config.ignore_index:
            labels = self.task.decide(logits)
        return labels, up


class Pixels(Domain):
    """Equirectangular images, turned by inverse mapping. Its samples hold pixels, row after row."""

    def __init__(
        self, model: Callable[[Tensor], Tensor], dataset: Any, device: torch.device, height: int
    ) -> None:
        self.dataset, self.device = as_dataset(dataset), device
        self._model, self._shape = model, (height, 2 * height)
        if not isinstance(model, Model) and not self.dataset.classes:
            raise ValueError("to score an equirectangular model, the dataset must name its classes")
        task = model.task if isinstance(model, Model) else SemanticSegmentation(self.dataset.classes, None)
        if not isinstance(task, SemanticSegmentation):
            raise ValueError("height= is for models that give a class for each pixel")
        self.task = task.fit(self.dataset.classes, self.dataset.ignore_index)
        self.areas = torch.tensor(pixel_area_weights(height).ravel(), device=device)
        self.description = f"pixels of {2 * height}×{height}"

    def load(self, indices: list[int], matrix: Matrix | None = None) -> Sample:
        pictures = (self.dataset.true_image(index, self._shape[0], matrix) for index in indices)
        rgb, labels, up = map(self._stack, zip(*pictures, strict=True))
        return Sample(
            rgb.flatten(1, 2).float(), self.task.targets(labels.flatten(1), len(self.areas)), up.float()
        )

    def turn(self, batch: Sample, matrix: Matrix) -> Sample:
        """Colour bilinearly, and labels by nearest pixel."""
        pictures = (x.unflatten(1, self._shape).cpu().numpy() for x in batch[:2])
        rgb, labels = (
            self._stack([rotate_equirect(one, matrix) for one in x]).flatten(1, 2) for x in pictures
        )
        return Sample(rgb, labels, (upload(matrix, self.device) * batch.up[:, None]).sum(-1))

    def predict(self, x: Tensor) -> tuple[Tensor, None]:
        answer = torch.as_tensor(self._model(x.mT.unflatten(2, self._shape).contiguous()), device=self.device)
        scores, labels = (len(x), self.task.outputs, *self._shape), (len(x), *self._shape)
        if answer.shape == scores:
            return self.task.decide(answer.flatten(2).mT.float()), None
        if answer.shape != labels:
            raise ValueError(
                f"the model must return scores of shape {scores} or labels of shape {labels}, not "
                f"{tuple(answer.shape)}; so3.Adapter fits a network that has other classes"
            )
        check_labels(
            answer, self.task.outputs, "the model's answer", where=torch.tensor(True, device=self.device)
        )
        return answer.flatten(1), None

    def check(self, tally: np.ndarray) -> None:
        confusion = tally[0]
        for shift in -1, 1:
            shifted = (confusion.argmax(axis=1) == np.arange(len(confusion)) + shift) & confusion.any(axis=1)
            if shifted.sum() >= _SHIFTED_CLASSES and confusion.trace(shift) > 4 * confusion.trace():
                row = int((confusion.sum(axis=1) * shifted).argmax())
                true, answer = self.dataset.classes[row], self.dataset.classes[row + shift]
                raise ValueError(
                    f"the model's classes are off by one: it calls {true!r} {answer!r}, and so on for "
                    f"{shifted.sum() - 1} more. Name its outputs with so3.Adapter"
                )

    def _stack(self, arrays: Any) -> Tensor:
        return torch.from_numpy(np.stack(arrays)).to(self.device)
