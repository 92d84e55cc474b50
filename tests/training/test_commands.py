import json
import subprocess
import sys

import pytest

import so3uformer as so3
from so3uformer.cli import main

SMALL = ["--set", "rank=2", "--set", "widths=8,16", "--steps", "3", "--no-progress"]


def run(*arguments):
    return main(list(map(str, arguments)))


def test_train_then_evaluate_then_fine_tune_on_other_classes(tmp_path, capsys):
    out, report = tmp_path / "first run", tmp_path / "report.json"
    assert run("train", "--out", out, "--count", 4, *SMALL) == 0
    assert f"best weights: {out / 'best.safetensors'} (step " in capsys.readouterr().out

    weights = out / "last.safetensors"
    assert run("evaluate", weights, "--count", 2, "--rotations", 2, "--afresh", "--json", report) == 0
    expected = so3.evaluate(weights, so3.Rooms(2, split="test"), 2, afresh=True)
    assert json.loads(report.read_text())["rotation_mious"] == expected.rotation_mious.tolist()
    assert f"weights: {weights}" in capsys.readouterr().out

    earth = ["--data", "earth", "--count", 2, "--steps", 1, "--no-progress"]
    assert run("train", "--out", tmp_path / "earth", "--weights", weights, *earth) == 0
    assert so3.load(tmp_path / "earth" / "last.safetensors").config.classes == so3.Earth("train").classes


def test_options_change_only_their_own_part_of_a_preset(tmp_path):
    options = [
        "--preset",
        "paper",
        "--model",
        "paper",
        "--batch-size",
        4,
        "--no-flip",
        "--set",
        "quadrature=False",
    ]
    assert run("train", "--out", tmp_path, "--count", 2, *options, *SMALL) == 0
    stored = json.loads((tmp_path / "run.json").read_text())
    wanted = {"batch_size": 4, "flip": False, "steps": 3, "epochs": None, "learning_rate": 1e-4, "clip": 0}
    assert stored.items() >= (wanted | {"model.quadrature": False, "model.depths": [2, 2]}).items()


def test_ablate_prints_its_table(tmp_path, capsys):
    options = ["--rows", "baseline", "paper", "--seeds", 1, 2, "--rotations", 1, "--count", 2]
    assert run("ablate", "--out", tmp_path, *options, *SMALL) == 0
    assert len(json.loads((tmp_path / "ablation.json").read_text())["runs"]) == 4
    header, *rows = capsys.readouterr().out.splitlines()
    assert "SO(3) mIoU" in header and len(rows) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "--out", "run", "--steps", "0"], "steps must be"),
        (["train", "--out", "run", "--set", "rank"], "NAME=VALUE"),
        (["train", "--out", "run", "--set", "depth=3"], "depth"),
        (["train", "--out", "run", "--set", "widths=8"], "widths"),
        (["train", "--out", "run", "--set", "quadrature=maybe"], "quadrature"),
        (["train", "--out", "run", "--set", "sigma=wide"], "sigma"),
        (["train", "--out", "run", "--weights", "x", "--size", "full"], "does not go with"),
        (["train", "--out", "run", "--set", "rank=9"], "from 2 to 8"),
        (["train", "--out", "run", "--set", "rings=50"], "from 1 to 16"),
        (["train", "--out", "run", "--count", "10000000000"], "10,000,000"),
        (["train", "--out", "run", "--batch-size", "1000000"], "16,384"),
        (["train", "--out", "run", "--batch-size", "16000"], "nodes for one process"),
        (["evaluate", "missing.safetensors"], "missing.safetensors"),
        (["evaluate", "steered", "--json", "no/report.json"], "folder that exists"),
    ],
)
def test_bad_input_gives_one_line(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not list(tmp_path.iterdir())


def test_an_interrupt_is_said(monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("so3uformer.cli.data.DataOptions.open", interrupt)
    assert main(["evaluate", "steered"]) == 130 and "interrupted" in capsys.readouterr().err


def test_help_does_not_import_torch():
    code = (
        "import sys; from so3uformer.cli import main;"
        "[main([name, '--help']) for name in ('train', 'evaluate', 'ablate')];"
        "assert 'torch' not in sys.modules"
    )
    assert "--learning-rate" in subprocess.check_output([sys.executable, "-c", code], text=True)
