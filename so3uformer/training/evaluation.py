"""Base mIoU and the SO(3) stress test of section 4.1."""

import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from tqdm.auto import tqdm

from .. import limits
from ..datasets.base import SphereDataset
from ..geometry import as_matrix, random_rotations, stress_rotations
from ..modes import evaluating
from ..weights import load
from .batches import fit_dataset, without_ignored
from .config import Precision, check_choice
from .devices import Team, autocast, choose_device
from .domains import Nodes, Pixels
from .metrics import confusion_matrix, up_error
from .report import Report

Draw = Literal["paper", "uniform"]
TILTS = (15.0, 35.0, 60.0, 90.0, 135.0, 180.0)
_AXES_PER_TILT = 2
_POINTS_PER_BATCH = {"cpu": 2**15, "cuda": 2**21}  # a CPU's cache, or enough to keep a GPU busy


def evaluate(
    model: Any,
    dataset: SphereDataset,
    rotations: int | Rotation | Sequence[Any] = 30,
    *,
    draw: Draw = "paper",
    seed: int = 0,
    tilts: Sequence[float] = TILTS,
    afresh: bool = False,
    height: int | None = None,
    batch_size: int | None = None,
    device: str | None = None,
    precision: Precision = "float32",
    progress: bool = True,
) -> Report:
    """Score a model on a dataset as it is, and again under each of some rotations.

    Args:
        model: A model, or a name or path for `load`. With `height`, any equirectangular model. Every
            module that it calls is in eval mode meanwhile.
        dataset: It is resampled to the model's rank, and must have the model's classes.
        rotations: How many to draw, or the rotations themselves.
        draw: "paper" draws Euler angles as the paper does, which is not uniform on SO(3); "uniform" is.
        tilts: The angles, in degrees about horizontal axes, of the curve against tilt.
        afresh: Ray-cast `Rooms` again under each rotation, instead of resampling them.
        height: Call `model` on images (B, 3, height, 2·height) in [0, 1], and rotate and score those. It
            returns scores (B, classes, H, W) or labels (B, H, W).
        device: Where to move the model. By default it stays; one that is named goes to a GPU, if any.

    In a process group every process must call this: they share the panoramas, and all get the report.
    """
    weights = getattr(model, "origin", "as given")
    if isinstance(model, str | os.PathLike):
        model, weights, device = load(model), str(model), str(choose_device(device))
    if isinstance(model, nn.Module) and device is not None:
        model.to(choose_device(device))
    parameter = next(model.parameters(), None) if isinstance(model, nn.Module) else None
    place = choose_device(device or "cpu") if parameter is None else parameter.device

    domain = _domain(model, dataset, place, height)
    if afresh and not domain.draws:
        raise ValueError(f"afresh needs generated rooms; {type(dataset).__name__} can only be resampled")
    if batch_size is None:
        batch_size = min(max(_POINTS_PER_BATCH[place.type] // domain.areas.numel(), 1), 128)
    limits.whole_number("batch_size", batch_size, 1, limits.BATCH)
    stress, tilted = _stress_matrices(rotations, draw, seed), _tilt_matrices(tilts, seed)

    with evaluating(model):
        counts, areas, errors = _score(domain, [*stress, *tilted], afresh, batch_size, precision, progress)

    end = 1 + len(stress)
    config = getattr(model, "config", None)
    return Report(
        model=getattr(config, "name", None) or getattr(model, "__name__", type(model).__name__),
        weights=weights,
        data=f"{type(dataset).__name__}, {len(dataset)} panoramas, {domain.description}",
        method=f"{draw if isinstance(rotations, Integral) else 'given'} rotations, "
        + ("ray-cast afresh" if afresh else "resampled"),
        classes=tuple(dataset.classes),
        rotations=stress,
        confusions=counts[:end],
        area_confusions=areas[:end],
        up_errors=errors[:end],
        tilts=tuple(map(float, tilts)),
        tilt_confusions=counts[end:].reshape(len(tilts), _AXES_PER_TILT, *counts.shape[1:]),
    )


def _domain(model: Any, dataset: SphereDataset, device: torch.device, height: int | None) -> Nodes | Pixels:
    if height is not None:
        dataset.check_labelled()
        return Pixels(model, dataset, device, limits.whole_number("height", height, 2, 8192))
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{type(model).__name__} is not a model on the sphere; for an equirectangular one, give height="
        )
    return Nodes(model, fit_dataset(dataset, model.config), device)


def _score(
    domain: Nodes | Pixels,
    matrices: list[np.ndarray],
    afresh: bool,
    batch_size: int,
    precision: Precision,
    progress: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Confusions by count and by area, and errors of up: first unturned, then under each matrix."""
    team, device = Team.current(), domain.device
    panoramas, classes, views = len(domain.dataset), len(domain.dataset.classes), [None, *matrices]
    counts = torch.zeros(len(views), classes, classes, dtype=torch.int64, device=device)
    areas = torch.zeros_like(counts, dtype=torch.float64)
    errors = torch.zeros(len(views), panoramas, device=device)
    mine = range(panoramas)[team.share(panoramas)]
    hidden = not (progress and team.leads)

    with tqdm(desc="evaluate", total=len(mine) * len(views), disable=hidden, leave=False, delay=1) as bar:
        for start in range(0, len(mine), batch_size):
            indices = list(mine[start : start + batch_size])
            unturned = domain.load(indices)
            for view, matrix in enumerate(views):
                batch = unturned
                if matrix is not None:
                    batch = domain.load(indices, matrix) if afresh else domain.turn(unturned, matrix)
                with autocast(precision, device):
                    labels, up = domain.predict(batch.rgb)
                truth = without_ignored(batch.labels, *domain.ignored)
                counts[view] += confusion_matrix(labels, truth, classes)
                areas[view] += confusion_matrix(labels, truth, classes, domain.areas)
                error: Tensor | float = torch.nan if up is None else up_error(up, batch.up)
                errors[view, indices[0] : indices[-1] + 1] = error
                bar.update(len(indices))
    return team.sum(counts).cpu().numpy(), team.sum(areas).cpu().numpy(), team.sum(errors).cpu().numpy()


def _stress_matrices(rotations: Any, draw: Draw, seed: int) -> Float[np.ndarray, "rotations 3 3"]:
    check_choice("draw", draw, get_args(Draw))
    if isinstance(rotations, Integral):
        count = limits.whole_number("the number of rotations", rotations, 0, limits.ROTATIONS)
        rotations = (stress_rotations if draw == "paper" else random_rotations)(count, seed) if count else []
    if isinstance(rotations, Rotation):
        return rotations.as_matrix().reshape(-1, 3, 3)
    if not np.iterable(rotations):
        raise ValueError(f"rotations must be a whole number or some rotations, not {rotations!r}")
    if getattr(rotations, "shape", None) == (3, 3):
        rotations = [rotations]
    return np.array([as_matrix(rotation) for rotation in rotations]).reshape(-1, 3, 3)


def _tilt_matrices(tilts: Sequence[float], seed: int) -> Float[np.ndarray, "turns 3 3"]:
    """Each tilt about the same few horizontal axes, so that the curve is smooth."""
    if not all(0 <= tilt <= 180 for tilt in tilts):
        raise ValueError(f"tilts must be from 0 to 180 degrees, not {list(tilts)}")
    headings = np.random.default_rng(seed).uniform(0, np.pi) + np.arange(_AXES_PER_TILT) * np.pi / 2
    axes = np.stack([np.cos(headings), np.sin(headings), np.zeros_like(headings)], axis=-1)
    turns = [Rotation.from_rotvec(tilt * axis, degrees=True).as_matrix() for tilt in tilts for axis in axes]
    return np.array(turns).reshape(-1, 3, 3)
