import json
import runpy
import sys
from pathlib import Path

import pytest

import so3uformer as so3
from so3uformer.training import stored
from so3uformer.training.ablation import ROWS
from tests.training.toy import Skies

SCRIPTS = Path(__file__).parents[2] / "scripts"


def ablate(out, **options):
    defaults = {"overrides": {"rank": 2, "widths": (8, 16)}, "steps": 2, "rotations": 1, "device": "cpu"}
    return so3.ablate(Skies(), Skies(2, seed=1), out, progress=False, **defaults | options)


def test_the_default_rows_are_those_of_table_1(tmp_path):
    ticks = [
        (
            not model["latitude_encoding"],
            model["quadrature"],
            model["bias"] == "gauge",
            model["sampling"] == "geodesic",
            model["consistency_weight"] == 0.05,
        )
        for model in (run["model"] for run in ablate(tmp_path)["runs"])
    ]
    assert ticks == [tuple(column < row for column in range(5)) for row in range(6)]


def test_later_calls_skip_what_is_done_and_add_rows_and_seeds(tmp_path):
    trained = []

    def note(run):
        trained.append(run.out.name)

    first = ablate(tmp_path, rows=["augmented"], callback=note)
    results = ablate(tmp_path, rows=["planar", "augmented"], seeds=[0, 1], callback=note)
    assert trained == ["augmented-0", "planar-0", "planar-1", "augmented-1"]
    assert results["runs"][2] == json.loads(json.dumps(first["runs"][0]))
    assert [run["recipe"]["rotate"] for run in results["runs"]] == ["yaw", "yaw", "any", "any"]
    assert ", ".join(f"{score:.1f}" for score in results.scores()["planar"]) in str(results)
    with pytest.raises(FileExistsError, match="steps is 2 there and 3 here"):
        ablate(tmp_path, steps=3)
    with pytest.raises(ValueError, match="baseline, no-latitude"):
        ablate(tmp_path, rows=["best"])


def test_the_scripts_write_what_the_library_reads(tmp_path, monkeypatch):
    def script(name, *arguments):
        brief = ["--steps", "1", "--batch-size", "1", "--test-rooms", "1", "--rotations", "1"]
        monkeypatch.setattr(sys, "argv", [name, *arguments, "--out", str(tmp_path), *brief])
        runpy.run_path(str(SCRIPTS / name), run_name="__main__")

    script("train_bundled.py", "steered")
    script("evidence.py", "--rows", "inferred-up", "--seeds", "3")
    (tmp_path / "ablation.json").rename(tmp_path / "results" / "evidence.json")
    monkeypatch.setattr(stored, "DATA", tmp_path)

    report = so3.evaluate(
        tmp_path / "weights" / "steered.safetensors", so3.Rooms(1, split="test"), 1, tilts=()
    )
    assert so3.results("steered")["scores"]["resampled"]["so3_miou"] == report.so3_miou
    assert ROWS["inferred-up"].label in so3.results("evidence")._repr_html_()
    assert len(so3.results("evidence").scores("up_error", "afresh")["inferred-up"]) == 1
    with pytest.raises(ValueError, match="evidence, steered"):
        so3.results("../results/steered")
