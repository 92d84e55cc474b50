import errno
import json
import os
import signal
import subprocess
import sys

import pytest
import torch

import so3uformer as so3
from so3uformer.training.config import configure
from tests.training import toy
from tests.training.toy import Skies, resumable, toy_model, toy_train


def assert_same_weights(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)


def untimed(history):
    return [{name: value for name, value in record.items() if name != "seconds"} for record in history]


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_learns_labels_and_up(precision):
    settings = {"steps": 80, "learning_rate": 1e-2, "precision": precision, "validation_rotations": 1}
    run = toy_train(toy_model(rank=3), Skies(30), validation=Skies(6, seed=1), validate_every=80, **settings)
    last = run.history[-1]
    assert last["loss"] < run.history[0]["loss"] / 4
    assert last["base_miou"] > 80 and last["so3_miou"] > 75 and last["up_error"] < 15


def test_the_callback_the_files_and_the_reports_agree(tmp_path):
    seen = []
    run = resumable(tmp_path / "résumé 训练", log_every=5, callback=lambda run: seen.append(run.step))
    assert seen == run.curve("loss")[0] == [4, 5, 8, 10, 12]
    steps, scores = run.curve("base_miou")
    assert steps == [4, 8, 12] and run.best_record["base_miou"] == max(scores)
    assert [json.loads(line) for line in (run.out / "metrics.jsonl").read_text().splitlines()] == run.history
    assert_same_weights(so3.load(run.out / "last.safetensors"), run.model)
    assert_same_weights(so3.load(run.out / "best.safetensors"), run.best)
    best, last = (so3.evaluate(model, Skies(3, seed=1), 0, tilts=()) for model in (run.best, run.model))
    assert (best.base_miou, last.base_miou) == (max(scores), scores[-1])
    assert best.weights.startswith("best on validation") and last.weights == "last, step 12 of 12"


def test_the_best_weights_outlive_worse_ones(tmp_path):
    def ruin(run):
        if run.step == 40:
            run.model.head.weight.data.neg_()

    run = resumable(tmp_path, steps=44, learning_rate=1e-2, callback=ruin)
    assert run.best_record["step"] <= 40
    kept = so3.evaluate(tmp_path / "best.safetensors", Skies(3, seed=1), 0, tilts=(), device="cpu")
    assert kept.base_miou == run.best_record["base_miou"] > run.history[-1]["base_miou"] + 20
    assert kept.weights.endswith("best.safetensors")


def test_a_run_killed_while_saving_resumes_to_the_same_weights(tmp_path):
    killed = subprocess.run([sys.executable, toy.__file__, "die", tmp_path / "killed"], check=False)
    assert killed.returncode == -signal.SIGKILL
    seen = []
    resumed = resumable(tmp_path / "killed", toy_model(seed=1), callback=lambda run: seen.append(run.step))
    unbroken = resumable(None)
    assert seen == [6, 8, 10, 12]
    assert_same_weights(resumed.model, unbroken.model)
    assert_same_weights(resumed.best, unbroken.best)
    assert untimed(resumed.history) == untimed(unbroken.history)
    assert len((tmp_path / "killed" / "metrics.jsonl").read_text().splitlines()) == 6
    assert not list((tmp_path / "killed").glob(".*.partial"))


def test_an_interrupt_in_mid_step_keeps_the_run_and_resumes_exactly(tmp_path):
    model, passes = toy_model(), iter(range(1000))
    model.head.weight.register_hook(
        lambda _: signal.raise_signal(signal.SIGINT) if next(passes) == 4 else None
    )
    run = resumable(tmp_path, model)
    assert run.interrupted and run.step == 3 and run.curve("loss")[0] == [2, 3]
    assert_same_weights(so3.load(tmp_path / "last.safetensors"), model)
    assert_same_weights(resumable(tmp_path, toy_model(seed=1)).model, resumable(None).model)


def test_a_finished_run_is_read_back_and_another_is_refused(tmp_path):
    first = resumable(tmp_path)
    again = resumable(tmp_path, toy_model(seed=1), accumulate=3, callback=pytest.fail)
    assert_same_weights(again.model, first.model)
    before = contents(tmp_path)
    for change, cause in [
        ({"steps": 13}, "steps is 12 there and 13 here"),
        ({"dataset": Skies(8)}, "dataset is"),
        ({"model": toy_model(quadrature=False)}, "model.quadrature"),
    ]:
        with pytest.raises(FileExistsError, match=cause):
            resumable(tmp_path, **change)
    assert contents(tmp_path) == before


def test_other_peoples_files_and_a_folder_in_use_are_refused(tmp_path):
    for name in ("best.safetensors", "run.json"):
        (folder := tmp_path / name).mkdir()
        (folder / name).write_text("[1]")
        with pytest.raises(FileExistsError, match="another run"):
            toy_train(out=folder)
        assert contents(folder) == {name: b"[1]"}
    with pytest.raises(FileExistsError, match="another process"):
        toy_train(out=tmp_path / "busy", callback=lambda run: toy_train(out=run.out))


def test_a_damaged_checkpoint_is_named(tmp_path):
    toy_train(out=tmp_path, steps=2)
    os.truncate(tmp_path / "checkpoint.pt", 1000)
    with pytest.raises(ValueError, match=r"checkpoint\.pt is damaged"):
        toy_train(out=tmp_path, steps=2)


def test_a_non_finite_loss_stops_the_run_with_its_checkpoint_intact(tmp_path):
    def poison(run):
        if run.step == 6:
            run.model.head.bias.data.fill_(torch.inf)

    with pytest.raises(FloatingPointError, match="at step 7; the checkpoint of step 6 is intact"):
        resumable(tmp_path, callback=poison)
    assert_same_weights(resumable(tmp_path).model, resumable(None).model)


def test_only_as_many_bad_steps_as_allowed_are_skipped():
    class OneBad(Skies):
        def __getitem__(self, index):
            sample = super().__getitem__(index)
            return sample._replace(rgb=sample.rgb * torch.nan) if index == 0 else sample

    run = toy_train(dataset=OneBad(12), steps=8, log_every=4, max_skipped=2)
    assert run.curve("skipped") == ([4, 8], [1, 1]) and run.history[-1]["loss"] < 3
    with pytest.raises(ValueError, match="not finite"):
        toy_train(dataset=OneBad(12), steps=8, log_every=4, max_skipped=1)


def test_a_full_disk_stops_the_run_with_its_checkpoint_intact(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(OSError, match=r"No space left.*checkpoint\.pt"):
        resumable(tmp_path, callback=lambda run: run.step == 6 and monkeypatch.setattr(os, "fsync", no_space))
    monkeypatch.undo()
    assert torch.load(tmp_path / "checkpoint.pt")["step"] == 6
    assert_same_weights(resumable(tmp_path).model, resumable(None).model)


def test_two_processes_have_the_gradients_and_scores_of_one(tmp_path):
    processes = [subprocess.Popen([sys.executable, toy.__file__, job, tmp_path]) for job in "01"]
    try:
        alone = toy.shared_run(tmp_path / "alone")
        assert [process.wait(120) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    leader, other = (torch.load(tmp_path / f"{job}.pt") for job in "01")
    torch.testing.assert_close(leader, other, rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(leader["resumed"], leader["weights"], rtol=0, atol=0)
    torch.testing.assert_close(leader["gradients"], alone["gradients"], rtol=1e-4, atol=1e-6)
    torch.testing.assert_close(leader["losses"], alone["losses"], rtol=1e-4, atol=0)
    torch.testing.assert_close(leader["up_errors"], alone["up_errors"], equal_nan=True)
    assert leader["confusions"].equal(alone["confusions"])


def test_other_classes_are_refused_until_the_head_is_replaced():
    model, dataset = toy_model(), Skies(rank=3, classes=("low", "middle", "high"))
    for function in (so3.train, so3.evaluate):
        with pytest.raises(ValueError, match=r"'never'.*'middle'.*with_classes"):
            function(model, dataset)
    run = toy_train(model.with_classes(dataset.classes), dataset, steps=2, checkpoint_blocks=True)
    assert run.model.predict(dataset.at_rank(2)[0].rgb).logits.shape == (162, 3)
    assert not run.model.checkpoint_blocks


def test_presets_and_the_schedule():
    assert configure("paper").total_steps(999) == 12488
    assert configure("paper", steps=5).total_steps(999) == 5
    rates = [configure().learning_rate_at(step, 100) for step in range(100)]
    assert rates[:5] == pytest.approx([1e-3, 2e-3, 3e-3, 4e-3, 5e-3])
    assert rates[5:] == pytest.approx([5e-3 * left / 95 for left in range(95, 0, -1)])
    assert configure().learning_rate_at(0, 1) == 5e-3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"steps": 0}, "steps must be"),
        ({"steps": 2.5}, "whole number"),
        ({"epochs": 1}, "not both"),
        ({"learning_rate": float("nan")}, "learning_rate must be"),
        ({"lr": 1}, "learning_rate.*not 'lr'"),
        ({"rotate": "roll"}, "none, yaw, tilt, any"),
        ({"preset": "slow"}, "fast, paper"),
        ({"accumulate": 4}, "cannot be split"),
        ({"device": "gpu"}, "cpu, cuda"),
        ({"device": "cuda:99"}, "no device cuda:99"),
    ],
)
def test_bad_settings_are_named_before_anything_is_written(settings, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        toy_train(out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("step", [4, 12])
def test_an_interrupted_validation_is_made_up_for(tmp_path, step, capsys):
    class Interrupting(Skies):
        armed = False

        def __getitem__(self, index):
            if self.armed:
                raise KeyboardInterrupt
            return super().__getitem__(index)

    validation = Interrupting(3, seed=1)
    run = resumable(
        tmp_path,
        validation=validation,
        callback=lambda run: setattr(validation, "armed", run.step == step - 2),
    )
    assert run.interrupted and f"interrupted at step {step} of 12" in capsys.readouterr().err
    resumed, unbroken = resumable(tmp_path, validation=Interrupting(3, seed=1)), resumable(None)
    assert untimed(resumed.history) == untimed(unbroken.history)
    assert_same_weights(so3.load(tmp_path / "best.safetensors"), unbroken.best)


def test_a_record_of_skipped_steps_alone_does_not_stop_the_run(tmp_path):
    class OneBad(Skies):
        def __getitem__(self, index):
            sample = super().__getitem__(index)
            return sample._replace(rgb=sample.rgb * torch.nan) if index == 0 else sample

    run = toy_train(dataset=OneBad(12), steps=8, log_every=1, max_skipped=10, out=tmp_path)
    assert run.step == 8 and len(run.curve("loss")[0]) == 6 and run.curve("skipped")[1] == [1, 1]
    for line in (tmp_path / "metrics.jsonl").read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)


@pytest.mark.parametrize("fault", ["zeroed", "another file"])
def test_a_wrong_checkpoint_overwrites_nothing(tmp_path, fault):
    resumable(tmp_path)
    state = torch.load(tmp_path / "checkpoint.pt")
    state["model"]["head.weight"].zero_()
    torch.save(state if fault == "zeroed" else state["model"], tmp_path / "checkpoint.pt")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="its checksum" if fault == "zeroed" else "not a checkpoint"):
        resumable(tmp_path)
    assert contents(tmp_path) == before
