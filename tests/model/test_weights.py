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
        (whole.replace(b"rings", b"rungs"), "config is damaged"),
        (safetensors.torch.save({"x": torch.zeros(1)}), "not written by"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            so3.load(path)
    with pytest.raises(FileNotFoundError, match="neither a file nor a bundled model"):
        so3.load("steerd")
