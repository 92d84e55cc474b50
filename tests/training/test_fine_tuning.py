"""Starting from trained weights keeps what they know, and a run knows where it started."""

import copy
import json
from dataclasses import replace

import pytest
import torch

import so3uformer as so3
from so3uformer.cli import main
from tests.training.toy import CLASSES, Skies, resumable, toy_model, toy_train


def trained(seed=0):
    return toy_train(toy_model(seed=seed), steps=3).model


def stop_at(step):
    def callback(run):
        if run.step == step:
            raise KeyboardInterrupt

    return callback


def test_the_manuals_command_keeps_the_score(tmp_path):
    rooms = {split: so3.Rooms(3, max_tilt=0, split=split) for split in ("train", "test")}
    data = ["--data", str(so3.write_folder(tmp_path / "data", rooms, 192)), "--ignore", "255", "--level"]
    brief = ["--steps", "5", "--batch-size", "1", "--no-progress"]
    assert main(["train", *data, "--weights", "steered", "--out", str(tmp_path / "run"), *brief]) == 0
    scores = []
    for weights in "steered", str(tmp_path / "run/last.safetensors"):
        report = tmp_path / "report.json"
        assert main(["evaluate", weights, *data, "--rotations=0", "--no-tilt-curve", f"--json={report}"]) == 0
        scores.append(json.loads(report.read_text())["base_miou"])
    assert scores[1] > scores[0] - 3 > 50


@pytest.mark.parametrize("planar", [False, True])
def test_classes_that_match_by_name_keep_their_weights(planar):
    model = so3.PlanarUNet(so3.PlanarConfig(2, CLASSES, widths=(4, 4))) if planar else trained()
    model.encoder.requires_grad_(False)
    other, rgb = model.with_classes(["Sky", "cloud", "ground"]), Skies()[0].rgb
    torch.testing.assert_close(other.predict(rgb).logits[:, [0, 2]], model.predict(rgb).logits[:, [2, 0]])
    assert [p.requires_grad for p in other.parameters()] == [p.requires_grad for p in model.parameters()]
    assert model.config.classes == CLASSES
    with pytest.raises(ValueError, match="list of names"):
        model.with_classes("wall")


@pytest.mark.parametrize("config", [so3.ModelConfig, so3.PlanarConfig])
def test_only_the_indoor_unknown_is_ignored_by_default(config):
    assert config().ignore_index == 0 and config(classes=("wall", "floor")).ignore_index is None
    assert config(classes=("void", "floor"), ignore_index=0).ignore_index == 0


@pytest.mark.parametrize("side", ["model", "dataset"])
def test_a_class_that_either_side_ignores_is_neither_scored_nor_predicted(side):
    model = toy_model(ignore_index=0 if side == "model" else None)
    model.head.bias.data[0] = 100
    confusion = so3.evaluate(
        model, Skies(ignore_index=0 if side == "dataset" else None), 0, tilts=()
    ).confusion
    assert confusion.sum() and not confusion[0].any() and not confusion[:, 0].any()


def test_trained_weights_get_the_fine_tuning_rate(tmp_path):
    def rate(model, **settings):
        return toy_train(model, steps=1, **settings).config.learning_rate

    so3.save(toy_model(), tmp_path / "untrained")
    (copied := toy_model()).load_state_dict(trained().state_dict())
    (head_only := trained().requires_grad_(False)).head.requires_grad_(True)
    assert rate(toy_model()) == rate(so3.load(tmp_path / "untrained")) == rate(head_only) == 5e-3
    assert (
        rate(trained())
        == rate(copied)
        == rate(trained().with_classes(CLASSES), preset=so3.TrainConfig())
        == 3e-4
    )
    assert rate(trained(), learning_rate=so3.TrainConfig.learning_rate) == 5e-3
    assert rate(trained(), preset="paper") == 1e-4


def test_a_run_is_resumed_only_from_its_own_weights_or_new_ones(tmp_path):
    def start(seed=0):
        return trained(seed).with_classes(("ground", "haze", "sky", "never"))

    def go(model, out=tmp_path, **settings):
        data = Skies(classes=model.config.classes)
        return resumable(out, model, dataset=data, validation=replace(data, seed=1), **settings)

    stopped, unbroken = go(start(), callback=stop_at(4)).model, go(start(), None).model
    with pytest.raises(FileExistsError, match="started from other weights"):
        go(start(seed=1))
    with pytest.raises(ZeroDivisionError):
        go(stopped, callback=lambda run: 1 / (run.step - 8))
    last, new = so3.load(tmp_path / "last.safetensors"), toy_model(classes=stopped.config.classes)
    for model in last, stopped, start(), new:
        torch.testing.assert_close(go(model).model.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    with pytest.raises(FileExistsError, match="started from other weights"):
        go(start(seed=1))


def test_the_same_object_resumes_a_run_from_scratch_at_the_same_rate(tmp_path):
    model = resumable(tmp_path, callback=stop_at(4)).model
    assert resumable(tmp_path, model).model.head.weight.equal(resumable(None).model.head.weight)


@pytest.mark.parametrize("optimiser", ["muon", "adamw"])
def test_freezing_makes_another_run(tmp_path, optimiser):
    model = resumable(tmp_path, callback=stop_at(4), optimiser=optimiser).model
    model.encoder.requires_grad_(False)
    with pytest.raises(FileExistsError, match=r"encoder.* is frozen here"):
        resumable(tmp_path, model, optimiser=optimiser)


class NoUp(Skies):
    def __getitem__(self, index):
        return super().__getitem__(index)._replace(up=torch.zeros(3))


def test_up_is_reported_only_if_it_was_taught(tmp_path):
    rgb, taught = Skies()[0].rgb, trained()
    untaught = resumable(tmp_path, dataset=NoUp())
    stored = (so3.load(tmp_path / f"{name}.safetensors") for name in ("last", "best"))
    drifted, unweighted = toy_train(copy.deepcopy(taught), NoUp()), toy_train(up_weight=0)
    for model in untaught.model, untaught.best, *stored, drifted.model, unweighted.model:
        assert model.predict(rgb).up is None
    assert toy_train(untaught.model).model.predict(rgb).up is not None

    before = taught.predict(rgb).up
    taught.requires_grad_(False).head.requires_grad_(True)
    assert toy_train(taught, NoUp()).model.predict(rgb).up.equal(before)


def test_the_planar_model_is_fine_tuned_from_the_command_line(tmp_path):
    so3.save(so3.PlanarUNet(so3.PlanarConfig(2, widths=(4, 4))), tmp_path / "planar")
    options = ["--data", "earth", "--count", "1", "--steps", "1", "--no-progress"]
    assert main(["train", "--weights", str(tmp_path / "planar"), "--out", str(tmp_path), *options]) == 0
    assert so3.load(tmp_path / "last.safetensors").config.classes == so3.Earth.classes


def test_new_classes_learn_at_the_rate_for_new_weights():
    model = trained().with_classes(("a", "b", "c", "d"))
    stem = model.stem.bias.clone()
    toy_train(model, Skies(classes=model.config.classes), steps=1, schedule="constant", clip=0)
    # Adam's first step moves each parameter by its rate.
    assert model.head.bias.abs().max().item() == pytest.approx(5e-3, rel=0.01)
    assert (model.stem.bias - stem).abs().max().item() == pytest.approx(3e-4, rel=0.01)
