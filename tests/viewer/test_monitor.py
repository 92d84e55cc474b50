"""The training monitor follows a real run."""

from pathlib import Path

import pytest
import torch

import so3uformer as so3
import sphereviz
from tests.viewer.patterns import changed, small_model, train_briefly

LEVEL = 2  # the globe of the level prediction, whose title has its step


def test_the_monitor_plots_the_runs_history_and_its_last_prediction():
    monitor, model = sphereviz.training(scene=0), small_model()
    run = train_briefly(model, monitor)
    (*_, level, _), (loss, scores) = monitor.frame.rows
    assert (list(loss.series[1].x), list(loss.series[1].y)) == run.curve("loss")
    curves = [list(series.y) for series in scores.series if getattr(series, "name", "")]
    assert curves == [run.curve("base_miou")[1], run.curve("so3_miou")[1]]
    room = so3.Rooms(1, rank=5, max_tilt=0, split="test")[0]
    assert (level.field.values == model.predict(room.rgb[:2562]).labels.numpy()).mean() > 0.999
    assert sphereviz.training(run).frame.message == monitor.frame.message


@pytest.mark.browser
def test_the_monitor_draws_while_the_cell_is_still_training(lab, tmp_path, exported):
    card = lab.show("from tests.viewer.patterns import *\nw = sphereviz.training(); w")
    assert "Waiting" in card.text("message")
    hold = tmp_path / "hold"
    hold.touch()
    lab.start(f"train_briefly(small_model(), w, hold=Path({str(hold)!r}))")
    card.root.get_by_text("step 1 of 20").wait_for()
    early = card.settle().pixels(LEVEL)
    hold.unlink()
    card.root.get_by_text("step 20 of 20").wait_for()
    assert changed(early, card.settle().pixels(LEVEL)) > 0.005
    assert card.root.locator(".sv-line").count() == 3

    lab.do(f"w.export({str(tmp_path / 'run.html')!r})")
    for page in (card, exported(tmp_path / "run.html")):
        last = page.pixels(LEVEL)
        page.slide("Rewind to step", 0)
        assert changed(last, page.pixels(LEVEL)) > 0.005


def test_a_run_with_no_stress_test_is_watched_to_its_end():
    monitor, rooms = sphereviz.training(), so3.Rooms(2)
    model = so3.build("baseline", "tiny", rank=2, widths=(8, 8))
    run = so3.train(model, rooms, steps=2, validation=rooms, validation_rotations=0, callback=monitor)
    assert run.step == 2 and monitor.frame.message.endswith("as in training.")


def test_the_monitor_names_the_step_that_it_shows_and_says_when_a_run_was_stopped(tmp_path):
    class Stopping(so3.Rooms):
        asked = 0

        def batch(self, *arguments):
            Stopping.asked += len(arguments[0]) > 1
            if Stopping.asked > 7:
                raise KeyboardInterrupt
            return super().batch(*arguments)

    model, monitor = so3.build("baseline", "tiny", rank=2, widths=(8, 16)), sphereviz.training()
    so3.train(
        model, Stopping(8, rank=2), steps=20, log_every=5, callback=monitor, out=tmp_path, progress=False
    )
    assert "stopped at step 7 of 20" in monitor.frame.message and monitor.step == 7
    monitor.step = 1
    assert "these are of step 5" in monitor.frame.message and "step 5" in monitor.frame.rows[0][2].title
    assert not sphereviz.training(so3.open_run(tmp_path)).frame.controls


def train_into(folder, callback=None, variant="baseline", steps=6):
    torch.manual_seed(0)
    model, rooms = so3.build(variant, "tiny", rank=3, widths=(8, 16)), so3.Rooms(8, rank=3)
    return so3.train(
        model,
        rooms,
        steps=steps,
        log_every=2,
        out=folder,
        validation=rooms,
        validate_every=2,
        callback=callback,
    )


def test_a_folder_opens_with_the_predictions_of_its_earlier_steps(tmp_path):
    room, seen = so3.Rooms(8, rank=3)[0], {}
    train_into(tmp_path, lambda run: seen.update({run.step: run.model.predict(room.rgb).labels.numpy()}))
    monitor = sphereviz.training(str(tmp_path))
    assert monitor.step == 6 and not monitor.frame.again_after and (seen[2] != seen[6]).any()
    for monitor.step, labels in seen.items():
        assert (monitor.frame.rows[0][2].field.values == labels).all()
    assert (monitor.frame.rows[0][1].field.values == room.labels.numpy()).all()


def test_a_folder_is_followed_while_it_is_trained(tmp_path):
    monitors, steps = [], []

    def look(run):
        monitors[:] = monitors or [sphereviz.training(tmp_path)]
        monitors[0].refine()
        steps.append(monitors[0].step)

    train_into(tmp_path, look)
    assert steps == [2, 4, 6] and "step 6 of 6" in monitors[0].frame.message
    monitors[0].refine()
    monitors[0].set()
    assert not monitors[0].frame.again_after


@pytest.mark.browser
def test_the_browser_follows_a_folder_that_another_process_trains(lab, tmp_path):
    cards = []

    def watch(run):
        cards[:] = cards or [lab.show(f"sphereviz.training({str(tmp_path)!r})")]
        cards[0].root.get_by_text(f"Predicted, step {run.step}").wait_for()

    train_into(tmp_path, watch, steps=4)
    assert "step 4 of 4" in cards[0].text("message")


def test_runs_are_compared_on_one_chart(tmp_path):
    runs = {name: train_into(tmp_path / name, variant=name) for name in ("baseline", "paper")}
    globes, (loss, _) = sphereviz.training([tmp_path / name for name in runs]).frame.rows
    assert [globe.title.split(",")[0] for globe in globes] == ["Picture", "Truth", *runs]
    curves = {line.name: list(line.y) for line in loss.series if getattr(line, "name", "")}
    assert curves == {name: run.curve("loss")[1] for name, run in runs.items()}


def test_a_folder_of_the_first_release_opens_and_anything_else_is_named(tmp_path):
    (folder, *_) = sorted(path.parent for path in Path("tests/released/version1").rglob("run.json"))
    assert sphereviz.training(folder).frame.rows[0][2].title.startswith("Predicted")
    with pytest.raises(FileNotFoundError, match="not a folder that"):
        sphereviz.training(tmp_path)
    with pytest.raises(ValueError, match="not int"):
        sphereviz.training(3)
