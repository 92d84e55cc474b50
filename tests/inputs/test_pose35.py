import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import so3uformer as so3
from so3uformer.cli import main


def test_rotations_are_the_authors():
    for photo, matrix in json.loads(Path(__file__).with_name("pose35_seed0.json").read_text()).items():
        np.testing.assert_allclose(so3.pose35_rotation(photo), matrix, atol=1e-11)
        assert not np.allclose(so3.pose35_rotation(photo, seed=2**32 - 1), matrix)


def test_what_was_at_p_is_at_r_p(folder):
    rgb, labels, up = so3.LabelledFolder(folder, level=True, pose35_seed=3, rank=3)[0]
    rotation = so3.pose35_rotation("images/a.png", seed=3)
    origins = so3.icosphere(3).points @ rotation
    assert abs(rgb.numpy() - (origins + 1) / 2).max() < 0.02
    clear = (abs(origins[:, 1:]) > 0.1).all(axis=1)
    assert (labels.numpy() == 2 * (origins[:, 2] < 0) + (origins[:, 1] > 0))[clear].all()
    np.testing.assert_allclose(up, rotation[:, 2], atol=1e-6)


@pytest.mark.parametrize("kind", ["stanford", "folder"])
def test_a_copy_gives_the_samples_of_tilting_on_the_fly(kind, request, tmp_path):
    source = request.getfixturevalue(kind)
    assert main(["pose35", str(source), str(tmp_path / "copy"), "--seed", "2"]) == 0

    def dataset(root, **options):
        if kind == "folder":
            return so3.LabelledFolder(root, level=True, rank=3, **options)
        return so3.Stanford2D3D(root, lists=root, rank=3, **options)

    for copied, tilted in zip(dataset(tmp_path / "copy"), dataset(source, pose35_seed=2), strict=True):
        assert all(map(torch.equal, copied, tilted)) and copied.up[2] < 1
    with pytest.raises(ValueError, match="Pose35 copy already"):
        dataset(tmp_path / "copy", pose35_seed=0)


def test_caps_and_depth_turn_with_the_picture(stanford, tmp_path):
    so3.write_pose35(stanford, copy := tmp_path / "copy")
    rotations = json.loads((copy / "pose35.json").read_text())["rotations"]
    dataset = so3.Stanford2D3D(copy, None)
    for index, entry in enumerate(dataset.entries):
        origins = so3.pixel_directions(64) @ np.array(rotations[entry.photo])
        cap, body = abs(origins[..., 2]) > 0.95, abs(origins[..., 2]) < 0.84
        rgb, labels, _ = dataset.image(index, height=64)
        assert (labels[cap] == so3.UNLABELLED).all() and not rgb[cap].any() and (labels[body] < 14).all()
        depth = np.asarray(Image.open(copy / entry.depth))
        assert depth.dtype == np.uint16 and (depth[cap] == 65535).all()
        np.testing.assert_allclose(depth[body], 1024 / abs(origins[body]).max(axis=-1), rtol=0.06)


def test_a_copy_cut_short_is_refused_and_then_finished(folder, tmp_path):
    good = (folder / "images/b.png").read_bytes()
    (folder / "images/b.png").write_bytes(good[:200])
    with pytest.raises(ValueError, match=r"b\.png is damaged"):
        so3.write_pose35(folder, copy := tmp_path / "copy")
    with pytest.raises(ValueError, match="unfinished"):
        so3.LabelledFolder(copy)
    (folder / "images/b.png").write_bytes(good)
    assert [so3.write_pose35(folder, copy) for _ in range(2)] == [1, 0]
    (copy / "masks/a.png").unlink()
    assert so3.write_pose35(folder, copy) == 1
    assert len(list(so3.LabelledFolder(copy, rank=2))) == 2


def test_other_work_is_never_overwritten(folder, stanford, tmp_path, fails):
    so3.write_pose35(folder, copy := tmp_path / "copy")
    assert "inside the dataset" in fails("pose35", folder, folder)
    assert "holds other files" in fails("pose35", folder, stanford)
    assert "with seed 0" in fails("pose35", folder, copy, "--seed", 1)
    assert "is a copy of" in fails("pose35", stanford, copy)
    (copy / "pose35.json").write_text('{"format": 2}')
    assert "format 2" in fails("pose35", folder, copy)


def test_the_copy_follows_what_moves_or_goes_in_the_source(folder, picture, tmp_path):
    def move(source, target):
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        (folder / source).rename(folder / target)

    def assert_alike():
        so3.write_pose35(folder, tmp_path / "copy")
        copy, tilted = (
            so3.LabelledFolder(tmp_path / "copy", rank=2),
            so3.LabelledFolder(folder, pose35_seed=0, rank=2),
        )
        assert (copy.entries, copy.fingerprint) == (tilted.entries, tilted.fingerprint)

    Image.fromarray(255 - picture).save(folder / "images/b.png")
    for kind in "images", "masks":
        move(kind, f"train/{kind}")
    assert_alike()
    for kind in "images", "masks":
        move(f"train/{kind}/b.png", f"test/{kind}/a.png")
    assert_alike()
    for source, target in ("train", "spare"), ("test", "train"), ("spare", "test"):  # no file's time changes
        move(source, target)
    assert_alike()
    shutil.rmtree(folder / "test")
    assert_alike()
    assert str(tmp_path) not in (tmp_path / "copy/pose35.json").read_text()

    Image.fromarray(picture).save(own := tmp_path / "copy/train/images/own.png")
    with pytest.raises(ValueError, match=r"own\.png is not from"):
        so3.write_pose35(folder, tmp_path / "copy")
    assert own.exists()


def test_the_authors_own_copy_is_known_to_be_tilted(stanford, tmp_path):
    so3.write_pose35(stanford, theirs := tmp_path / "theirs")
    (theirs / "pose35.json").rename(theirs / "pose_perturb_meta.jsonl")
    for path in theirs.rglob("*_rgb.png"):
        Image.open(path).convert("RGB").save(path)
    tilted = so3.Stanford2D3D(stanford, None, pose35_seed=0, rank=4)
    for found, expected in zip(so3.Stanford2D3D(theirs, None, rank=4), tilted, strict=True):
        assert found.up.equal(expected.up) and (found.labels != expected.labels).float().mean() < 0.015
    with pytest.raises(ValueError, match="Pose35 copy already"):
        so3.Stanford2D3D(theirs, None, pose35_seed=0)
