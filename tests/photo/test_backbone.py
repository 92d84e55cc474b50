import os
import subprocess
import sys

import pytest
import safetensors.torch
import torch

from so3uformer.photos.dinov2 import Backbone
from so3uformer.photos.download import FOLDER_VARIABLE, NAME, REVISION, read_backbone


def test_features_are_those_of_transformers(backbone):
    transformers = pytest.importorskip("transformers")
    theirs = transformers.Dinov2Model.from_pretrained(NAME, revision=REVISION)
    rgb = torch.rand(2, 3 * 14, 5 * 14, 3, generator=torch.Generator().manual_seed(0))
    pixels = (rgb - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    with torch.no_grad():
        states = theirs(pixels.permute(0, 3, 1, 2), output_hidden_states=True)
        expected = torch.cat([theirs.layernorm(states.hidden_states[9]), states.last_hidden_state], dim=2)
    torch.testing.assert_close(Backbone(backbone, (3, 5))(rgb, (9, 12)), expected[:, 1:], atol=1e-3, rtol=0)


def test_a_folder_replaces_the_hub(backbone, tmp_path, monkeypatch):
    (folder := tmp_path / "my modèles").mkdir()
    safetensors.torch.save_file({key: x.half() for key, x in backbone.items()}, folder / "model.safetensors")
    monkeypatch.setenv(FOLDER_VARIABLE, str(folder))
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert read_backbone()["layernorm.bias"].equal(backbone["layernorm.bias"].half())


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "cannot read"), (b"", "cannot read"), (safetensors.torch.save({"x": torch.ones(1)}), "another")],
    ids=["missing", "empty", "another network"],
)
def test_a_bad_folder_is_named(content, cause, tmp_path, monkeypatch):
    if content is not None:
        (tmp_path / "model.safetensors").write_bytes(content)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(OSError, match=cause) as error:
        read_backbone()
    assert str(tmp_path) in str(error.value)


def test_offline_with_an_empty_cache_says_what_to_do(tmp_path):
    pytest.importorskip("huggingface_hub")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), FOLDER_VARIABLE: ""}
    code = "import so3uformer.photos.download as b\ntry: b.read_backbone()\nexcept OSError as e: print(e)"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | offline, capture_output=True, text=True
    )
    (message,) = done.stdout.splitlines()
    assert NAME in message and "go online once" in message and FOLDER_VARIABLE in message
