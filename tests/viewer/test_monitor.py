"""The training monitor follows a real run."""

import pytest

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
