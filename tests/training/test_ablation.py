import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import so3uformer as so3
from so3uformer.studies import stored
from so3uformer.studies.ablation import ROWS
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


def test_the_comparison_of_the_bundled_models_resumes_and_gives_their_lead(tmp_path, monkeypatch, capsys):
    def compare(*arguments):
        brief = ["--test-rooms", "1", "--rotations", "1"]
        monkeypatch.setattr(sys, "argv", ["compare_bundled.py", "--out", str(tmp_path), *brief, *arguments])
        runpy.run_path(str(SCRIPTS / "compare_bundled.py"), run_name="__main__")
        return capsys.readouterr().out

    compare("--sets", "2")
    printed = compare("--sets", "3")
    assert "seed 2" in printed and "seed 1" not in printed
    steered, paper = (
        np.array(
            [so3.evaluate(name, so3.Rooms(1, seed, split="test"), 1, tilts=()).so3_miou for seed in range(3)]
        )
        for name in ("steered", "paper")
    )
    lead = steered - paper
    margin = 4.30265 * lead.std(ddof=1) / 3**0.5  # Student's t, for two degrees of freedom
    assert f"steered leads by: {lead.mean():.2f} ± {margin:.2f}" in printed
    with pytest.raises(FileExistsError, match="rotations is 1 there and 2 here"):
        compare("--rotations", "2")


def test_the_stored_evidence_has_two_seeds_of_every_row_under_one_recipe():
    evidence = so3.results("evidence")
    assert [(run["row"], run["seed"]) for run in evidence["runs"]] == [
        (row, s) for row in ROWS for s in (0, 1)
    ]
    for run in evidence["runs"]:
        recipe = {key: value for key, value in run["recipe"].items() if key not in ("seed", "precision")}
        assert recipe.items() <= (evidence["setup"] | ROWS[run["row"]].settings).items()
        assert run["history"][-1]["step"] == evidence["setup"]["steps"]


@pytest.mark.parametrize("name", ["paper", "steered"])
def test_the_stored_lead_starts_from_the_scores_of_the_model_cards(name):
    card = so3.results(name)["scores"]["resampled"]
    first = so3.results("lead")["sets"][0][name]
    assert first == pytest.approx({key: card[key] for key in first}, abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"seeds": [0, -1]},
        {"seeds": []},
        {"rotations": 20_000},
        {"rotations": 1.5},
        {"rows": "paper"},
        {"rows": ["paper", "planar"], "overrides": {"rank": 8, "widths": (8, 16), "rings": 9}},
        {"validation": Skies(classes=("a", "b", "c"))},
    ],
)
def test_every_argument_is_checked_before_any_training(tmp_path, options):
    with pytest.raises(ValueError):
        ablate(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_numpys_numbers_are_numbers(tmp_path):
    results = ablate(
        tmp_path,
        rows=["paper"],
        seeds=np.arange(1),
        overrides={"rank": np.int64(2), "widths": np.array([8, 8])},
    )
    assert results["setup"]["overrides"] == {"rank": 2, "widths": [8, 8]}
