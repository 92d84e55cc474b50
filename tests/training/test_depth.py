import numpy as np
import pytest
import torch
from torch.utils.data import Subset

import so3uformer as so3
from so3uformer.tasks.depth import berhu

SMALL = {"rank": 3, "widths": (16, 32)}


def depths(seed):
    metres = np.random.default_rng(seed).lognormal(1, 0.3, (3, 42, 1))
    return torch.tensor(metres)


def test_berhu_is_the_formula_of_laina_et_al():
    answers, truth = depths(0).requires_grad_(), depths(1)
    truth[0, :9] = truth[2] = torch.nan
    terms = []
    for errors in (answers - truth).detach().abs().numpy()[:2]:
        errors = errors[~np.isnan(errors)]
        c = errors.max() / 5
        terms += [*np.where(errors <= c, errors, (errors**2 + c**2) / (2 * c))]
    loss = berhu(answers, truth).value()
    assert loss.item() == pytest.approx(np.mean(terms))
    (gradient,) = torch.autograd.grad(loss, answers)
    assert torch.equal(gradient.sign(), (answers - truth).nan_to_num().sign())


def test_the_scores_are_the_usual_four():
    task, answers, truth = so3.Depth(), depths(0), depths(1)
    truth[0, :3, 0] = torch.tensor([torch.nan, 0, torch.inf])
    scores = task.scores(task.tally(answers, task.targets(truth, 42), torch.ones(42)).numpy())
    a, t = answers.numpy().ravel()[3:], truth.numpy().ravel()[3:]
    assert scores == pytest.approx(
        {
            "MAE": abs(a - t).mean(),
            "MRE": (abs(a - t) / t).mean(),
            "RMSE": np.sqrt(((a - t) ** 2).mean()),
            "delta1": 100 * (np.maximum(a / t, t / a) < 1.25).mean(),
        }
    )


def test_a_rooms_floor_is_a_plane_below_the_camera_at_any_tilt():
    rooms, turn = so3.Rooms(6, rank=4, max_tilt=180), so3.yaw_pitch_roll(10, 50, 20)
    for index in range(len(rooms)):
        (rgb, labels, up), measured = rooms.sample(index, turn), rooms.with_depth().sample(index, turn)
        drops = -(measured.labels.numpy() * (so3.icosphere(4).points @ up.numpy()))[labels == 9]
        assert 0.5 < np.median(drops) < 2.5 and np.ptp(np.quantile(drops, [0.05, 0.95])) < 0.05  # rugs
        assert torch.equal(rgb, measured.rgb)
    assert rooms.classes and rooms.with_depth().fingerprint != rooms.fingerprint


def test_a_depth_model_learns_from_rooms_as_they_are_and_is_saved(tmp_path):
    torch.manual_seed(0)
    model, test = so3.build("baseline", "tiny", task=so3.Depth(), **SMALL), so3.Rooms(2, max_tilt=0)
    before = so3.evaluate(model, test, 0, tilts=()).base
    run = so3.train(model, Subset(test, [1, 0]), steps=80, batch_size=2, progress=False)
    assert "berhu" in run.history[-1]
    so3.save(model, tmp_path / "depth.safetensors")
    report = so3.evaluate(tmp_path / "depth.safetensors", test, 1, tilts=(), afresh=True)
    assert report.metric == "MAE" and report.base < 0.7 * before
    assert model.predict(test.at_rank(3)[0].rgb).values.min() > 0


def test_an_ablation_of_depth_shows_its_own_metric_and_joins_no_other(tmp_path):
    settings = {"rows": ["baseline", "planar"], "overrides": SMALL, "steps": 1, "rotations": 1}
    results = so3.ablate(so3.Rooms(4), so3.Rooms(1, split="test"), tmp_path, task=so3.Depth(), **settings)
    assert "SO(3) MAE" in repr(results) and len(results.scores("so3_delta1")) == 2
    with pytest.raises(FileExistsError):
        so3.ablate(so3.Rooms(4), so3.Rooms(1, split="test"), tmp_path, **settings)
