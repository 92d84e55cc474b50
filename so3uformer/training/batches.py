"""The batch of each step: a function of the seed and the step's number alone.

So the step's number is both the position in the data and the state of the random draws. A resumed run, or
one spread over more processes, sees the same panoramas under the same augmentation.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float32, Int64, UInt8
from torch import Tensor
from torch.utils.data import DataLoader

from ..classes import UNLABELLED
from ..datasets.base import Sample, SphereDataset
from ..geometry import random_rotations
from .augment import draw_jitter, draw_rotations, jitter_colours, node_maps, rotate_batch
from .config import TrainConfig
from .devices import Team

_ORDER, _AUGMENTATION, _CONSISTENCY = range(3)  # independent random streams


class Batch(NamedTuple):
    """What one step reads. The maps are idx_proj and idx_img of Eq. 18, for one rotation."""

    rgb: Float32[Tensor, "batch nodes 3"]
    labels: UInt8[Tensor, "batch nodes"]
    up: Float32[Tensor, "batch 3"]
    token_map: Int64[Tensor, " tokens"] | None = None
    node_map: Int64[Tensor, " nodes"] | None = None


def fit_dataset(dataset: SphereDataset, model_config: Any) -> SphereDataset:
    """The dataset at the model's rank, once it is known to have labels, and the model's classes."""
    if not isinstance(dataset, SphereDataset):
        raise ValueError(f"expected a SphereDataset such as Rooms, not {type(dataset).__name__}")
    if len(dataset) == 0:
        raise ValueError("the dataset is empty")
    if tuple(model_config.classes) != tuple(dataset.classes):
        raise ValueError(
            f"the model has the classes {list(model_config.classes)}, but the dataset has "
            f"{list(dataset.classes)}; model.with_classes(dataset.classes, dataset.ignore_index) has those, "
            "and keeps the weights of the ones that match"
        )
    dataset = dataset if dataset.rank == model_config.rank else dataset.at_rank(model_config.rank)
    dataset.check_labelled()  # a dataset of files reads them all for this, so a bad one is named now
    return dataset


def without_ignored(labels: UInt8[Tensor, "*shape"], *ignored: int | None) -> UInt8[Tensor, "*shape"]:
    """A class that stands for no label, to the model or to the dataset, becomes `UNLABELLED`."""
    for index in {*ignored}:
        labels = labels if index is None else labels.masked_fill(labels == index, UNLABELLED)
    return labels


def batch_indices(step: int, batch_size: int, panoramas: int, seed: int) -> list[int]:
    """A step's part of an endless chain of shuffled epochs, so that every batch is full."""
    positions = range(step * batch_size, (step + 1) * batch_size)
    return [int(_epoch_order(seed, at // panoramas, panoramas)[at % panoramas]) for at in positions]


@lru_cache(maxsize=4)
def _epoch_order(seed: int, epoch: int, panoramas: int) -> np.ndarray:
    return np.random.default_rng([seed, _ORDER, epoch]).permutation(panoramas)


def batches(
    dataset: SphereDataset,
    config: TrainConfig,
    steps: range,
    device: torch.device,
    *,
    consistency: bool,
    team: Team,
    ignore_index: int | None = None,
) -> Iterator[Batch]:
    """This process's part of the augmented batch of each step, on the device."""
    mine = team.share(config.batch_size)
    indices = (batch_indices(step, config.batch_size, len(dataset), config.seed)[mine] for step in steps)
    render = getattr(dataset, "batch", None)
    stored = None if render else _load(dataset, indices, config.workers, device)

    for step in steps:
        rng = np.random.default_rng([config.seed, _AUGMENTATION, step])
        matrices = draw_rotations(rng, config)[mine]
        if render:  # it draws the turned scene itself, with no resampling
            sample = render(next(indices), matrices, device)
        else:
            assert stored is not None
            sample = next(stored)
            if config.flip or config.rotate != "none":
                sample = rotate_batch(sample, matrices)
        batch = Batch(
            sample.rgb, without_ignored(sample.labels, ignore_index, dataset.ignore_index), sample.up
        )
        if config.jitter:
            batch = batch._replace(rgb=jitter_colours(batch.rgb, draw_jitter(rng, config)[mine]))
        if consistency:
            rotation = random_rotations(
                1, np.random.default_rng([config.seed, _CONSISTENCY, step])
            ).as_matrix()
            batch = batch._replace(
                token_map=node_maps(dataset.rank - 1, rotation, device)[0],
                node_map=node_maps(dataset.rank, rotation, device)[0],
            )
        yield batch


def _load(
    dataset: SphereDataset, indices: Iterator[list[int]], workers: int | None, device: torch.device
) -> Iterator[Sample]:
    on_gpu = device.type == "cuda"
    loader = DataLoader(
        dataset,
        batch_sampler=indices,
        num_workers=(4 if on_gpu else 0) if workers is None else workers,
        pin_memory=on_gpu,
        generator=torch.Generator(),  # or the loader would draw from the global one
    )
    for sample in loader:
        yield Sample(*(field.to(device, non_blocking=True) for field in sample))
