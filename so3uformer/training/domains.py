"""Where a model is rotated and scored. As in the paper, each kind of model stays in its own domain."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.utils.data import default_collate

from ..datasets.base import Sample, SphereDataset
from ..geometry import icosphere, rotate_equirect, to_equirect
from ..model.prediction import best_class
from .augment import rotate_batch, rotate_up
from .metrics import check_labels

Matrix = Float[np.ndarray, "3 3"]


class Nodes:
    """The nodes of an icosphere, turned by the nearest-node map."""

    def __init__(self, model: Any, dataset: SphereDataset, device: torch.device) -> None:
        self.model, self.dataset, self.device = model, dataset, device
        self.areas = torch.tensor(icosphere(dataset.rank).area_weights, device=device)
        self.description = f"nodes of rank {dataset.rank}"
        self.draws = hasattr(dataset, "batch")
        self.ignored = model.config.ignore_index, dataset.ignore_index

    def load(self, indices: list[int], matrix: Matrix | None = None) -> Sample:
        """The panoramas; with a matrix, drawn afresh under it."""
        dataset: Any = self.dataset
        if self.draws:
            matrices = None if matrix is None else np.repeat(matrix[None], len(indices), axis=0)
            return dataset.batch(indices, matrices, self.device)
        return Sample(*(field.to(self.device) for field in default_collate([dataset[i] for i in indices])))

    def turn(self, batch: Sample, matrix: Matrix) -> Sample:
        """Resample the panoramas under a rotation."""
        return rotate_batch(batch, matrix[None])

    def predict(self, rgb: Tensor) -> tuple[Tensor, Tensor | None]:
        """The labels, and up if the model infers it."""
        prediction = self.model.predict(rgb)
        if self.dataset.ignore_index in (None, self.model.config.ignore_index):
            return prediction.labels, prediction.up
        return best_class(prediction.logits, *self.ignored), prediction.up


class Pixels:
    """Equirectangular images, turned by inverse mapping. Its samples hold (H, W) pixels instead of nodes."""

    def __init__(
        self, model: Callable[[Tensor], Tensor], dataset: SphereDataset, device: torch.device, height: int
    ) -> None:
        self.model, self.dataset, self.device, self.height = model, dataset, device, height
        colatitude = (torch.arange(height, dtype=torch.float64, device=device) + 0.5) * (np.pi / height)
        self.areas = colatitude.sin()[:, None].expand(height, 2 * height)
        self.description = f"pixels of {2 * height}×{height}"
        self.draws = hasattr(dataset, "batch") and hasattr(dataset, "image")
        self.ignored = (dataset.ignore_index,)

    def load(self, indices: list[int], matrix: Matrix | None = None) -> Sample:
        """The panoramas; with a matrix, drawn afresh under it."""
        rgb, labels, up = zip(*(self._image(index, matrix) for index in indices), strict=True)
        return Sample(self._stack(rgb).float(), self._stack(labels), self._stack(up).float())

    def turn(self, batch: Sample, matrix: Matrix) -> Sample:
        """Resample the panoramas under a rotation: colour bilinearly, labels by nearest pixel."""
        rgb, labels = ([rotate_equirect(image, matrix) for image in x.cpu().numpy()] for x in batch[:2])
        return Sample(self._stack(rgb), self._stack(labels), rotate_up(batch.up, matrix[None]))

    def predict(self, rgb: Tensor) -> tuple[Tensor, None]:
        """The labels, from a model's scores or labels."""
        answer = torch.as_tensor(self.model(rgb.permute(0, 3, 1, 2).contiguous()), device=self.device)
        batch, height, width, _ = rgb.shape
        classes = len(self.dataset.classes)
        if answer.shape == (batch, classes, height, width):
            return best_class(answer.float().movedim(1, -1), *self.ignored), None
        if answer.shape != (batch, height, width):
            raise ValueError(
                f"the model must return scores of shape {(batch, classes, height, width)} or labels of shape "
                f"{(batch, height, width)}, not {tuple(answer.shape)}"
            )
        check_labels(answer, classes, "the model's answer", where=torch.tensor(True, device=self.device))
        return answer, None

    def _image(self, index: int, matrix: Matrix | None) -> Any:
        dataset: Any = self.dataset
        if matrix is not None:
            return dataset.image(index, self.height, matrix)
        if hasattr(dataset, "image"):
            return dataset.image(index, self.height)
        rgb, labels, up = dataset[index]
        return to_equirect(rgb, self.height), to_equirect(labels, self.height), up

    def _stack(self, arrays: Any) -> Tensor:
        return torch.from_numpy(np.stack(arrays)).to(self.device)
