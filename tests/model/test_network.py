import copy
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import so3uformer as so3
from so3uformer import geometry, ops
from so3uformer.parallel import parallel_for

VARIANTS = ["baseline", "paper", "steered"]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def gradients(model, x):
    logits, up = model.run(x)
    loss = logits.float().square().mean() + (0 if up is None else up.sum())
    return logits.float(), torch.cat(
        [g.flatten() for g in torch.autograd.grad(loss, list(model.parameters()))]
    )


def assert_near(results, truths, limit):
    for ours, truth in zip(results, truths, strict=True):
        assert (ours - truth).norm() <= limit * truth.norm()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_kernels_give_the_definitions_outputs_and_gradients(variant, device, small):
    model, x = small(variant).to(device), torch.randn(3, 2562, 3).to(device)
    with ops.use_reference():
        truth = gradients(model, x)
    assert_near(gradients(model, x), truth, 1e-4)
    with torch.autocast(device, torch.bfloat16):
        assert_near(gradients(model, x), truth, 0.1)
    model.checkpoint_blocks = True
    assert_near(gradients(model, x), truth, 1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_compiles_to_one_graph(variant, device, small):
    model = small(variant, widths=(32, 32), encoder_heads=(2, 2), decoder_heads=(2,)).to(device)
    x = torch.randn(2, 2562, 3).to(device)
    compiled = copy.deepcopy(model)
    backend = "inductor" if device == "cuda" else "aot_eager"  # on the CPU, Inductor needs a C++ compiler
    compiled.run = torch.compile(compiled.run, fullgraph=True, backend=backend)
    truth = gradients(model, x)
    with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
        assert_near(gradients(compiled, x), truth, 0.1 if device == "cuda" else 1e-4)


def test_a_large_batch_gives_each_sample_its_own_answer(small):
    model, x, extra = small("steered"), torch.randn(41, 2562, 3), torch.randn(41, 162, 32)
    whole = model.run(x, extra=[extra])
    for n in (0, 40):
        assert_near([field[n : n + 1] for field in whole], model.run(x[[n]], extra=[extra[[n]]]), 1e-4)


def test_token_map_reindexes_the_tokens(small):
    model, x = small("paper"), torch.randn(1, 2562, 3)
    token_map = torch.tensor(geometry.rotation_map(3, geometry.yaw_pitch_roll(10, 70, 30)))
    moved = torch.cat([x[:, token_map], x[:, 642:]], dim=1)
    torch.testing.assert_close(model.run(x, token_map).logits, model(moved))


def test_extra_features_arrive_at_their_own_nodes(small):
    model, x, extra = small("steered"), torch.randn(1, 2562, 3), torch.randn(1, 162, 32)
    g = so3.icosphere(4).symmetries[33]
    turned = model.run(so3.rotate_nodes(x, g), extra=[so3.rotate_nodes(extra, g)]).logits
    assert_near([turned], [so3.rotate_nodes(model.run(x, extra=[extra]).logits, g)], 1e-4)
    assert (model.run(x, extra=[extra]).logits - model(x)).norm() > 0.01 * turned.norm()


@torch.no_grad()
@pytest.mark.parametrize("variant", ["baseline", "paper"])
def test_the_kept_bias_follows_any_change_of_the_weights(variant, small):
    model, x = small(variant), torch.randn(1, 2562, 3)
    before = model(x)
    for parameter in model.encoder[0].blocks[0].attention.bias.parameters():
        parameter.data.mul_(-30)
    assert not torch.allclose(model(x), before)
    with torch.enable_grad():
        truth = model(x)
    assert_near([model(x)], [truth], 1e-5)


def test_predict_keeps_the_kind_and_never_gives_the_ignored_class(small):
    model, rgb = small("steered"), np.random.default_rng(0).random((2562, 3))
    model.head.bias.data[0] = 100
    result = model.predict(rgb)
    assert result.labels.dtype == np.uint8
    assert np.array_equal(result.labels, 1 + result.logits[:, 1:].argmax(axis=1))
    assert model.predict(torch.tensor(rgb)[None]).up.shape == (1, 3)
    for bad, cause in [
        (rgb[:-1], "2562"),
        (rgb * np.nan, "NaN"),
        (255 * rgb, "to 255"),
        (so3.normalise(rgb), "normalised"),
        ((255 * rgb).astype(np.uint8), "255"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(bad)


def test_takes_numpy_and_any_float_dtype(small):
    model, x = small("paper"), torch.randn(1, 2562, 3)
    logits = model(x.double().numpy())
    assert isinstance(logits, np.ndarray)
    assert_near([torch.tensor(logits), model(x.double())], [model(x)] * 2, 1e-5)
    with pytest.raises(ValueError, match="uint8"):
        model(x.byte())


def test_with_classes_keeps_all_but_the_head(small):
    model = small("steered")
    tuned = model.with_classes(["sea", "land"])
    assert tuned(torch.randn(1, 2562, 3)).shape == (1, 2562, 2)
    assert tuned.config.ignore_index is None
    assert torch.equal(tuned.stem.weight, model.stem.weight)


@pytest.mark.parametrize(
    ("args", "overrides", "cause"),
    [
        (["papr"], {}, "baseline, paper, steered"),
        (["paper", "huge"], {}, "full, small, tiny"),
        (["paper"], {"ring": 2}, "rings"),
        (["paper"], {"classes": "sea,land"}, "list of names"),
        (["paper"], {"rank": 10}, "from 2 to 8"),
        (["paper"], {"rank": 3}, "widths"),
        (["paper", "tiny"], {"encoder_heads": (3, 4, 6, 8)}, "divide"),
    ],
)
def test_bad_settings_name_the_cause(args, overrides, cause):
    with pytest.raises(ValueError, match=cause):
        so3.build(*args, **overrides)


@pytest.fixture
def two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_runs_from_several_threads_and_in_forked_workers(small, two_threads):
    model, pictures = small("steered"), list(torch.rand(4, 2562, 3))
    truth = [model.predict(rgb).logits for rgb in pictures]
    with ThreadPoolExecutor(4) as pool:
        assert_near([result.logits for result in pool.map(model.predict, pictures)], truth, 1e-5)
    loader = DataLoader(
        pictures,
        batch_size=None,
        collate_fn=model.predict,
        num_workers=1,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert_near([result.logits for result in loader], truth, 1e-5)


def test_parallel_for_covers_the_range_obeys_torch_and_passes_errors_on(two_threads):
    calls = []
    parallel_for(lambda *span: calls.append(span), 1001)
    assert len(calls) > 1
    assert [n for span in sorted(calls) for n in range(*span)] == list(range(1001))
    with pytest.raises(ZeroDivisionError):
        parallel_for(lambda start, stop: 1 / start, 1001)
    torch.set_num_threads(1)
    parallel_for(lambda *span: calls.append(span), 1001)
    assert calls[-1] == (0, 1001)
