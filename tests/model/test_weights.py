import json

import numpy as np
import pytest
import safetensors.torch
import torch

import so3uformer as so3


@pytest.mark.parametrize("name", ["a model ü.safetensors", "model.pth"])
def test_round_trip(name, small, tmp_path):
    model, x = small("steered", classes=("<b>sea</b>", "陸")), torch.randn(1, 2562, 3)
    so3.save(model, tmp_path / "new" / name)
    stream = torch.get_rng_state()
    loaded = so3.load(tmp_path / "new" / name)
    assert torch.equal(torch.get_rng_state(), stream)
    assert loaded.config == model.config
    assert torch.equal(loaded(x), model(x))


def test_a_tilde_is_the_home_folder(small, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    so3.save(small("paper"), "~/model")
    assert (tmp_path / "model").is_file()
    assert so3.load("~/model").config.name == "paper"


def test_round_trip_of_the_planar_model(tmp_path):
    model, rgb = so3.PlanarUNet(so3.PlanarConfig(rank=3, widths=(8, 8))), torch.rand(642, 3)
    so3.save(model, tmp_path / "planar")
    assert so3.load(tmp_path / "planar").config == model.config
    assert torch.equal(so3.load(tmp_path / "planar").predict(rgb).logits, model.predict(rgb).logits)


def test_opens_a_state_dict_saved_from_several_gpus(published, tmp_path):
    state, _ = published("paper")
    torch.save({f"module.{key}": x for key, x in state.items()}, tmp_path / "ddp.pth")
    config = so3.load(tmp_path / "ddp.pth").config
    assert (config.rank, config.widths, config.decoder_heads) == (7, (8, 16, 32), (2, 4))


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("dec_norm_layers1.0.bias", None, "is missing"),
        ("bottleneck.blocks.0.attn.logit_scale", None, "is missing"),
        ("stray.weight", torch.zeros(1), "is not part"),
        (
            "enc_blocks.1.0.blocks.1.attn.k_proj.weight",
            torch.zeros(3, 3),
            r"has shape \(3, 3\), not \(32, 16\)",
        ),
        ("output_proj.1.proj.0.bias", torch.full((14,), torch.nan), "holds NaN"),
    ],
)
def test_names_the_key_that_does_not_fit(key, value, cause, published, tmp_path):
    state = published("baseline")[0] | {key: value}
    torch.save({key: x for key, x in state.items() if x is not None}, tmp_path / "model.pth")
    with pytest.raises(ValueError, match=f"{key} {cause}"):
        so3.load(tmp_path / "model.pth", rank=4)


def test_a_pickle_runs_no_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"weight": Touches()}, tmp_path / "model.pth")
    with pytest.raises(ValueError, match="more than plain tensors"):
        so3.load(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


def test_bad_files_name_the_cause(small, published, tmp_path):
    path = tmp_path / "model"
    so3.save(small("paper"), path)
    whole = path.read_bytes()
    torch.save(published("paper")[0], path)
    for content, cause in [
        (b"", "empty"),
        (b"hello, world", "damaged"),
        (path.read_bytes()[:5000], "damaged"),
        (whole[:-100], "cut short"),
        (whole.replace(b'"version":"1"', b'"version":"9"'), "format version 9"),
        (whole.replace(b"rings", b"rungs"), "setting 'rungs'; upgrade"),
        (whole.replace(b'"config":"{', b'"config":"['), "config is damaged"),
        (whole[:-64] + bytes(64), "checksum"),
        (safetensors.torch.save({"x": torch.zeros(1)}), "not written by"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            so3.load(path)
    with pytest.raises(FileNotFoundError, match="neither a file nor a bundled model"):
        so3.load("steerd")


def test_a_compiled_model_is_saved_as_the_model_itself(small, tmp_path):
    model = small("paper", rank=np.int64(4), sigma=np.float32(0.5), quadrature=np.False_)
    so3.save(torch.compile(model, backend="eager"), tmp_path / "whole")
    expected = model.state_dict()
    model.stem = torch.compile(model.stem, backend="eager")
    so3.save(model, tmp_path / "part")
    for name in "whole", "part":
        torch.testing.assert_close(so3.load(tmp_path / name).state_dict(), expected, rtol=0, atol=0)


def test_what_could_not_be_opened_is_not_written(small, tmp_path):
    so3.save(model := small("paper"), path := tmp_path / "model")
    before = path.read_bytes()
    model.stem.weight.data[0] = 1e6
    with pytest.raises(ValueError, match=r"stem\.weight holds NaN or infinity"):
        so3.save(model, path, half=True)
    model.head = torch.nn.Linear(32, 3)
    with pytest.raises(ValueError, match=r"head\.weight has shape .*with_classes"):
        so3.save(model, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ({"widths": [10**6] * 3}, "widths must be"),
        ({"widths": [1024] * 3}, "describes over"),
        ({"depths": [10**6] * 3}, "depths must be"),
        ({"bins": 10**9}, "bins must be"),
        ({"rings": 50}, "rings must be"),
        ({"rank": 8, "rings": 16}, "over the limit"),
        ({"rank": 8, "fourier_order": 1000, "bins": 1000}, "over the limit"),
    ],
)
def test_a_file_that_claims_a_huge_network_builds_nothing(claim, cause, small, tmp_path, monkeypatch):
    model = small("paper")
    metadata = {
        "format": "so3uformer",
        "version": "1",
        "config": json.dumps(json.loads(model.config.to_json()) | claim),
    }
    safetensors.torch.save_file(model.state_dict(), tmp_path / "model", metadata)
    monkeypatch.setattr(so3.SO3UFormer, "__init__", pytest.fail)
    with pytest.raises(ValueError, match=cause):
        so3.load(tmp_path / "model")
