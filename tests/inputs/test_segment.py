import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import so3uformer as so3
import sphereviz
from so3uformer.cli import main
from so3uformer.cli.data import DataOptions
from so3uformer.palette import class_colours


class Brightest(so3.SphereModel):
    """A model whose answer is known: the brightest channel, though the ignored class scores highest."""

    def __init__(self, up=None):
        task = so3.SemanticSegmentation(("none", "red", "green", "blue"), ignore_index=0)
        super().__init__(torch.nn.Identity(), 3, task, in_channels=3, name="brightest")
        self.up = up

    def run(self, rgb, token_map=None):
        self.seen = rgb[0].numpy()
        return torch.nn.functional.pad(rgb, (1, 0), value=9), None if self.up is None else torch.tensor(
            self.up
        )[None]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    torch.manual_seed(0)
    so3.save(
        so3.build("steered", size="tiny"), path := tmp_path_factory.mktemp("weights") / "tiny.safetensors"
    )
    return str(path)


def test_borders_are_smooth_and_in_place():
    directions = so3.pixel_directions(256) @ so3.yaw_pitch_roll(20, 30, 40).as_matrix()
    result = so3.segment((directions + 1) / 2, Brightest())
    assert result.labels.dtype == np.uint8 and (result.model, result.up) == ("brightest", None)
    wrong = result.labels != 1 + directions.argmax(axis=-1)
    second, first = np.sort(directions[wrong], axis=-1)[:, 1:].T
    assert (first - second).max() < 0.015  # nodes are 0.14 apart


def test_every_kind_of_input_gives_the_same_labels(tmp_path, picture):
    Image.fromarray(picture).save(path := tmp_path / "a.png")
    model = Brightest(np.array([0.0, 0, 1]))
    expected = so3.segment(path, model).labels
    for source in str(path), so3.read_panorama(path), picture, picture / 255, Image.fromarray(picture):
        assert (so3.segment(source, model).labels == expected).all()
    result = so3.segment(torch.tensor(picture), model)
    assert torch.equal(result.labels, torch.tensor(expected)) and isinstance(result.up, torch.Tensor)
    assert so3.segment(picture[:, :-2], model).labels.shape == (64, 126)


def test_a_fine_photo_is_filtered():
    stripes = np.zeros((512, 1024, 3), np.uint8)
    stripes[:, np.arange(1024) % 6 < 3] = 255
    so3.segment(stripes, model := Brightest())
    aliased = so3.to_sphere(stripes / 255, rank=3, antialias=False)
    assert abs(model.seen - 0.5).max() < 0.1 * abs(aliased - 0.5).max()


def test_invalid_pixels_are_unlabelled_and_turn_with_the_picture(picture):
    z = so3.pixel_directions(64)
    result = so3.segment(so3.Panorama(picture / 255, z[..., 0] < 0.8), Brightest(np.array([1.0, 0, 0])))
    assert ((result.labels == so3.UNLABELLED) == (z[..., 0] >= 0.8)).all()
    assert result.tilt == pytest.approx(90)
    rgb, valid = result.levelled()
    assert (valid == (z[..., 2] < 0.8))[abs(z[..., 2] - 0.8) > 0.04].all()
    assert abs(rgb[..., 0] - (z[..., 2] + 1) / 2)[valid].max() < 0.03  # red was +x, and now is +z


def test_no_up_is_said(picture):
    result = so3.segment(picture, Brightest(np.zeros(3)))
    assert result.up is None and "no up" in repr(result)
    with pytest.raises(ValueError, match="no up"):
        result.levelled()


def test_the_overlay_shows_the_class_colour_and_a_legend():
    result = so3.segment(np.broadcast_to(np.uint8([0, 0, 10]), (300, 600, 3)), Brightest())
    overlay = np.asarray(result.overlay())
    assert abs(overlay[:250] - 0.6 * class_colours(4)[3]).max() < 2
    assert (overlay[250:] == class_colours(4)[3]).all(axis=-1).any()
    assert result._repr_jpeg_().startswith(b"\xff\xd8")


def test_the_command_writes_what_the_function_gives(tmp_path, picture, weights, capsys):
    Image.fromarray(picture).save(photo := tmp_path / "ma pièce [b]全景.PNG")
    assert (
        main(["segment", str(photo), "--out", str(tmp_path / "new/out"), "--model", weights, "--indoors"])
        == 0
    )
    assert weights in capsys.readouterr().out
    with Image.open(tmp_path / "new/out/ma pièce [b]全景_labels.png") as labels:
        assert (np.asarray(labels) == so3.segment(photo, weights, indoors=True).labels).all()
        assert json.loads(labels.info["so3uformer"])["classes"] == list(so3.INDOOR_CLASSES)
    with Image.open(tmp_path / "new/out/ma pièce [b]全景_overlay.jpg") as overlay:
        assert overlay.size == (128, 64)


def test_the_command_levels(tmp_path, picture, monkeypatch, capsys):
    monkeypatch.setattr("so3uformer.photos.segmentation.load", lambda _: Brightest(np.array([1.0, 0, 0])))
    Image.fromarray(picture).save(tmp_path / "a.png")
    assert main(["segment", str(tmp_path / "a.png"), "--out", str(tmp_path), "--level", "--model", "x"]) == 0
    assert "tilted 90°" in capsys.readouterr().out
    assert so3.read_panorama(tmp_path / "a_levelled.jpg").rgb[0, :, 0].min() > 0.9


def test_many_photos_go_on_past_a_bad_one_and_overwrite_nothing(tmp_path, picture, weights, fails):
    photos = [tmp_path / name for name in ("bad.jpg", "a/room.png", "b/room.png", "own.png")]
    photos[0].touch()
    for rows, photo in zip((64, 63, 62), photos[1:], strict=True):
        photo.parent.mkdir(exist_ok=True)
        Image.fromarray(picture[:rows]).save(photo)
    (out := tmp_path / "out").mkdir()
    (out / "own_labels.png").write_text("the user's own")
    for order in photos, photos[::-1]:
        assert "bad.jpg is empty" in fails("segment", *order, "--out", out, "--model", weights, "--indoors")
        assert len(list(out.iterdir())) == 7 and (out / "own_labels.png").read_text() == "the user's own"
        heights = [
            len(so3.read_panorama(out / f"{stem}_labels.png").rgb) for stem in ("room", "room_2", "own_2")
        ]
        assert heights == [64, 63, 62]


def test_errors_are_one_line(tmp_path, weights, fails):
    photo = so3.sample_panoramas()["lobby"]
    assert "nowhere.jpg: No such file" in fails(
        "segment", "nowhere.jpg", "--out", tmp_path, "--model", weights
    )
    assert "sterred" in fails("segment", photo, "--out", tmp_path, "--model", "sterred")
    assert "lobby.jpg" in fails("segment", photo, "--out", photo, "--model", weights)
    assert "--out" in fails("segment", photo, status=2)
    assert "segment" in fails("segmnt", status=2)


def test_help_imports_no_torch():
    script = """
import sys
from so3uformer.cli import main
for words in [], ["segment"], ["train"], ["evaluate"], ["ablate"], ["pose35"]:
    assert main([*words, "--help"]) == 0
assert not {"torch", "numba", "scipy"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "--pose35" in done.stdout, done.stderr


def test_python_dash_m_gives_the_exit_status(tmp_path):
    done = subprocess.run([sys.executable, "-m", "so3uformer", "pose35"], capture_output=True, check=False)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1


def test_words_name_a_dataset(folder, stanford):
    assert DataOptions(count=3).open("test", 2).fingerprint == so3.Rooms(3, rank=2, split="test").fingerprint
    assert DataOptions(data="earth").validation(2).split == "val"
    flat = DataOptions(data=str(folder), ignore=0)
    assert (
        flat.validation(2) is None
        and len(flat.open("test", 2)) == 2
        and flat.open("train", 2).ignore_index == 0
    )
    official = DataOptions(data=str(stanford), fold=3, pose35=True)
    assert official.validation(2) is None and len(official.open("test", 2)) == 3
    assert official.open("test", 2)[0].up[2] < 1
    assert len(DataOptions(data=str(stanford), lists=stanford).validation(2)) == 1
    for options, cause in (
        ({"ignore": 0}, "--ignore does not apply to rooms"),
        ({"data": "room"}, "no folder room"),
    ):
        with pytest.raises(ValueError, match=cause):
            DataOptions(**options).open("train", 2)


def test_a_users_own_rooms_come_before_generated_ones(folder, monkeypatch):
    monkeypatch.chdir(folder.rename(folder.with_name("rooms")).parent)
    assert DataOptions(data="rooms").open("train", 2).classes[0] == "sky"
    assert isinstance(DataOptions().open("train", 2), so3.Rooms)
    so3.train(so3.build("paper", "tiny", rank=2, widths=(8, 8)), so3.Rooms(1), steps=1, out="earth/run")
    assert isinstance(DataOptions(data="earth").open("train", 2), so3.Earth)


def test_an_unsplit_folder_is_not_called_a_test_split(folder, tmp_path, capsys):
    small = ["--set", "rank=2", "--set", "widths=8,8", "--steps", "1", "--no-progress", "--rotations", "1"]
    assert (
        main(["ablate", "--data", str(folder), "--out", str(tmp_path / "a"), "--rows", "paper", *small]) == 0
    )
    assert "on the training data" in capsys.readouterr().out
    assert "the training data" in (tmp_path / "a/ablation.json").read_text()
    weights, report = tmp_path / "a/paper-0/last.safetensors", tmp_path / "report.json"
    assert (
        main(["evaluate", str(weights), "--data", str(folder), "--rotations", "1", "--json", str(report)])
        == 0
    )
    for text in capsys.readouterr().out, report.read_text():
        assert "the whole folder" in text and "test" not in text.replace(str(tmp_path), "").replace(
            "Stress test", ""
        )


@pytest.mark.parametrize("ending", ["_labels.png", "_overlay.jpg", "_levelled.jpg"])
def test_a_result_that_was_edited_is_kept_and_a_stale_one_is_not(tmp_path, picture, ending, monkeypatch):
    def segment(up, *options):
        monkeypatch.setattr("so3uformer.photos.segmentation.load", lambda _: Brightest(np.array(up)))
        assert main(["segment", str(tmp_path / "a.png"), "--out", str(out), "--model", "x", *options]) == 0
        return {path.name for path in out.iterdir()}

    Image.fromarray(picture).save(tmp_path / "a.png")
    out, three = tmp_path / "out", {"a_labels.png", "a_overlay.jpg", "a_levelled.jpg"}
    assert segment([1.0, 0, 0], "--level") == segment([1.0, 0, 0]) == segment([1.0, 0, 0]) == three
    assert segment([0.0, 0, 0], "--level") == three - {"a_levelled.jpg"}

    segment([1.0, 0, 0], "--level")
    with Image.open(path := out / f"a{ending}") as image:
        (note := PngInfo()).add_text("so3uformer", image.info.get("so3uformer", ""))  # some editors keep it
        image.paste(2, (0, 0, 9, 9))
        image.save(path, pnginfo=note)
    edited = path.read_bytes()
    for _ in range(2):
        assert segment([0.0, 0, 0], "--level") == three | {"a_2_labels.png", "a_2_overlay.jpg"}
    assert path.read_bytes() == edited


def test_a_loop_of_links_is_one_bad_photo(tmp_path, weights, fails):
    (loop := tmp_path / "loop.jpg").symlink_to(loop)
    photo = so3.sample_panoramas()["lobby"]
    assert "loop.jpg: Too many levels" in fails("segment", loop, photo, "--out", tmp_path, "--model", weights)
    assert (tmp_path / "lobby_labels.png").exists()


def test_a_tilde_is_the_home_folder_everywhere(tmp_path, weights, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    so3.write_folder("~/folder", so3.Rooms(1), height=16)
    so3.write_stanford2d3d("~/stanford", height=16)
    so3.write_pose35("~/folder", "~/copy")
    sphereviz.show(np.zeros(12)).export("~/page.html")
    assert main(["segment", "~/folder/images/0000.jpg", "--out=~/labels", "--model", weights]) == 0
    assert (
        main(
            [
                "evaluate",
                weights,
                "--data=~/folder",
                "--json=~/report.json",
                "--rotations=0",
                "--no-tilt-curve",
            ]
        )
        == 0
    )
    assert len(list(home.glob("[!.]*"))) == 6 and not (tmp_path / "~").exists()


def test_changing_an_explorers_model_changes_no_other(picture):
    before = so3.segment(picture, "paper", indoors=True).labels
    sphereviz.rotation(models="paper").models["paper"].head.weight.data.neg_()
    assert np.array_equal(so3.segment(picture, "paper", indoors=True).labels, before)
    assert sphereviz.rotation(models="paper").models["paper"].head.weight.equal(so3.load("paper").head.weight)
