"""The demo: its numbers against the library's, and its controls in a real JupyterLab."""

import io

import numpy as np
import pytest
import torch
from PIL import Image

import so3uformer as so3
import sphereviz
from so3uformer.datasets.base import Sample
from sphereviz.explorers.tilting import SWEEP
from sphereviz.scenes import PhotoScene
from sphereviz.turning import mesh_symmetry
from tests.viewer.patterns import MARKUP, changed, small_model

BASELINE, STEERED = "baseline · SphereUFormer", "steered · infers up"


@pytest.fixture(scope="module")
def models():
    return [small_model(variant) for variant in ("baseline", "steered")]


def test_the_models_run_on_the_rotated_input(models):
    sample, turn = so3.Rooms(1, rank=4)[0], mesh_symmetry()
    demo = sphereviz.rotation(sample, models)
    demo.rotation = turn
    rgb, truth = so3.rotate_nodes(sample.rgb, turn), so3.rotate_nodes(sample.labels.numpy(), turn)
    for name, model in zip(demo.models, models, strict=True):
        labels = model.predict(rgb).labels.numpy()
        assert (demo.results[name].labels == labels).mean() > 0.999
        pairs = [(labels == c, truth == c) for c in set(truth) - {so3.UNLABELLED}]
        overlap = np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])
        assert demo.scores[name] == pytest.approx(100 * overlap, abs=0.05)


def test_a_turned_room_is_close_to_one_cast_afresh(models):
    demo = sphereviz.rotation(2, models, yaw=20, pitch=50, roll=-110)
    rgb, labels = demo.test.scene.turned(5, demo.rotation)
    cast = so3.Rooms(3, rank=5, max_tilt=0, split="test").sample(2, demo.rotation)
    assert (labels == cast.labels.numpy()).mean() > 0.96
    assert np.abs(rgb - cast.rgb.numpy()).mean() < 0.03


def test_a_photograph_is_scored_against_the_models_own_upright_answer(models):
    demo = sphereviz.rotation("hotel_room", models)
    assert demo.scores == {"baseline": 100, "steered": 100}
    demo.rotation = mesh_symmetry()
    assert demo.scores["steered"] > 97 > 80 > demo.scores["baseline"]


def test_invalid_regions_turn_with_the_picture_and_stay_unlabelled(models):
    valid = np.ones((64, 128), bool)
    valid[:16] = False
    demo = sphereviz.rotation(so3.Panorama(np.full((64, 128, 3), 0.5, np.float32), valid), models, roll=180)
    blank, z = demo.results["steered"].labels == so3.UNLABELLED, so3.icosphere(4).points[:, 2]
    assert blank[z < -0.76].all() and not blank[z > -0.65].any()


@pytest.mark.parametrize("height", [64, 1024])
def test_the_rim_of_an_invalid_region_keeps_its_colour(height):
    valid = np.ones((height, 2 * height), bool)
    valid[: height // 4] = False
    scene = PhotoScene(so3.Panorama(np.full((*valid.shape, 3), 0.6, np.float32), valid))
    rgb, labels = scene.turned(4, so3.yaw_pitch_roll(40, 25, -70))
    blank = labels == so3.UNLABELLED
    assert blank.mean() == pytest.approx((1 - np.cos(np.pi / 4)) / 2, abs=0.02)
    assert not rgb[blank].any()
    np.testing.assert_allclose(rgb[~blank], 0.6, atol=0.01)


def test_the_curve_holds_the_scores_of_its_rolls(models):
    demo = sphereviz.rotation(models=models).finish()
    assert set(demo.test.curve) == set(SWEEP)
    demo.roll = 90
    assert demo.test.curve[90] == list(demo.scores.values())


def test_models_may_differ_in_rank_and_share_a_name(models):
    demo = sphereviz.rotation(models=[models[0], small_model("baseline", rank=3)], pitch=30)
    assert {name: len(r.labels) for name, r in demo.results.items()} == {
        "baseline": 2562,
        "baseline (2)": 642,
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"scene": "no such.jpg"}, "no such.jpg"),
        ({"scene": -1}, "no room -1"),
        ({"scene": np.zeros((10, 10, 3))}, "not the 2:1"),
        ({"scene": Sample(torch.zeros(5, 3), torch.zeros(5), torch.zeros(3))}, "5"),
        ({"models": []}, "at least one model"),
        ({"models": ["steerd"]}, "steerd"),
        ({"tilt": 3}, "no setting 'tilt'"),
    ],
)
def test_bad_arguments_are_named(models, arguments, cause):
    with pytest.raises((ValueError, OSError), match=cause):
        sphereviz.rotation(**{"models": models, **arguments})


@pytest.mark.browser
def test_dragging_the_demo_shows_the_collapse_and_the_cure(lab):
    card = lab.show("w = sphereviz.rotation(); w")
    assert card.root.bounding_box()["height"] < 640
    panels = "Picture", BASELINE, STEERED
    level, before = lab.value("w.scores"), [card.pixels(name) for name in panels]
    card.drag("Picture", (0.5, 0.15), (0.5, 0.85))
    assert lab.value("w.rotation.apply([0, 0, 1]).tolist()")[2] < 0
    moved = [changed(old, card.pixels(name)) for name, old in zip(panels, before, strict=True)]
    assert min(moved[0], moved[2]) > 0.2
    assert moved[1] > 0.02  # the baseline keeps its ceiling on top, so it changes least
    tilted = lab.value("w.scores")
    assert tilted["baseline"] < 0.75 * level["baseline"]
    assert tilted["paper"] > 0.8 * level["paper"] and tilted["steered"] > 0.8 * level["steered"]
    assert [int(line.split("mIoU")[0]) for line in card.text("figure").split("\n")[1:]] == [
        round(score) for score in tilted.values()
    ]

    card.press("Turn predictions back")
    drift = [changed(before[i], card.pixels(name)) for i, name in ((1, BASELINE), (2, STEERED))]
    assert drift[1] < 0.15 and drift[1] < drift[0] / 2

    card.press("Auto-level")
    lab.wait_until("w.rotation.apply([0, 0, 1])[2] > 0.95")
    card.press("Mesh symmetry")
    lab.wait_until("w.rotation.approx_equal(sphereviz.turning.mesh_symmetry())")
    assert lab.value("w.scores")["steered"] == pytest.approx(level["steered"], abs=0.5)
    lab.wait_until("not w.frame.unfinished")
    assert card.settle().root.locator(".sv-line").first.get_attribute("d").count("L") == len(SWEEP) - 1


@pytest.mark.browser
def test_play_and_upload(lab, tmp_path):
    card = lab.show("from tests.viewer.patterns import *\nw = sphereviz.rotation(models=small_model()); w")
    card.root.get_by_role("button", name="Play").click()
    lab.wait_until("w.rotation.magnitude() > 0.2")
    card.press("Pause")
    paused = lab.value("w.state")
    lab.page.wait_for_timeout(300)
    assert lab.value("w.state") == paused

    upload = card.root.locator("input[type=file]")
    upload.set_input_files({"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"not a picture"})
    card.root.get_by_text("notes.jpg is not a JPEG").wait_for()

    pixels = np.random.default_rng(0).integers([0, 200, 0], [40, 256, 40], (1400, 2800, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "big.tif")  # over the 10 MB that one message may hold
    name = MARKUP.replace("/", "") + ".tif"
    upload.set_input_files(
        {"name": name, "mimeType": "image/tiff", "buffer": (tmp_path / "big.tif").read_bytes()}
    )
    lab.wait_until(f"w.scene == {name!r}")
    picture = card.settle().pixels("Picture")
    assert picture[len(picture) // 2, picture.shape[1] // 2] == pytest.approx([20, 228, 20], abs=12)
    assert name in card.text("choice") and not card.text("error")


@pytest.mark.browser
def test_the_exported_demo_turns_offline_and_says_that_it_is_stored(models, exported):
    demo = sphereviz.rotation(models=models)
    card = exported(demo)
    assert (demo.roll, demo.scene) == (0, "room 4")
    assert "stored frames" in card.text("notice") and not card.root.get_by_text("Upload").is_visible()
    level = card.pixels(BASELINE), card.pixels("Picture")
    card.slide("Roll", 177)
    demo.roll = 180
    assert card.text("message") == demo.frame.message
    card.drag("Picture", (0.3, 0.3), (0.7, 0.6))
    assert card.text("message") != demo.frame.message
    assert changed(level[0], card.pixels(BASELINE)) > 0.05 and changed(level[1], card.pixels("Picture")) > 0.2
    card.choose("Scene", "hotel_room")
    card.drag("Picture", (0.3, 0.3), (0.7, 0.6))
    assert "unchanged" in card.text("figure")
    card.press("Level")
    card.slide("Yaw", 60)
    card.slide("Roll", 90)
    assert [card.root.get_by_label(f"{name}, typed").input_value() for name in ("Yaw", "Roll")] == [
        "60°",
        "90°",
    ]


@pytest.mark.browser
def test_an_uploaded_sweep_is_asked_for_its_field_of_view(lab):
    card = lab.show("from tests.viewer.patterns import *\nw = sphereviz.rotation(models=small_model()); w")
    Image.open(so3.sample_panoramas()["hotel_room"]).crop((256, 171, 768, 341)).save(
        file := io.BytesIO(), "AVIF"
    )
    upload = {"name": "sweep.avif", "mimeType": "image/avif", "buffer": file.getvalue()}
    card.root.locator("input[type=file]").set_input_files(upload)
    card.root.get_by_text("How many degrees does it show").wait_for()
    for label, degrees in ("180°: half a turn", 180), ("240°", 240):
        card.root.get_by_label("Field of view").select_option(label=label)
        lab.wait_until(f"w.scene == 'sweep.avif, {degrees}°'")
    assert 0.35 < lab.value("float(w.test.scene.picture.rgba()[:, :3].any(axis=1).mean())") < 0.42
