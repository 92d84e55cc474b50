"""Any module, any task and any dataset of pairs train, resume, score and reload."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import Subset, TensorDataset

import so3uformer as so3
from tests.training import own
from tests.training.own import KINDS, Flow, own_model, own_train, pairs
from tests.training.test_fine_tuning import stop_at
from tests.training.toy import CLASSES, Skies, toy_model, toy_train


@pytest.mark.parametrize(
    ("kind", "metric", "low", "high"),
    [
        ("classification", "accuracy", 100, 100),
        ("regression", "RMSE", 0, 0.25),
        ("segmentation", "mIoU", 95, 100),
        ("flow", "mean gap", 0, 0.05),
    ],
)
def test_it_learns_and_holds_under_rotation(kind, metric, low, high):
    rate = 0.1 if kind in ("flow", "segmentation") else 0.01
    run = own_train(kind, steps=80, validate_every=20, learning_rate=rate)
    report = so3.evaluate(run.model, pairs(kind, 8, seed=2), so3.icosphere(0).symmetries[[5, 40]], tilts=[90])
    assert report.metric == metric and low <= report.base <= high and low <= report.so3 <= high
    assert run.best_record[run.score_keys[0]] == (max if low else min)(run.curve(run.score_keys[0])[1])
    assert metric in str(report) and json.loads(report.to_json())[run.score_keys[0]] == report.base


def test_scores_are_their_definitions():
    model, data = own_model("regression"), pairs("regression", 5)
    errors = np.concatenate([model.predict(x).values[:, 0] - y for x, y in data])
    scores = so3.evaluate(model, data, 0, tilts=(), batch_size=2).scores
    assert (scores["RMSE"][0], scores["MAE"][0]) == pytest.approx(
        (np.nanmean(errors**2) ** 0.5, np.nanmean(abs(errors)))
    )
    model, data = own_model("classification"), pairs("classification", 7)
    right = [model.predict(x[:, None]).labels == y for x, y in data]
    assert so3.evaluate(model, data, 0, tilts=()).base == pytest.approx(100 * np.mean(right))


@pytest.mark.parametrize("kind", KINDS)
def test_it_resumes_exactly_and_reopens(kind, tmp_path):
    own_train(kind, out=tmp_path, callback=stop_at(4))
    assert so3.open_run(tmp_path).interrupted
    resumed, unbroken = own_train(kind, own_model(kind, seed=1), out=tmp_path), own_train(kind)
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)

    bare = so3.open_run(tmp_path)
    assert (bare.history, bare.steps, repr(bare)) == (resumed.history, 6, repr(resumed))
    assert (bare.model is None) == (kind != "regression") and bare.config.recipe() == resumed.config.recipe()
    needs = {} if kind == "regression" else {"module": own_model(kind, seed=2).module}
    reopened = so3.open_run(tmp_path, **needs, task=Flow() if kind == "flow" else None)
    for found, expected in (reopened.model, resumed.model), (reopened.best, resumed.best):
        torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=0)
        assert found.task.settings() == expected.task.settings() and found.is_trained


def test_two_processes_in_two_parts_each_follow_one_process(tmp_path):
    processes = [subprocess.Popen([sys.executable, own.__file__, job, tmp_path]) for job in "01"]
    try:
        alone = own.curves()
        assert [process.wait(120) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    for job in "01":
        torch.testing.assert_close(torch.load(tmp_path / f"{job}.pt"), alone, rtol=1e-3, atol=0)


def test_a_file_needs_the_module_and_the_task_that_it_was_saved_with(tmp_path):
    so3.save(own_model("flow"), tmp_path / "flow")
    so3.save(
        so3.SphereModel(torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.ReLU()), 2, so3.Regression()),
        tmp_path / "relu",
    )
    for name, options, cause in [
        ("flow", {"task": Flow()}, "module="),
        ("flow", {"module": own.Radial()}, "task="),
        ("flow", {"module": own.Radial(), "task": so3.Regression(3)}, "unlike the one"),
        ("flow", {"module": torch.nn.Linear(1, 3), "task": Flow()}, "is missing"),
        ("relu", {"module": torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.GELU())}, "GELU, not ReLU"),
    ]:
        with pytest.raises(ValueError, match=cause):
            so3.load(tmp_path / name, **options)


def test_another_module_or_other_pairs_are_another_run(tmp_path):
    own_train("classification", out=tmp_path)
    (changed := own_model("classification")).module[1].attention.bias = so3.nn.GaugeBias(2, 2, pooled=1)
    with pytest.raises(FileExistsError, match="other layers"):
        own_train("classification", changed, out=tmp_path)
    with pytest.raises(FileExistsError, match="validation is"):
        own_train("classification", out=tmp_path, validation=pairs("classification", 5, seed=9))


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        ("segmentation", "regression", "use so3.Regression"),
        ("regression", "segmentation", "targets are floats"),
        ("classification", "segmentation", "one class for each panorama"),
        ("segmentation", [(np.zeros((162, 5)), np.full(162, 256))], "label 256"),
        ("segmentation", [(np.zeros((162, 4)), np.zeros(162, int))], "cannot take inputs"),
        ("segmentation", [(np.zeros((42, 5)), np.zeros(42, int))], "at rank 1"),
        ("segmentation", [{"x": 1}], "is a pair"),
        ("regression", [(np.zeros((162, 5)), np.full(162, np.nan))], "has a label"),
        ("regression", so3.Rooms(1), "dataset has classes"),
    ],
    ids=range(9),
)
def test_data_that_does_not_fit_the_task_is_refused(model, data, cause, tmp_path):
    data = pairs(data) if isinstance(data, str) else data
    with pytest.raises(ValueError, match=cause):
        so3.train(own_model(model), data, steps=1, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_class_is_mirrored_only_if_the_task_says_so():
    def signs(**options):
        seen, model = (
            [],
            so3.SphereModel(
                own_model("classification").module[1:], 2, so3.Classification(["b", "d"], **options)
            ),
        )
        model.module.register_forward_pre_hook(
            lambda _, args: seen.extend(np.sign(np.linalg.det(own.POINTS.T @ args[0][..., :3])))
        )
        so3.train(model, [(np.pad(own.POINTS, ((0, 0), (0, 5))), 0)], steps=4, progress=False)
        return set(seen)

    assert signs() == {1} and signs(mirrors=True) == {-1, 1}


def test_an_overridden_sample_is_the_one_that_is_used():
    class Floors(so3.Rooms):
        def __getitem__(self, index):
            sample = super().__getitem__(index)
            return sample._replace(labels=torch.full_like(sample.labels, 9))

    model = so3.build("paper", "tiny", rank=2, widths=(8, 8))
    so3.train(model, Floors(2), steps=20, learning_rate=0.05, progress=False)
    assert so3.evaluate(model, Floors(2), 1, tilts=()).so3 == 100
    assert (
        so3.evaluate(lambda images: images[:, 0].long() * 0 + 9, Floors(1), 0, height=8, tilts=()).base == 100
    )
    assert Floors(2, rank=2).fingerprint != so3.Rooms(2, rank=2).fingerprint


def test_subsets_sums_and_tensors_are_datasets():
    model, rooms = so3.build("paper", "tiny", rank=2, widths=(8, 8)), so3.Rooms(4)

    def confusions(data, **options):
        return so3.evaluate(model, data, 1, tilts=(), **options).confusions

    first_two = TensorDataset(*rooms.at_rank(2).batch([0, 1])[:2])
    assert (confusions(Subset(rooms, [0, 1])) == confusions(so3.Rooms(2))).all()
    assert (confusions(first_two) == confusions(so3.Rooms(2))).all()
    assert (confusions(first_two + Subset(rooms, [2, 3])) == confusions(rooms)).all()
    assert (confusions(Subset(rooms, [0, 1]), afresh=True) == confusions(so3.Rooms(2), afresh=True)).all()
    with pytest.raises(ValueError, match="but the dataset has"):
        so3.evaluate(toy_model(), Subset(rooms, [0]))


@pytest.mark.parametrize("wrap", [lambda data: data, lambda data: Subset(data, range(3))])
def test_a_perfect_model_scores_100_whatever_lies_under_the_ignored_class(wrap):
    perfect = torch.nn.Linear(3, 4)
    perfect.load_state_dict({"weight": torch.eye(4, 3), "bias": torch.zeros(4)})
    model = so3.SphereModel(perfect, 2, so3.SemanticSegmentation(CLASSES))
    assert so3.evaluate(model, wrap(Skies(ignore_index=1)), 2).so3 == 100


@pytest.mark.parametrize("kind", ["planar", "module", "none"])
def test_checkpoint_blocks_recomputes_or_is_refused(kind):
    if kind == "none":
        with pytest.raises(ValueError, match="checkpoint_blocks needs"):
            own_train("flow", checkpoint_blocks=True)
        return
    calls = []
    for recompute in False, True:
        if kind == "planar":
            model = so3.PlanarUNet(so3.PlanarConfig(2, CLASSES, widths=(4, 4)))
            inner, train = model.encoder[0][0], toy_train
        else:
            model = own_model("classification")
            inner, train = (
                model.module[1].norm1,
                lambda model, **options: own_train("classification", model, **options),
            )
        inner.register_forward_pre_hook(lambda *_, recompute=recompute: calls.append(recompute))
        train(model, steps=1, checkpoint_blocks=recompute)
    assert calls.count(True) == calls.count(False) + 1


def test_a_wrapped_module_segments_a_photograph():
    grey = torch.nn.Linear(1, 2)
    grey.load_state_dict({"weight": torch.tensor([[-1.0], [1]]), "bias": torch.tensor([0.5, -0.5])})
    picture = np.repeat(so3.pixel_directions(32)[..., 2:] / 2 + 0.5, 3, axis=2)
    labels = so3.segment(
        picture, so3.SphereModel(grey, 3, so3.SemanticSegmentation(["dark", "light"]))
    ).labels
    assert labels[:16].all() and not labels[16:].any()
    with pytest.raises(ValueError, match="a class for each node"):
        so3.segment(picture, own_model("classification"))


@pytest.mark.parametrize("kind", ["segmentation", "regression"])
def test_masked_targets_are_no_targets(kind):
    model, ((x, y),) = own_model(kind), pairs(kind, 1)
    hidden = np.arange(162) % 2 == 0
    masked, marked = (
        np.ma.masked_array(np.where(hidden, 9999, y), hidden),
        np.where(hidden, np.nan if kind == "regression" else 255, y),
    )
    assert so3.evaluate(model, [(x, masked)], 1).scores == so3.evaluate(model, [(x, marked)], 1).scores
