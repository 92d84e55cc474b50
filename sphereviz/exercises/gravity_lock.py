"""Lesson 7: the latitude shortcut, and the consistency loss."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import so3uformer as so3

from .verdict import Wrong, check, expect

_RANK, _BANDS = 3, 12


def _surfaces(split: str) -> np.ndarray:
    labels = so3.Rooms(40, rank=_RANK, max_tilt=0, split=split).batch(range(40)).labels.numpy().astype(int)
    kept = [so3.INDOOR_CLASSES.index(name) for name in ("floor", "wall", "ceiling")]
    return np.where(np.isin(labels, kept), labels, so3.UNLABELLED)


def _commonest(labels: np.ndarray, groups: np.ndarray, classes: int) -> np.ndarray:
    """For each node, the commonest label below `classes` in its group of nodes."""
    counts = np.zeros((groups.max() + 1, 256), int)
    np.add.at(counts, (groups, labels), 1)
    return counts[:, :classes].argmax(axis=1)[groups]


@check("Loop over the bands. np.bincount(...).argmax() is the commonest value.")
def blind_guess(f: Callable[..., Any]) -> str:
    """Exercise 7.1: the commonest class of each band of latitude."""
    classes, none = len(so3.INDOOR_CLASSES), so3.UNLABELLED
    labels = np.array([[9, none, 12, 4, 4, 9], [9, none, none, 4, 12, 12], [12, 9, none, 9, 12, 4]])
    band = np.array([0, 0, 0, 1, 1, 1])
    mistakes = {
        f"A band came out as {none}, which is no class: drop the UNLABELLED nodes before you count.": (
            _commonest(labels, band, 256)
        ),
        "You vote node by node. Pool all the nodes of a band, so that the whole band gets one class.": (
            _commonest(labels, np.arange(len(band)), classes)
        ),
    }
    hint = "For each band, count the labels of its nodes in all rooms (np.bincount), and take the argmax."
    expect(f(labels.copy(), band), _commonest(labels, band, classes), hint, mistakes)

    height = so3.icosphere(_RANK).points[:, 2]
    band = np.digitize(np.arcsin(height), np.linspace(-np.pi / 2, np.pi / 2, _BANDS + 1)[1:-1] + 1e-6)
    seen, unseen = _surfaces("train"), _surfaces("test")
    guess = _commonest(seen, band, classes)
    expect(f(seen, band), guess, hint)
    flipped = unseen[:, so3.rotation_map(_RANK, so3.yaw_pitch_roll(roll=180))]
    level, turned = (so3.mean_iou(np.broadcast_to(guess, t.shape), t, classes) for t in (unseen, flipped))
    return (
        f"Without seeing one pixel, it scores about {5 * round(level / 5)} mIoU on unseen level rooms, and "
        f"about {5 * round(turned / 5)} upside down, on those three classes."
    )


@check("z[:, idx_img] turns the logits, and .detach() is stopgrad.")
def consistency(f: Callable[..., Any]) -> str:
    """Exercise 7.2: Eq. 19, with the target of Eq. 18."""
    generator = torch.Generator().manual_seed(0)
    z_rot, z = (torch.randn(2, 42, 5, generator=generator).requires_grad_() for _ in range(2))
    index = torch.tensor(so3.rotation_map(1, so3.yaw_pitch_roll(40, 50, 60)))
    answer = f(z_rot, z, index)
    with torch.no_grad():
        squares = (z_rot - z[:, index]).square()
        mistakes = {
            "You compare the two answers as they are. z must be turned first, by idx_img.": (
                (z_rot - z).square().mean()
            ),
            "You turned z_rot, which already answers the turned picture. Turn z.": (
                (z_rot[:, index] - z).square().mean()
            ),
            "That is the sum. Eq. 19 is a mean, so that λ suits any mesh.": squares.sum(),
            "Eq. 19 divides by the number of classes too.": squares.sum(2).mean(),
            "That is the root of the mean square. Eq. 19 takes no root.": squares.mean().sqrt(),
        }
        truth = so3.consistency_loss(z_rot, z, index).item()
    hint = "Index the node axis of z with idx_img, subtract that from z_rot, square, and take the mean."
    expect(answer, truth, hint, {why: value.item() for why, value in mistakes.items()})
    if not getattr(answer, "requires_grad", False):
        raise Wrong("The value is right, but no gradient reaches z_rot. Return a tensor, and detach z alone.")
    pupil, teacher = torch.autograd.grad(answer, (z_rot, z), allow_unused=True)
    if pupil is None:
        raise Wrong("The value is right, but you stopped the wrong gradient: z_rot is the one that learns.")
    if teacher is not None:
        raise Wrong("The value is right, but the gradient also reaches z. Eq. 18's stopgrad is `.detach()`.")
    return "The value is that of so3.consistency_loss, and only the turned branch gets a gradient."
