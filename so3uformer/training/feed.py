"""A dataset as a task reads it. Training and scoring get every sample from here."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch.utils.data import DataLoader, default_collate

from ..datasets.adapters import as_dataset
from ..datasets.base import Sample, SphereDataset, as_sample
from ..geometry import node_count
from ..models.base import Model
from ..tasks.base import Task
from ..tasks.depth import Depth
from .augment import turn_batch

Matrices = Float[np.ndarray, "#batch 3 3"]


class Feed:
    """The dataset at the model's rank, with its targets in the form that the model's task gives them."""

    def __init__(self, dataset: Any, rank: int, task: Task, device: torch.device) -> None:
        dataset = as_dataset(dataset).with_depth() if isinstance(task, Depth) else as_dataset(dataset)
        self.task, self.device = task.fit(dataset.classes, dataset.ignore_index), device
        self.dataset: SphereDataset = dataset if dataset.rank == rank else dataset.at_rank(rank)
        self.rank, self._drawer = rank, self.dataset.drawer()

    @classmethod
    def checked(cls, dataset: Any, model: Model, device: torch.device) -> "Feed":
        """Refuse, before any work, a dataset that does not fit the model or has nothing to teach."""
        feed = cls(dataset, model.config.rank, model.task, device)
        with torch.random.fork_rng(devices=[]):  # a dataset or a module may draw numbers of its own
            model.check_input(feed.load([0]).rgb)
            feed.check_labelled()
        return feed

    def __len__(self) -> int:
        return len(self.dataset)

    @property
    def draws(self) -> bool:
        """Whether `load` turns a panorama by drawing it again, rather than by resampling it."""
        return self._drawer is not None

    def check_labelled(self) -> None:
        if not any(self.task.has_target(self.load([index]).labels) for index in range(len(self))):
            raise no_label(self.dataset)

    def load(self, indices: Sequence[int], matrices: Matrices | None = None) -> Sample:
        """Some panoramas on the device, each turned by its matrix if any are given."""
        if self._drawer is None:
            return self._arrived(_stack([self.dataset[index] for index in indices]), matrices)
        matrices = None if matrices is None else np.broadcast_to(matrices, (len(indices), 3, 3))
        return self._arrived(self._drawer.batch(indices, matrices, self.device), None)

    def stream(
        self, batches: Iterator[list[int]], turns: Iterator[Matrices | None], workers: int | None
    ) -> Iterator[Sample]:
        """`load` for one batch after another, with stored panoramas read ahead by `workers` processes."""
        if self._drawer is not None:
            return map(self.load, batches, turns)
        on_gpu = self.device.type == "cuda"
        # Any other way to start a worker needs a dataset that pickles, and a script with a main guard.
        can_fork = sys.platform == "linux"
        workers = (4 if on_gpu and can_fork else 0) if workers is None else workers
        loader = DataLoader(
            self.dataset,
            batch_sampler=batches,
            collate_fn=_stack,
            num_workers=workers,
            multiprocessing_context="fork" if workers and can_fork else None,
            pin_memory=on_gpu,
            generator=torch.Generator(),  # or the loader would draw from the global one
        )
        return map(self._arrived, loader, turns)

    def turn(self, batch: Sample, matrices: Matrices) -> Sample:
        """Resample a loaded batch."""
        return turn_batch(batch, matrices, self.task)

    def _arrived(self, batch: Sample, matrices: Matrices | None) -> Sample:
        if batch.rgb.shape[1] != (nodes := node_count(self.rank)):
            raise ValueError(
                f"{self.dataset.name} gives {batch.rgb.shape[1]} nodes, and rank {self.rank} has {nodes}"
            )
        batch = batch._replace(labels=self.task.targets(batch.labels, nodes))
        batch = Sample(*(field.to(self.device, non_blocking=True) for field in batch))
        return batch if matrices is None else self.turn(batch, matrices)


def no_label(dataset: SphereDataset) -> ValueError:
    return ValueError(f"no node of {dataset.name} has a label; check which id is ignored")


def _stack(items: list[Any]) -> Sample:
    samples = [as_sample(item) for item in items]
    if len(forms := {(tuple(sample.rgb.shape), tuple(sample.labels.shape)) for sample in samples}) > 1:
        raise ValueError(f"a dataset's items must all have the same shapes, and these have {sorted(forms)}")
    return default_collate(samples)
