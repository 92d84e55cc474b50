"""The steered model commutes with the mesh's symmetries, and depends on no tangent frame."""

from functools import partial

import pytest
import torch

import so3uformer as so3
from tests.model.symmetry import worst_error

worst_symmetry_error = partial(worst_error, least_up=0.05)


@pytest.mark.parametrize(
    ("device", "dtype", "limit"),
    [
        ("cpu", torch.float32, 1e-4),
        ("cpu", torch.float64, 1e-9),
        pytest.param("cuda", torch.float32, 1e-4, marks=pytest.mark.cuda),
    ],
)
def test_steered_commutes_with_all_120_symmetries(device, dtype, limit, small):
    model = small("steered").to(device, dtype)
    x = (torch.randn(2562, 3) + torch.tensor(so3.icosphere(4).points)).to(device, dtype)
    assert worst_symmetry_error(model, x, so3.icosphere(4).symmetries) < limit


@pytest.mark.parametrize("size", ["tiny", "small", "full"])
def test_steered_is_symmetric_at_every_size(size):
    torch.manual_seed(0)
    model = so3.build("steered", size)
    sphere = so3.icosphere(model.config.rank)
    x = torch.randn(len(sphere), 3) + 3 * torch.tensor(sphere.points, dtype=torch.float32)
    assert worst_symmetry_error(model, x, sphere.symmetries[[17, 101]]) < 1e-4


@pytest.mark.parametrize("variant", ["paper", "baseline"])
def test_the_published_models_are_not(variant, small):
    assert worst_symmetry_error(small(variant), torch.randn(2562, 3), so3.icosphere(4).symmetries[:5]) > 0.01


def test_no_output_depends_on_the_tangent_frames(small, request):
    model, x = small("steered").double(), torch.randn(1, 2562, 3, dtype=torch.float64)
    before = model.run(x)
    offsets = model.encoder[0].blocks[0].attention.offsets
    request.getfixturevalue("twisted_frames")
    twisted = small("steered").double()
    assert (twisted.encoder[0].blocks[0].attention.offsets - offsets).abs().max() > 1
    torch.testing.assert_close(twisted.run(x), before, rtol=0, atol=1e-10)


@pytest.mark.parametrize("grey", [0.0, 0.5, 1.0])
def test_a_constant_image_has_no_up(grey, small):
    model = small("steered")
    rgb = torch.full((1, 2562, 3), grey, requires_grad=True)
    logits, up = model.run(so3.normalise(rgb))
    (logits.square().mean() + up.sum()).backward()
    assert all(x.grad.isfinite().all() for x in (rgb, *model.parameters()))
    assert up.norm() < 1e-4
    assert not model.predict(rgb).up.any()
    for g in so3.icosphere(4).symmetries:
        assert (so3.rotate_nodes(logits, g) - logits).norm() < 1e-4 * logits.norm()
