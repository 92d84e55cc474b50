"""What users stored with a release opens in this one, and gives the answers that it gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import so3uformer as so3
from so3uformer.cli import main
from tests.released.write_files import QUIET, RECIPE, answer, planar_answer, splits, starts


@pytest.fixture(params=["version1"])
def answers(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored"))
    return np.load("answers.npz")


@pytest.mark.parametrize("name", ["baseline", "paper", "steered", "planar", "photo"])
def test_weights(name, answers):
    if name == "photo":
        pytest.importorskip("huggingface_hub")
    model = so3.load(f"weights/{name}.safetensors")
    so3.save(model, "again.safetensors")
    for opened in model, so3.load("again.safetensors"):
        found = (planar_answer if name == "planar" else answer)(opened)
        assert found.dtype == answers[name].dtype
        np.testing.assert_allclose(found, answers[name], atol=2e-4)
    assert model.config.classes == (("<b>sea</b>", "陸") if name == "paper" else so3.INDOOR_CLASSES)


@pytest.mark.parametrize("name", ["scratch", "fine-tuned"])
def test_an_interrupted_run_ends_where_an_unbroken_one_did(name, answers):
    (train, val), seen = splits(), []
    for _ in range(2):
        model, settings = starts()[name]
        options = {"out": f"runs/{name}", "validation": val, "callback": lambda run: seen.append(run.step)}
        run = so3.train(model, train, **options | RECIPE | QUIET | settings)
        assert seen == [4, 5, 6] and run.curve("base_miou")[0] == [2, 4, 6]
        np.testing.assert_allclose(answer(run.model), answers[f"run {name}"], atol=2e-3)


@pytest.mark.parametrize("name", ["scratch", "fine-tuned"])
def test_a_run_is_not_resumed_with_other_parameters_frozen(name, answers):
    (train, val), (model, settings) = splits(), starts()[name]
    model.down.requires_grad_(False)
    with pytest.raises(ValueError, match="freeze the ones that the run froze"):
        so3.train(model, train, out=f"runs/{name}", validation=val, **RECIPE | QUIET | settings)


def test_a_checkpoint_with_bytes_lost_is_noticed(answers):
    path = Path("runs/scratch/checkpoint.pt")
    content = path.read_bytes()
    path.write_bytes(content[:150_000] + bytes(4096) + content[154_096:])
    train, val = splits()
    with pytest.raises(ValueError, match="damaged"):
        so3.train(starts()["scratch"][0], train, out=path.parent, validation=val, **RECIPE | QUIET)


def test_a_pose35_folder(answers):
    rotations = json.loads(Path("pose35/pose35.json").read_text())["rotations"]
    dataset = so3.LabelledFolder("pose35", ignore=0, level=True, rank=2)
    assert len(dataset) == 3
    for index, (entry, sample) in enumerate(zip(dataset.entries, dataset, strict=True)):
        assert np.array_equal(sample.labels, answers[f"pose35 {index}"])
        np.testing.assert_allclose(sample.up, np.array(rotations[entry.photo])[:, 2], atol=1e-6)


def test_a_pose35_folder_is_finished_and_forgets_the_path(answers):
    record = Path("pose35/pose35.json")
    source = {"source": str(Path("folder").resolve()), "complete": False}
    record.write_text(json.dumps(json.loads(record.read_text()) | source))
    so3.write_pose35("folder", "pose35", seed=2)
    assert len(so3.LabelledFolder("pose35")) == 3 and source["source"] not in record.read_text()


def test_an_ablation_takes_more_rows(answers):
    words = "--rows paper --set rank=2 --set widths=4,4 --count 1 --steps 1 --rotations 1 --no-progress"
    assert main(["ablate", "--out", "ablation", *words.split()]) == 0
    assert [run["row"] for run in json.loads(Path("ablation/ablation.json").read_text())["runs"]] == [
        "baseline",
        "paper",
    ]
