"""The authors' protocol, against the same thing written out from its description."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import so3uformer as so3
from so3uformer.cli import main

RANK = 3
MASK = np.zeros((128, 256), np.uint8)
MASK[18:108] = 255


@pytest.fixture
def repository(stanford, tmp_path):
    folder = tmp_path / "SO3UFormer" / "src" / "data"
    folder.mkdir(parents=True)
    for split in "train", "val":
        name = f"stanford2d3d_{split}.txt"
        (folder / name).write_text((stanford / name).read_text().rstrip())  # theirs has no final newline
    Image.fromarray(MASK).save(folder / "stanford2d3d_mask_pretty.png")
    return tmp_path / "SO3UFormer"


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    return so3.build("baseline", "tiny", rank=RANK, widths=(16, 32)).eval()


def their_rotations():
    rng = np.random.RandomState(125)
    angles = [rng.uniform([0, 0, 0], [360, 180, 360]) for _ in range(10)]
    return Rotation.from_euler("zyx", angles, degrees=True).as_matrix()


def their_sample(root):
    photo = (root / "stanford2d3d_val.txt").read_text().split()[0]
    semantic = np.asarray(
        Image.open(root / photo.replace("/rgb/", "/semantic/").replace("_rgb", "_semantic"))
    )
    names = json.loads((root / "assets/semantic_labels.json").read_text())
    words = [name.split("_")[0].replace("<UNK>", "unknown") for name in names]
    classes = np.array([so3.INDOOR_CLASSES.index(word) for word in words] + [0])
    labels = classes[(semantic.astype(int) @ [65536, 256, 1]).clip(max=len(names))]
    tilt, shown = so3.pose35_rotation(photo), MASK[1::2, 1::2] > 0
    rgb = so3.rotate_equirect(np.asarray(Image.open(root / photo))[..., :3] / 255, tilt) * shown[..., None]
    return so3.sample_equirect(rgb, so3.icosphere(RANK).points), so3.to_sphere(
        so3.rotate_equirect(labels, tilt) * shown, RANK
    )


def test_the_mask_stays_at_the_poles_of_a_tilted_picture(stanford, repository):
    rgb, labels = their_sample(stanford)
    (sample,) = so3.Stanford2D3D.as_published(stanford, repository, rank=RANK)
    assert abs(sample.rgb.numpy() - rgb).max() < 0.01
    assert (sample.labels.numpy() == np.where(labels, labels, so3.UNLABELLED)).all()
    (turning,) = so3.Stanford2D3D(stanford, "val", lists=stanford, pose35_seed=0, rank=RANK)
    scored, ours = sample.labels != so3.UNLABELLED, turning.labels != so3.UNLABELLED
    assert (scored & ~ours).any() and (ours & ~scored).any()


def test_the_scores_are_those_of_the_protocol_written_out(stanford, repository, model):
    rotations, points = their_rotations(), so3.icosphere(RANK).points
    tilts = np.degrees(np.arccos(rotations[:, 2, 2]))
    assert (round(tilts.min()), round(tilts.max())) == (56, 133)
    (sample,), labels = (
        so3.Stanford2D3D.as_published(stanford, repository, rank=RANK),
        their_sample(stanford)[1],
    )
    scores = []
    for rotation in np.eye(3), *rotations:
        source = KDTree(points).query(points @ rotation)[1]
        truth = labels[source]
        answer, truth = model.predict(sample.rgb.numpy()[source]).labels[truth > 0], truth[truth > 0]
        scores.append(
            100 * np.mean([(answer == truth)[(answer == c) | (truth == c)].mean() for c in {*answer, *truth}])
        )
    report = so3.evaluate_as_published(model, stanford, repository)
    assert (report.base_miou, report.so3_miou) == pytest.approx((scores[0], np.mean(scores[1:])))


def test_one_option_of_the_command_gives_it_all(stanford, repository, model, tmp_path):
    so3.save(model, weights := tmp_path / "model.safetensors")
    data = ["--data", str(stanford), "--published", str(repository)]
    assert main(["evaluate", str(weights), *data, "--json", str(out := tmp_path / "report.json")]) == 0
    expected = so3.evaluate_as_published(model, stanford, repository)
    assert json.loads(out.read_text())["rotation_mious"] == expected.rotation_mious.tolist()

    small = ["--rows=baseline", "--set=rank=3", "--set=widths=16,32", "--steps=1", "--no-progress"]
    assert main(["ablate", "--out", str(tmp_path / "table"), *data, *small]) == 0
    (run,) = json.loads((tmp_path / "table" / "ablation.json").read_text())["runs"]
    again = so3.evaluate_as_published(tmp_path / "table/baseline-0/last.safetensors", stanford, repository)
    assert run["scores"]["resampled"]["rotation_mious"] == pytest.approx(again.rotation_mious)


@pytest.mark.parametrize("writer", ["ours", "theirs"])
def test_a_pose35_copy_is_not_tilted_again(stanford, repository, tmp_path, writer):
    so3.write_pose35(stanford, copy := tmp_path / "copy")
    if writer == "theirs":
        (copy / "pose35.json").rename(copy / "pose_perturb_meta.jsonl")
    (direct,), (copied,) = (
        so3.Stanford2D3D.as_published(root, repository, rank=RANK) for root in (stanford, copy)
    )
    assert torch.equal(direct.labels, copied.labels) and torch.allclose(direct.up, copied.up)
    assert (direct.rgb - copied.rgb).abs().mean() < 2e-3


def test_a_mask_may_be_drawn_either_way_round(stanford, tmp_path):
    for name, mask in ("white.png", MASK), ("black.png", 255 - MASK):
        Image.fromarray(mask).convert("RGB").save(tmp_path / name)
    white, black = (
        so3.Stanford2D3D(stanford, mask=tmp_path / n, rank=RANK) for n in ("white.png", "black.png")
    )
    assert white.fingerprint == black.fingerprint != so3.Stanford2D3D(stanford, rank=RANK).fingerprint


def test_what_would_not_be_their_protocol_is_refused(stanford, repository, tmp_path, fails):
    command = "evaluate", "paper", "--data", stanford, "--published", repository
    assert "--pose35 does not apply to Stanford2D3D with --published" in fails(*command, "--pose35")
    assert "--data-seed does not go with" in fails(*command, "--data-seed", 1)
    assert "--published does not apply to rooms" in fails("evaluate", "paper", "--published", repository)
    so3.write_pose35(stanford, tmp_path / "other", seed=1)
    with pytest.raises(ValueError, match="tilted with seed 1"):
        so3.Stanford2D3D.as_published(tmp_path / "other", repository)
    shutil.copy(stanford / "stanford2d3d_train.txt", repository / "stanford2d3d_val.txt")
    assert "several stanford2d3d_val.txt that differ" in fails(*command)
    assert "there is no stanford2d3d_mask_pretty.png" in fails(*command[:-1], stanford)
