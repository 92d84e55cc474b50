import numpy as np
import pytest
import torch
from PIL import Image

import so3uformer as so3
from so3uformer.cli import main


@pytest.mark.parametrize("how", ["level", "tilted", "copied"])
def test_depth_is_in_metres_and_turns_with_the_picture(stanford, tmp_path, how):
    """The written depths are those of a cube of side 4 m, with none under the caps."""
    if how == "copied":
        so3.write_pose35(stanford, stanford := tmp_path / "copy")
    labelled = so3.Stanford2D3D(stanford, "test", pose35_seed=0 if how == "tilted" else None, rank=3)
    for entry, (rgb, depth, up), other in zip(labelled.entries, labelled.with_depth(), labelled, strict=True):
        sources = so3.icosphere(3).points @ (
            np.eye(3) if how == "level" else so3.pose35_rotation(entry.photo)
        )
        height = abs(sources[:, 2])
        assert depth[height > 0.95].isnan().all()
        assert depth[height < 0.85].numpy() == pytest.approx(2 / abs(sources[height < 0.85]).max(1), rel=0.07)
        assert torch.equal(rgb, other.rgb) and torch.equal(up, other.up)


def test_far_and_missing_depths_are_no_target_and_a_changed_file_is_read_again(stanford):
    dataset = so3.Stanford2D3D(stanford, "test", rank=3)
    before = dataset.with_depth().fingerprint
    steps = np.repeat(np.array([0, 1280, 6144, 65535], np.uint16), 32)[None].repeat(64, 0)
    Image.fromarray(steps).save(stanford / dataset.entries[0].depth)
    for farthest, expected in (10, {2.5}), (np.inf, {2.5, 12}):
        depth = dataset.with_depth(farthest)[0].labels
        assert {*depth[~depth.isnan()].tolist()} == expected
    assert dataset.with_depth().fingerprint != before


def test_the_commands_train_and_score_depth(stanford, tmp_path, capsys, fails):
    data, small = (
        ["--data", str(stanford)],
        ["--set", "rank=3", "--set", "widths=16,32", "--steps", "2", "--no-progress"],
    )
    assert main(["train", "--task", "depth", "--out", str(tmp_path / "run"), *data, *small]) == 0
    weights = str(tmp_path / "run" / "last.safetensors")
    assert main(["train", "--weights", weights, "--out", str(tmp_path / "more"), *data, *small[4:]]) == 0
    for task in [], ["--task", "depth"]:
        assert main(["evaluate", weights, *task, *data, "--rotations", "1"]) == 0
        assert "Stanford2D3D to 10 m" in capsys.readouterr().out
    assert "these weights are for SemanticSegmentation" in fails("evaluate", "paper", "--task", "depth")
    assert "Earth has classes, and no depths" in fails("evaluate", weights, "--data", "earth")

    path = stanford / so3.Stanford2D3D(stanford, "test").entries[0].depth
    Image.new("L", (128, 64)).save(path)
    assert f"{path} is not a 16-bit depth panorama" in fails("evaluate", weights, *data)
    path.unlink()
    assert f"{path} is missing" in fails("evaluate", weights, *data)
