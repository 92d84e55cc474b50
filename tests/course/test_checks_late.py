"""The checks of lessons 7 to 11 name each usual mistake, and accept right answers in other forms."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from sphereviz.exercises import ablation, full_run, gravity_lock, steering, your_data

Z = np.array([0.0, 0.0, 1.0])


def by_band(labels, band, top):
    return np.array([np.bincount(labels[:, band == b].ravel())[:top].argmax() for b in band])


def ious(n, overlap=1):
    with np.errstate(invalid="ignore"):
        return 100 * np.diag(n) / (n.sum(0) + n.sum(1) - overlap * np.diag(n))


def soft(m, epsilon):
    return m / np.sqrt(m @ m + epsilon**2)


def axis(up):
    return np.cross(up, Z) / np.linalg.norm(np.cross(up, Z))


def matches(colours, palette):
    return (colours[:, :, None] == palette).all(-1)


def within(index, count):
    return np.where(index < count, index, 0)


def count_by(key):
    return lambda train, val: sum(key(path) in set(map(key, train)) for path in val)


def room(path):
    return tuple(path.split("/")[-1].split("_")[2:4])


WRONG = [
    (gravity_lock.blind_guess, lambda x, band: by_band(x, band, 256), "UNLABELLED"),
    (gravity_lock.blind_guess, lambda x, band: by_band(x, np.arange(len(band)), 14), "node by node"),
    (gravity_lock.consistency, lambda a, z, i: (a - z).square().mean(), "turned first"),
    (gravity_lock.consistency, lambda a, z, i: (a[:, i] - z).square().mean(), "You turned z_rot"),
    (gravity_lock.consistency, lambda a, z, i: (a - z[:, i]).square().sum(), "the sum"),
    (gravity_lock.consistency, lambda a, z, i: (a - z[:, i]).square().mean(), "stopgrad"),
    (gravity_lock.consistency, lambda a, z, i: (a.detach() - z[:, i]).square().mean(), "wrong gradient"),
    (gravity_lock.consistency, lambda a, z, i: (a - z[:, i]).square().mean().item(), "no gradient"),
    (ablation.mean_iou, lambda n: ious(n).mean() / 100, "percent"),
    (ablation.mean_iou, lambda n: 100 * np.trace(n) / n.sum(), "share of nodes"),
    (ablation.mean_iou, lambda n: 100 * np.mean(np.diag(n) / n.sum(1)), "recall"),
    (ablation.mean_iou, lambda n: ious(n, overlap=0).mean(), "twice"),
    (ablation.mean_iou, lambda n: ious(n).mean(), "0/0"),
    (ablation.mean_iou, lambda n: np.nan_to_num(ious(n)).mean(), "left out"),
    (ablation.mean_iou, lambda n: ious(n)[n.sum(1) > 0].mean(), "does count"),
    (ablation.seed_noise, lambda s: np.sqrt(s.var(1).mean()), "ddof=1"),
    (ablation.seed_noise, lambda s: s.std(1, ddof=1).mean(), "root last"),
    (ablation.seed_noise, lambda s: s.std(ddof=1), "whole table"),
    (steering.invariant, lambda a, b: abs(a) * abs(b), "misses the angle"),
    (steering.invariant, lambda a, b: (a.conj() * b).real, "twice as fast"),
    (steering.invariant, lambda a, b: (a * a * b).real, "Conjugate"),
    (steering.invariant, lambda a, b: a.conj() ** 2 * b, "complex"),
    (steering.invariant, lambda a, b: a.real * b.real, "changes with the frame"),
    (steering.inferred_up, lambda v, p, w, e: soft((w * v) @ p, 0), "what ε is for"),
    (steering.inferred_up, lambda v, p, w, e: soft(v @ p / len(p), e), "area weights"),
    (steering.inferred_up, lambda v, p, w, e: soft((w * v) @ p, e), "not a sum"),
    (your_data.levelling, lambda u: Rotation.from_rotvec(-np.arccos(u[2]) * axis(u)), "wrong way"),
    (your_data.levelling, lambda u: Rotation.from_rotvec(np.arccos(u[2]) * np.cross(u, Z)), "Normalise"),
    (your_data.levelling, lambda u: Rotation.from_rotvec(np.arcsin(np.hypot(*u[:2])) * axis(u)), "arcsin"),
    (your_data.levelling, lambda u: np.eye(3), "scipy Rotation"),
    (your_data.mask_ids, lambda c, p: matches(c, p).argmax(-1), "class 0"),
    (your_data.mask_ids, lambda c, p: abs(c[:, :, None] - p.astype(int)).sum(-1).argmin(-1), "nearest"),
    (your_data.mask_ids, lambda c, p: (c[:, :, None] == p).any(-1).argmax(-1), "all three"),
    (your_data.keeps_climate, lambda m: np.isclose(m[2, 2], 1), "mirror in the equator"),
    (your_data.keeps_climate, lambda m: True, "tilt of 10°"),
    (full_run.instance_index, lambda c, n: c[..., 0] * 65536 + c[..., 1] * 256 + c[..., 2], "uint8"),
    (full_run.instance_index, lambda c, n: c[..., 0] << 16 | c[..., 1] << 8 | c[..., 2], "Only blue"),
    (full_run.instance_index, lambda c, n: within(c @ [1, 256, 65536], n), "backwards"),
    (full_run.instance_index, lambda c, n: c @ [65536, 256, 1], "no data"),
    (full_run.instance_index, lambda c, n: within(c @ [65536, 256, 1], n + 1), "count - 1"),
    (full_run.leaked, count_by(str), "compare the rooms"),
    (full_run.leaked, count_by(room), "area 2"),
    (full_run.leaked, count_by(lambda path: (path[:6], room(path)[0])), "Keep the number"),
]

OTHER_RIGHT = [
    (gravity_lock.blind_guess, lambda x, band: by_band(x, band, 14)),
    (gravity_lock.consistency, lambda a, z, i: torch.nn.functional.mse_loss(a, z.detach()[:, i])),
    (ablation.mean_iou, lambda n: np.nanmean(ious(n))),
    (steering.invariant, lambda a, b: np.cos(np.angle(b) - 2 * np.angle(a))),
    (steering.invariant, lambda a, b: abs(a * a + b)),
    (your_data.levelling, lambda u: Rotation.from_euler("z", 1) * Rotation.align_vectors(Z, u)[0]),
    (your_data.keeps_climate, lambda m: np.allclose(m[2, :2], 0)),
    (full_run.leaked, count_by(lambda path: (path[:6], room(path)))),
]


@pytest.mark.parametrize(("check", "answer", "words"), WRONG, ids=[words for *_, words in WRONG])
def test_a_usual_mistake_is_explained(check, answer, words):
    verdict = check(answer)
    assert verdict.status == "wrong" and words in verdict.message


@pytest.mark.parametrize(("check", "answer"), OTHER_RIGHT)
def test_another_right_answer_passes(check, answer):
    assert check(answer).status == "right"
