"""The base score, and the SO(3) stress test of section 4.1."""

import os
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from .. import limits
from ..geometry import as_matrices, random_rotations, stress_rotations
from ..models.base import Model, as_model
from ..models.files import load
from ..modes import evaluating
from ..progress import progress_bar
from ..tasks.metrics import up_error
from ..tasks.report import Report
from .config import Precision, check_choice
from .devices import Team, autocast, choose_device
from .domains import Domain, Nodes, Pixels
from .feed import no_label

Draw = Literal["paper", "uniform", "published"]
TILTS = (15.0, 35.0, 60.0, 90.0, 135.0, 180.0)
_AXES_PER_TILT = 2
_PUBLISHED_SEED = 125
_POINTS_PER_BATCH = {"cpu": 2**15, "cuda": 2**21}  # a CPU's cache, or enough to keep a GPU busy


def evaluate(
    model: Model | str | os.PathLike[str] | Callable[[Tensor], Any],
    dataset: Any,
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
        dataset: A `SphereDataset`, which is resampled to the model's rank, or any torch dataset of (x, y).
        rotations: How many to draw, or the rotations themselves.
        draw: "paper" draws Euler angles as the paper describes, which is not uniform on SO(3); "uniform" is.
            "published" takes no seed: its first ten are the very rotations behind the paper's tables.
        tilts: The angles, in degrees about horizontal axes, of the curve against tilt.
        afresh: Ray-cast `Rooms` again under each rotation, instead of resampling them.
        height: Call `model` on images (B, 3, height, 2·height) in [0, 1], and rotate and score those. It
            returns scores (B, classes, H, W) or labels (B, H, W).
        device: Where to move the model. By default it stays; one that is named goes to a GPU, if any.

    In a process group every process must call this: they share the panoramas, and all get the report.
    """
    weights = "as given"
    if isinstance(model, str | os.PathLike):
        model, weights, device = load(model), str(model), str(choose_device(device))
    elif isinstance(model, Model):
        weights = model.origin
    if isinstance(model, nn.Module) and device is not None:
        model.to(choose_device(device))
    parameter = next(model.parameters(), None) if isinstance(model, nn.Module) else None
    place = choose_device(device or "cpu") if parameter is None else parameter.device

    domain: Domain
    if height is not None:
        domain = Pixels(model, dataset, place, limits.whole_number("height", height, 2, 8192))
    else:
        try:
            model = as_model(model)
        except ValueError as error:
            raise ValueError(f"{error}; for an equirectangular one, give height=") from None
        domain = Nodes(model, dataset, place)
    if afresh and not domain.dataset.drawer():
        raise ValueError(f"afresh needs generated rooms; {domain.dataset.name} can only be resampled")
    if batch_size is None:
        batch_size = min(max(_POINTS_PER_BATCH[place.type] // len(domain.areas), 1), 128)
    limits.whole_number("batch_size", batch_size, 1, limits.BATCH)
    stress, tilted = _stress_matrices(rotations, draw, seed), _tilt_matrices(tilts, seed)

    with evaluating(model):
        tallies, errors = _score(domain, [*stress, *tilted], afresh, batch_size, precision, progress)

    domain.check(tallies[0])
    end = 1 + len(stress)
    return domain.task.report(
        model=model.config.name
        if isinstance(model, Model)
        else getattr(model, "__name__", type(model).__name__),
        weights=weights,
        data=f"{domain.dataset.name}, {len(domain.dataset)} panoramas, {domain.description}",
        method=f"{draw if isinstance(rotations, Integral) else 'given'} rotations, "
        + ("ray-cast afresh" if afresh else "resampled"),
        task=domain.task,
        rotations=stress,
        tallies=tallies[:end],
        up_errors=errors[:end],
        tilts=tuple(map(float, tilts)),
        tilt_tallies=tallies[end:].reshape(len(tilts), _AXES_PER_TILT, *tallies.shape[1:]),
    )


def _score(
    domain: Domain,
    matrices: list[np.ndarray],
    afresh: bool,
    batch_size: int,
    precision: Precision,
    progress: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The task's tallies and the errors of up: first unturned, then under each matrix."""
    team, device, task = Team.current(), domain.device, domain.task
    panoramas, views = len(domain.dataset), [None, *matrices]
    mine = range(panoramas)[team.share(panoramas)]
    scored = mine or range(1)  # a process with no panorama still has to find the shape of a tally
    tallies: list[Any] = [0] * len(views)
    errors = torch.zeros(len(views), panoramas, device=device)
    has_target, hidden = False, not (progress and team.leads)

    with progress_bar(
        desc="evaluate", total=len(scored) * len(views), disable=hidden, leave=False, delay=1
    ) as bar:
        for start in range(0, len(scored), batch_size):
            indices = list(scored[start : start + batch_size])
            unturned = domain.load(indices)
            has_target = has_target or task.has_target(unturned.labels)
            for view, matrix in enumerate(views):
                batch = unturned
                if matrix is not None:
                    batch = domain.load(indices, matrix) if afresh else domain.turn(unturned, matrix)
                with autocast(precision, device):
                    answers, up = domain.predict(batch.rgb)
                tallies[view] += torch.as_tensor(
                    task.tally(answers, batch.labels, domain.areas), device=device
                ).double()
                errors[view, indices[0] : indices[-1] + 1] = (
                    torch.nan if up is None else up_error(up, batch.up)
                )
                bar.update(len(indices))
    results = torch.stack(tallies), errors, torch.tensor(float(has_target), device=device)
    added, errors, labelled = (team.sum(x if mine else torch.zeros_like(x)) for x in results)
    if not labelled:
        raise no_label(domain.dataset)
    return added.cpu().numpy(), errors.cpu().numpy()


def _stress_matrices(rotations: Any, draw: Draw, seed: Any) -> Float[np.ndarray, "rotations 3 3"]:
    check_choice("draw", draw, get_args(Draw))
    if isinstance(rotations, Real):
        count = limits.whole_number("the number of rotations", rotations, 0, limits.ROTATIONS)
        if draw == "published":
            draw, seed = "paper", np.random.RandomState(_PUBLISHED_SEED)
        rotations = (stress_rotations if draw == "paper" else random_rotations)(count, seed) if count else []
    return as_matrices(rotations)


def _tilt_matrices(tilts: Sequence[float], seed: int) -> Float[np.ndarray, "turns 3 3"]:
    """Each tilt about the same few horizontal axes, so that the curve is smooth."""
    if not all(0 <= tilt <= 180 for tilt in tilts):
        raise ValueError(f"tilts must be from 0 to 180 degrees, not {list(tilts)}")
    headings = np.random.default_rng(seed).uniform(0, np.pi) + np.arange(_AXES_PER_TILT) * np.pi / 2
    axes = np.stack([np.cos(headings), np.sin(headings), np.zeros_like(headings)], axis=-1)
    turns = [Rotation.from_rotvec(tilt * axis, degrees=True).as_matrix() for tilt in tilts for axis in axes]
    return np.array(turns).reshape(-1, 3, 3)
