"""The explorers show a model of any task."""

import numpy as np
import pytest

import so3uformer as so3
import sphereviz
from sphereviz.turning import mesh_symmetry
from tests.training.own import KINDS, own_model, own_train, pairs


@pytest.mark.parametrize("kind", KINDS)
def test_the_demo_scores_a_sample_as_the_library_does(kind):
    model, sample = own_model(kind), pairs(kind)[1]
    demo = sphereviz.rotation(sample, model).finish()
    demo.rotation = mesh_symmetry()
    (score,) = demo.scores.values()
    if kind == "classification":
        assert score == pytest.approx(
            100 / (1 + np.exp(np.subtract(*model.predict(sample[0][:, None]).logits))), abs=0.01
        )
    else:
        assert score == pytest.approx(so3.evaluate(model, [sample], mesh_symmetry(), tilts=()).so3, rel=1e-4)
    assert sphereviz.plot(demo).axes


@pytest.mark.parametrize("kind", ["classification", "flow"])
def test_with_no_truth_an_equivariant_answer_is_unchanged(kind):
    demo = sphereviz.rotation("lobby", own_model(kind))
    demo.rotation = mesh_symmetry()
    assert min(demo.scores.values()) > 95


def test_a_scene_with_other_channels_is_named():
    with pytest.raises(ValueError, match=r"takes 5 channels.*scene=dataset\[0\]"):
        sphereviz.rotation(models=own_model("regression"))


@pytest.mark.parametrize("own_scene", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_monitor_follows_the_run_and_its_reopened_folder(kind, own_scene, tmp_path):
    options = {"scene": pairs(kind)[0]} if own_scene else {}
    run = own_train(kind, callback=(monitor := sphereviz.training(**options)), out=tmp_path)
    for shown in monitor, sphereviz.training(so3.open_run(tmp_path), **options):
        chart = shown.frame.rows[-1][1]
        assert (
            chart.title == f"Validation {run.metric}"
            and list(chart.series[1].y) == run.curve(run.score_keys[0])[1]
        )
    assert len(monitor.frame.rows) == 1 + (own_scene or kind in ("classification", "flow"))


@pytest.mark.parametrize("kind", ["classification", "segmentation"])
def test_the_commuting_square(kind):
    square = sphereviz.equivariance(own_model(kind), scene=pairs(kind)[0])
    square.rotation = mesh_symmetry()
    assert square.result.error < 1e-4 and "routes agree" in square.frame.message


def test_attention_is_read_wherever_a_module_holds_it():
    explorer = sphereviz.attention(pairs("classification")[0], own_model("classification")).finish()
    assert explorer.block == "1" and explorer.weights.sum() == pytest.approx(1)
    assert list(explorer.neighbours) == [n for n in so3.icosphere(2).neighbours(2)[explorer.query] if n >= 0]
    with pytest.raises(ValueError, match=r"holds so3\.nn\.Attention"):
        sphereviz.attention(models=own_model("flow"))


def test_a_depth_model_is_scored_against_the_rooms_depths():
    model = so3.build("steered", "tiny", rank=3, widths=(16, 32), task=so3.Depth())
    demo = sphereviz.rotation(2, model)
    truth = so3.Rooms(3, rank=4, max_tilt=0, split="test").with_depth()[2]
    errors = model.predict(truth.rgb[:642]).values[:, 0] - truth.labels[:642]
    assert [*demo.scores.values()] == pytest.approx([errors.abs().mean().item()], rel=1e-3)
    assert demo.frame.rows[0][1].title == "Truth" and sphereviz.plot(demo).axes
    assert sphereviz.rotation("lobby", model).scores == {"steered": 100}
    monitor = sphereviz.training()
    so3.train(model, so3.Rooms(4), steps=1, validation=so3.Rooms(1), callback=monitor, progress=False)
    assert "Truth" in [panel.title for panel in monitor.frame.rows[0]]
