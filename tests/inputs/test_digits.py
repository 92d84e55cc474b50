import gzip
import json
import shutil

import numpy as np
import pytest
import torch
from scipy.ndimage import map_coordinates

import so3uformer as so3
from so3uformer.cli import main
from so3uformer.studies.digits import ROWS

BUNDLED = so3.Digits().folder


def projected(image, directions):
    x, y, z = directions.T
    q = 2.001 * np.stack([x, y]) / (1.001 - z)
    values = map_coordinates(image.astype(float), 28 * (q + 1.5) / 3, order=1, mode="grid-constant")
    return values / values.max()


@pytest.fixture
def few(tmp_path):
    """Plain files, with 48 digits to train on and 24 to test on."""
    (folder := tmp_path / "mes chiffres").mkdir()
    for path in BUNDLED.glob("*.gz"):
        content, count = gzip.decompress(path.read_bytes()), 48 if "train" in path.name else 24
        start, size = (16, 784) if "images" in path.name else (8, 1)
        (folder / path.stem).write_bytes(content[:4] + count.to_bytes(4) + content[8 : start + count * size])
    return folder


def test_the_projection_is_the_benchmarks():
    digits, points, turn = so3.Digits(split="test"), so3.icosphere(4).points, so3.yaw_pitch_roll(30, 70, -20)
    assert digits.labels[:5].tolist() == [7, 2, 1, 0, 4]
    x, label, up = digits[3]
    assert x[:, 0].numpy() == pytest.approx(projected(digits.images[3], points), abs=1e-4)
    assert label == 0 and not up.any() and not x[points[:, 2] > 0.1].any()
    turned = digits.batch([3], [turn]).rgb[0, :, 0].numpy()
    assert turned == pytest.approx(projected(digits.images[3], turn.inv().apply(points)), abs=1e-4)
    assert digits.image(3, 16)[0].ravel() == pytest.approx(
        projected(digits.images[3], so3.pixel_directions(16).reshape(-1, 3)), abs=1e-4
    )


def test_each_digit_has_its_own_uniform_rotation_and_keeps_it():
    digits = so3.Digits(split="test", rotated=True, rank=3)
    centres = torch.nn.functional.normalize(
        digits.batch(range(800)).rgb[..., 0] @ torch.tensor(so3.icosphere(3).points).float()
    )
    assert centres.mean(0).norm() < 0.1 and torch.allclose(
        centres.T @ centres / 800, torch.eye(3) / 3, atol=0.05
    )
    assert torch.allclose(digits[5].rgb, digits.batch([9, 5]).rgb[1], atol=1e-5)


def test_a_warp_is_small_differs_between_batches_and_repeats():
    plain, warped = so3.Digits(), so3.Digits(warp=True)
    first, again, other = (warped.batch(batch).rgb[0] for batch in ([0, 1], [0, 1], [0, 2]))
    assert torch.equal(first, again) and not torch.allclose(first, other, atol=0.05)
    assert 0.5 < torch.cosine_similarity(first, plain[0].rgb, dim=0) < 0.99


def test_the_splits_share_no_digit():
    sets = [{image.tobytes() for image in so3.Digits(split=s).images} for s in ("train", "val", "test")]
    assert [*map(len, sets)] == [3850, 350, 800] and len(set.union(*sets)) == 5000


@pytest.mark.parametrize("layout", ["gz", "windows", "torchvision", "kaggle"])
def test_the_files_as_they_are_downloaded(few, tmp_path, layout):
    for path in few.iterdir():
        dotted = path.name.replace("-idx", ".idx")
        name = {
            "gz": f"{path.name}.gz",
            "windows": dotted,
            "torchvision": f"MNIST/raw/{path.name}",
            "kaggle": f"{path.name}/{dotted}",
        }[layout]
        (target := tmp_path / "other" / name).parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(gzip.compress(path.read_bytes()) if layout == "gz" else path.read_bytes())
    assert so3.Digits(tmp_path / "other").fingerprint == so3.Digits(few).fingerprint


def test_bad_files_are_named(few, tmp_path):
    for name in "MNIST", "FashionMNIST":
        shutil.copytree(few, tmp_path / "both" / name / "raw")
    with pytest.raises(ValueError, match="several datasets"):
        so3.Digits(tmp_path / "both")
    path = few / "train-images-idx3-ubyte"
    for content, cause in (path.read_bytes()[:-1], "cut short"), (b"<html>403</html>", "not an IDX file"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"{path.name} is {cause}"):
            so3.Digits(few)
    path.rename(few / f"{path.name}.gz")
    with pytest.raises(ValueError, match="damaged"):
        so3.Digits(few)
    with pytest.raises(FileNotFoundError, match="no train-images-idx3-ubyte"):
        so3.Digits(tmp_path / "nowhere")


def test_every_row_has_just_under_100000_parameters():
    assert all(88_000 < sum(p.numel() for p in make().parameters()) <= 100_000 for _, make in ROWS.values())


def test_one_command_fills_in_the_table_and_adds_to_it(few, tmp_path, capsys, fails):
    command = [
        "digits",
        str(few),
        "--out",
        str(tmp_path / "out"),
        "--steps=2",
        "--batch-size=4",
        "--no-progress",
    ]
    assert main(command) == 0 and main([*command, "--rows", "planar", "spin", "--trainings", "R"]) == 0
    header, planar, spin = capsys.readouterr().out.splitlines()[-3:]
    assert header.split()[-3:] == ["NR/NR", "R/R", "NR/R"] and planar.endswith("-") and "-" not in spin
    runs = json.loads((tmp_path / "out" / "digits.json").read_text())["runs"]
    assert [run["recipe"]["rotate"] for run in runs] == ["any", "none", "any"]
    weights = tmp_path / "out" / "spin-NR" / "last.safetensors"
    assert (
        so3.evaluate(weights, so3.Digits(few, "test", rotated=True), 0, tilts=()).base
        == runs[1]["accuracy"]["R"]
    )
    assert main(["evaluate", str(weights), "--data", str(few), "--rotations=1", "--no-tilt-curve"]) == 0
    small = ["--set=rank=3", "--set=widths=8,16", "--steps=1", "--no-progress"]
    assert main(["train", "--data", str(few), "--out", str(tmp_path / "own"), *small]) == 0
    capsys.readouterr()
    assert "split" in fails(*command, "--split=val")


def test_the_warp_ends_for_the_last_quarter_also_in_a_resumed_run(few, tmp_path, monkeypatch):
    def stop_once(run):
        if run.step == 8:
            raise KeyboardInterrupt

    warps, draw = [], so3.Digits.batch

    def batch(self, indices, *more):
        warps.extend([self.warp] * (self.split == "train" and len(indices) == 4))
        return draw(self, indices, *more)

    monkeypatch.setattr(so3.Digits, "batch", batch)
    settings = {"rows": ["planar"], "trainings": ["R"], "steps": 9, "batch_size": 4, "log_every": 1}
    with pytest.raises(KeyboardInterrupt):
        so3.benchmark_digits(few, tmp_path / "out", callback=stop_once, **settings)
    so3.benchmark_digits(few, tmp_path / "out", **settings)
    assert warps == [True] * 7 + [False] * 2


def test_the_bundled_model_is_the_stored_run_and_reads_turned_digits():
    (run,) = (run for run in so3.results("digits")["runs"] if (run["row"], run["training"]) == ("spin", "R"))
    model = so3.load("digits")
    assert json.loads(model.config.to_json()) == run["model"]
    report = so3.evaluate(model, so3.Digits(split="test", rotated=True), 0, tilts=(), progress=False)
    assert report.base == pytest.approx(run["accuracy"]["R"], abs=1.5)  # 800 of the 10,000
