import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import so3uformer as so3
from so3uformer import nn
from so3uformer.nn import spin_tables

SYMMETRIES = so3.icosphere(0).symmetries
IS_ROTATION = np.linalg.det(SYMMETRIES) > 0


def network(mirror, dtype=torch.float64):
    torch.manual_seed(0)
    layers = torch.nn.Sequential(
        nn.SpinStem(4, 2, 3, mirror=mirror),
        nn.SpinConv(3, 3, 4, mirror=mirror),
        nn.SpinConv(3, 4, 3, down=True, mirror=mirror),
        nn.SpinSizes(),
    )
    return layers.to(dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-4)])
@pytest.mark.parametrize("mirror", [True, False])
def test_every_rotation_of_the_mesh_is_kept_and_mirrors_only_if_asked(mirror, dtype, tolerance):
    layers, x = network(mirror, dtype), torch.rand(2562, 2, dtype=dtype)
    with torch.no_grad():
        turned, level = layers(torch.stack([so3.rotate_nodes(x, g) for g in SYMMETRIES])), layers(x[None])[0]
    errors = (turned - torch.stack([so3.rotate_nodes(level, g) for g in SYMMETRIES])).norm(
        dim=(1, 2)
    ) / level.norm()
    assert errors[IS_ROTATION].max() < tolerance
    assert errors[~IS_ROTATION].max() < tolerance if mirror else errors[~IS_ROTATION].min() > 0.02


def test_any_turn_about_a_node_nearly_keeps_its_answer_to_a_smooth_field():
    layers, points = network(False), so3.icosphere(4).points
    waves, nodes = np.random.default_rng(0).normal(0, 1.5, (3, 2)), np.arange(5, 162, 8)
    turns = [np.eye(3), *Rotation.from_rotvec(points[nodes] * 0.77).as_matrix()]
    with torch.no_grad():
        answers = layers(torch.tensor(np.sin(points @ np.stack(turns) @ waves)))[:, nodes]
    level, turned = answers[0], answers[1:].diagonal().T
    assert (turned - level).norm() < 0.1 * (level - level.mean(0)).norm()


def test_the_terms_are_the_derivatives_of_calculus():
    """The gradient of the height a·p is the arrow a in each frame, and its divergence is −2·a·p."""
    sphere, a = so3.icosphere(4), np.array([0.3, -0.5, 0.8])
    points, frames = (x[sphere.curve_order] for x in (sphere.points, spin_tables.symmetric_frames(4)))
    arrow, window = frames @ a, (spin_tables.Window(1, 0.55),)

    def terms(field, spin, from_scalars):
        found = so3.ops.SparseMap(spin_tables.terms(4, 0, window, spin, from_scalars, False)).double()
        return found(torch.tensor(field).view(1, -1, 1)).view(len(points), -1).numpy().T

    def is_along(x, y):
        return np.vdot(x, y).real > 0.999 * np.linalg.norm(x) * np.linalg.norm(y)

    real, imaginary = terms(points @ a, 1, True)
    assert is_along(real + 1j * imaginary, arrow)
    field = np.stack([0 * arrow.real, arrow.real, arrow.imag, 0 * arrow.real, 0 * arrow.real], axis=1)
    _, _, divergence, _, curl, _ = terms(field, 0, False)
    assert is_along(divergence, -points @ a) and abs(curl).max() < 0.02 * abs(divergence).max()


def test_the_kernels_give_the_plain_definition_and_its_gradient():
    layers, x = network(False), torch.rand(2, 2562, 2, dtype=torch.float64, requires_grad=True)
    fast = torch.autograd.grad(layers(x).square().sum(), [x, *layers.parameters()])
    with so3.ops.use_reference():
        plain = torch.autograd.grad(layers(x).square().sum(), [x, *layers.parameters()])
    torch.testing.assert_close(fast, plain)


def test_the_network_is_saved_exported_and_refuses_what_it_cannot_be(tmp_path):
    import onnxruntime

    model, x = so3.SpinNet(so3.SpinConfig(rank=3, widths=(4, 8), depths=(0, 1))), torch.rand(3, 642, 1)
    so3.save(model, tmp_path / "spin.safetensors")
    assert torch.equal(so3.load(tmp_path / "spin.safetensors")(x), model.eval()(x))
    so3.export_onnx(model, tmp_path / "spin.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "spin.onnx")
    (logits,) = session.run(["logits"], {session.get_inputs()[0].name: x.numpy()})
    np.testing.assert_allclose(logits, model.predict(x).logits, atol=1e-4)
    assert model.with_classes(["0", "b"]).predict(x).logits.shape == (3, 2)
    for bad in {"task": so3.Depth()}, {"task": None}, {"depths": (1,)}, {"rank": 2}, {"widths": (0, 4)}:
        with pytest.raises(ValueError):
            so3.SpinConfig(**bad)


def test_a_mostly_blank_picture_gives_a_tame_gradient():
    torch.manual_seed(0)
    model, (x, labels, _) = so3.SpinNet(), so3.Digits().batch(range(4))
    torch.nn.functional.cross_entropy(model(x), labels.long()).backward()
    assert torch.nn.utils.get_total_norm([p.grad for p in model.parameters()]) < 100
