"""The upright network: its symmetry, what it is given in training, and its files."""

import numpy as np
import pytest
import torch

import so3uformer as so3
from tests.model.symmetry import worst_error

SIZES = {"rank": 4, "widths": (16, 16, 32), "finder_widths": (16, 16), "judge_widths": (16, 16)}
SYMMETRIES = so3.icosphere(0).symmetries


def made(seed=0, **overrides):
    torch.manual_seed(seed)
    model = so3.build("upright", "tiny", **SIZES | overrides)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model.eval()


def room(rank=4, index=0):
    return so3.Rooms(9, rank=rank)[index]


@pytest.mark.parametrize(
    ("device", "dtype", "limit"),
    [
        ("cpu", torch.float32, 1e-4),
        ("cpu", torch.float64, 1e-9),
        pytest.param("cuda", torch.float32, 1e-4, marks=pytest.mark.cuda),
    ],
)
def test_it_commutes_with_all_120_symmetries(device, dtype, limit):
    assert (
        worst_error(made().to(device, dtype), so3.normalise(room().rgb).to(device, dtype), SYMMETRIES) < limit
    )


@pytest.mark.parametrize("seed", range(1, 7))
def test_with_any_weights_and_picture(seed):
    x = (
        so3.normalise(room(index=seed).rgb)
        if seed % 2
        else torch.randn(2562, 3, generator=torch.Generator().manual_seed(seed))
    )
    assert worst_error(made(seed), x, SYMMETRIES[[17, 64, 101]]) < 1e-4


@pytest.mark.parametrize("options", [{"infer_up": False}, {"depths": (0, 1, 1)}, {"decoder_depths": (1, 1)}])
def test_and_in_every_shape(options):
    assert worst_error(made(**options), so3.normalise(room().rgb), SYMMETRIES[[17, 101]]) < 1e-4


@pytest.mark.parametrize("size", ["small", "full"])
def test_and_at_every_size(size):
    torch.manual_seed(0)
    model = so3.build("upright", size)
    assert worst_error(model, so3.normalise(room(model.config.rank).rgb), SYMMETRIES[[101]]) < 1e-4


@pytest.mark.parametrize("grey", [0.0, 0.5, 1.0])
def test_a_constant_picture_has_no_up_and_a_symmetric_answer(grey):
    found = made().predict(torch.full((2562, 3), grey))
    assert not found.up.any()
    for g in SYMMETRIES[::7]:
        assert (so3.rotate_nodes(found.logits, g) - found.logits).norm() < 1e-4 * found.logits.norm()


def test_no_output_depends_on_the_tangent_frames(request):
    x = so3.normalise(room().rgb)[None].double()
    before = made().double().run(x)
    request.getfixturevalue("twisted_frames")
    torch.testing.assert_close(made().double().run(x), before, rtol=0, atol=1e-9)


@pytest.mark.parametrize("variant", ["upright", "steered"])
def test_a_known_up_replaces_the_inferred_one(variant, small):
    model, rgb = made() if variant == "upright" else small("steered"), room().rgb.numpy()
    top, bottom = model.predict(rgb, up=(0, 0, 9.81)), model.predict(rgb, up=[0, 0, -1])
    np.testing.assert_array_equal(top.up, [0, 0, 1])
    assert not np.allclose(top.logits, bottom.logits, atol=1e-3)
    both = model.predict(np.stack([rgb, rgb]), up=np.array([[0, 0, 1], [0, 0, -1]]))
    np.testing.assert_allclose(both.logits, [top.logits, bottom.logits], atol=1e-4)


@pytest.mark.parametrize("up", [(0, 0, 0), (0, 1), 1, "z", (0, np.nan, 1), np.ones((2, 3))])
def test_what_is_no_up_is_refused(up):
    with pytest.raises(ValueError, match="up is"):
        made().predict(room().rgb, up=up)


def test_training_gives_the_labels_the_true_up_and_the_finder_its_own_loss():
    model, (rgb, _, up) = made(), so3.Rooms(2, rank=4).batch(range(2))
    logits, rough = model.run_along(so3.normalise(rgb), up)
    torch.testing.assert_close(logits, model.predict(rgb, up).logits)
    logits.sum().backward()
    assert all(p.grad is None for p in model.up_parameters())
    (so3.up_loss(rough, up) + model.up_penalty(so3.normalise(rgb), up).sum()).backward()
    assert all(p.grad.any() for p in model.parameters())


def test_data_with_no_up_neither_makes_one_up_nor_takes_a_learned_one_away():
    rooms = so3.Rooms(4, rank=4)
    pairs = [sample[:2] for sample in rooms]
    model, options = so3.build("upright", "tiny", **SIZES), {"steps": 2, "batch_size": 2, "progress": False}
    so3.train(model, pairs, **options)
    assert model.predict(pairs[0][0]).up is None
    so3.train(model, rooms, **options)
    so3.train(model, pairs, **options)
    assert model.infers_up


@pytest.mark.parametrize("task", [so3.Classification(["a", "b"]), so3.Regression(2), None])
def test_it_is_saved_and_opened_for_any_task(tmp_path, task):
    model, x = made(in_channels=5, task=task), torch.rand(2, 2562, 5)
    so3.save(model, tmp_path / "model")
    torch.testing.assert_close(so3.load(tmp_path / "model").predict(x), model.predict(x))


def test_the_encoder_gives_each_stage_in_the_meshs_order():
    model, sample, g = made(), room(), SYMMETRIES[33]
    level = model.encode(sample.rgb[None], sample.up[None])
    turned = model.encode(so3.rotate_nodes(sample.rgb, g)[None], sample.up[None] @ torch.tensor(g).float().T)
    assert [y.shape[1:] for y in level] == [(2562, 16), (642, 16), (162, 32)]
    for before, after in zip(level, turned, strict=True):
        torch.testing.assert_close(so3.rotate_nodes(before[0], g), after[0], atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "options", [{"rank": 9}, {"widths": (8,)}, {"depths": (1, 0, 1)}, {"rings": 3}, {"finder_widths": ()}]
)
def test_sizes_that_cannot_be_built_are_refused(options):
    with pytest.raises(ValueError):
        made(**options)


def test_the_levelled_rival_reads_a_level_picture_as_the_planar_network_does():
    torch.manual_seed(0)
    model, rooms = so3.LevelledUNet(so3.PlanarConfig(rank=4, widths=(8, 8))), so3.Rooms(2, rank=4, max_tilt=0)
    rgb, _, up = rooms[0]
    level = model.predict(rgb, up).logits
    torch.testing.assert_close(level, model.network.predict(rgb).logits, atol=1e-3, rtol=0)
    tilt = so3.yaw_pitch_roll(pitch=50)
    rgb, _, up = rooms.sample(0, tilt)
    back = so3.rotate_nodes(model.predict(rgb, up).logits, tilt.inv(), interpolate=True)
    unlevelled = so3.rotate_nodes(model.network.predict(rgb).logits, tilt.inv(), interpolate=True)
    assert (back - level).norm() < 0.7 * (unlevelled - level).norm()
    assert so3.train(model, rooms, steps=2, batch_size=2, progress=False).history[-1]["up"] > 0
