"""`so3.nn`, against its equations written out in the mesh's order, and against symmetry."""

import copy
import doctest
import inspect

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import so3uformer as so3
from so3uformer import geometry, nn

SPHERE = so3.icosphere(2)
POINTS, AREA, RING = (torch.tensor(x) for x in (SPHERE.points, SPHERE.area_weights, SPHERE.neighbours(2)))
X = torch.randn(2, 162, 8, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
UP = F.normalize(torch.tensor([[1.0, 2, 3], [0, 0, 1]], dtype=torch.float64))
LAYERS = {
    "Attention": (lambda: nn.Attention(2, 8, 2), "field"),
    "Block": (lambda: nn.Block(2, 8, 2, rings=1), "field"),
    "SteeredConv": (lambda: nn.SteeredConv(2, 8, 4), "field"),
    "Pool": (lambda: nn.Pool(2), "field"),
    "Lift": (lambda: nn.Lift(2), "field"),
    "AreaMean": (lambda: nn.AreaMean(2), "invariant"),
    "Direction": (lambda: nn.Direction(2, 8), "vector"),
}


def made(make):
    torch.manual_seed(0)
    layer = make().double()
    for parameter in layer.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return layer


@pytest.mark.parametrize(
    "thing",
    [
        *(getattr(nn, name) for name in nn.__all__ if name != "Layer"),
        so3.SphereModel,
        so3.assert_equivariant,
        so3.mean_iou,
    ],
)
def test_the_example_in_its_docstring_runs(thing):
    test = doctest.DocTestParser().get_doctest(
        thing.__doc__, dict(vars(inspect.getmodule(thing))), thing.__name__, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


class ByLongitude(torch.nn.Module):
    """A bias that differs on every edge, so that any other order of the nodes would show."""

    def forward(self):
        return 3 * POINTS[RING, 0] * POINTS[:, None, 1]


@pytest.mark.parametrize("bias", ["gauge", "chart", None, ByLongitude(), "pooled"], ids=str)
def test_attention_is_equations_2_to_6(bias):
    layer = made(
        lambda: nn.Attention(
            2, 8, 2, bias=nn.GaugeBias(2, 2, order=4, pooled=2) if bias == "pooled" else bias
        )
    )
    q, k, v = F.linear(X, layer.qkv.weight, layer.qkv.bias).view(2, 162, 3, 2, 8).permute(2, 0, 3, 1, 4)
    logits = (
        layer.log_scale.exp()[:, None, None] * F.normalize(q, dim=-1) @ F.normalize(k, dim=-1).mT + AREA.log()
    )
    on_edges = logits.gather(3, RING.long().clamp(min=0).expand(2, 2, -1, -1)) + (
        0 if bias is None else layer.bias()
    )
    weights = on_edges.masked_fill(RING < 0, -torch.inf).softmax(-1)
    mixed = (weights[..., None] * v[:, :, RING.long()]).sum(3).transpose(1, 2).flatten(2)
    torch.testing.assert_close(layer(X), F.linear(mixed, layer.out.weight, layer.out.bias))


@pytest.mark.parametrize("pooled", [1, 4])
def test_the_bias_with_other_pooled_rotations_is_equation_13(pooled):
    bias = made(lambda: nn.GaugeBias(2, 2, order=8, pooled=pooled))
    distances = so3.geodesic_distance(SPHERE.points[:, None], SPHERE.points[SPHERE.neighbours(2)])
    expected = so3.gauge_bias(bias.A, bias.B, distances, geometry.tangent_angles(SPHERE), pooled)
    others = (RING >= 0) & (torch.arange(19) > 0)
    torch.testing.assert_close(bias().permute(1, 2, 0)[others], expected[others])


def test_the_layers_of_a_bundled_network_take_the_meshs_order_too(small):
    block = small("paper").double().encoder[1].blocks[0]
    (public := nn.Block(2, 32, 2).double()).load_state_dict(block.state_dict())
    x = X.repeat(1, 1, 4)
    torch.testing.assert_close(block(x), public(x))
    halfway = x + public.attention(public.norm1(x))
    torch.testing.assert_close(block(x), halfway + public.mlp(public.norm2(halfway)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", LAYERS)
def test_each_layer_keeps_all_120_symmetries(name, dtype):
    make, output = LAYERS[name]
    so3.assert_equivariant(made(make).to(dtype), X.to(dtype), output=output)


def test_the_upright_convolution_turns_with_its_up_and_reads_it():
    layer = made(lambda: nn.UprightConv(2, 8, 12))
    so3.assert_equivariant(layer, (X, UP), input=("field", "vector"))
    with pytest.raises(AssertionError):
        so3.assert_equivariant(lambda x: layer(x, up=UP), X)


@pytest.mark.parametrize("channels", [1, 8])
def test_without_the_mirror_only_the_rotations_hold(channels):
    layer = made(lambda: nn.SteeredConv(2, channels, 8, mirror=False))
    so3.assert_equivariant(layer, X[..., :channels], mirrors=False)
    with pytest.raises(AssertionError, match="mirror"):
        so3.assert_equivariant(layer, X[..., :channels])


def test_no_convolution_depends_on_the_tangent_frames(request):
    def outputs():
        return made(lambda: nn.SteeredConv(2, 8, 8, mirror=False))(X), made(lambda: nn.UprightConv(2, 8, 8))(
            X, UP
        )

    before = outputs()
    request.getfixturevalue("twisted_frames")
    torch.testing.assert_close(outputs(), before)


def test_the_upright_convolution_is_its_equation_in_complex_numbers():
    layer, steered = made(lambda: nn.UprightConv(2, 8, 12)), nn.SteeredConv(2, 8, 8).double()
    jet = (
        layer.to_mesh(rows(layer.to_curve(X)).view(2, 162, -1, 8))
        for rows in (steered.laplacian, steered.g1, steered.g2)
    )
    laplacian, g1, g2 = (g[:, :, 0] if g.shape[2] == 1 else torch.complex(*g.unbind(2)) for g in jet)
    u = torch.complex(*torch.einsum("iac,bc->abi", torch.tensor(geometry.tangent_frames(SPHERE.points)), UP))
    u = (u / (u.abs() ** 2 + 0.02).sqrt()).conj()[..., None]
    terms = torch.cat([X, laplacian, (u * g1).real, (u * u * g2).real, (u * g1).imag.abs()], dim=2)
    y = terms @ layer.out.weight.T + (UP @ POINTS.T)[..., None] * layer.a_b[:, 0] + layer.a_b[:, 1]
    torch.testing.assert_close(
        layer(X, UP), F.gelu(F.layer_norm(y, (12,), layer.norm.weight, layer.norm.bias))
    )


def test_an_up_that_needs_a_gradient_gets_one():
    layer = made(lambda: nn.UprightConv(2, 8, 4))
    assert torch.autograd.gradcheck(lambda up: layer(X, up).sum(dim=1), UP.clone().requires_grad_())


def test_the_guided_lift_is_its_equation():
    layer, guide = made(lambda: nn.GuidedLift(1, guide=3)), X[..., :3]
    x, k, ends = X[:, :42], guide @ layer.key.weight.T, torch.tensor(SPHERE.midpoint_ends).long()
    shares = (-(k[:, 42:, None] - k[:, ends]).square().sum(dim=3)).softmax(dim=2)
    torch.testing.assert_close(
        layer(x, guide), torch.cat([x, (shares[..., None] * x[:, ends]).sum(2)], dim=1)
    )
    so3.assert_equivariant(lambda fine: layer(fine[:, :42], fine[..., :3]), X)


def test_the_jet_of_a_linear_function_is_its_gradient():
    sphere, layer, slope = so3.icosphere(4), nn.SteeredConv(4, 1, 4).double(), np.array([1.0, -2, 0.5])
    x = layer.to_curve(torch.tensor(sphere.points @ slope)[None, :, None])
    laplacian, g1, g2 = (
        layer.to_mesh(rows(x).view(1, len(sphere), -1))[0] for rows in (layer.laplacian, layer.g1, layer.g2)
    )
    np.testing.assert_allclose(
        g1, 1.5 * sphere.spacing * geometry.tangent_frames(sphere.points) @ slope, atol=1e-5
    )
    np.testing.assert_allclose(laplacian[:, 0], -(sphere.spacing**2) * sphere.points @ slope, atol=1e-4)
    assert g2.abs().max() < 1e-5


@pytest.mark.parametrize("sampling", geometry.SAMPLINGS)
def test_pooling_lifting_and_the_mean_are_their_matrices(sampling):
    design = geometry.SAMPLINGS[sampling]
    np.testing.assert_allclose(nn.Pool(2, sampling).double()(X)[1], design.pool(2) @ X[1].numpy())
    np.testing.assert_allclose(nn.Lift(2, sampling, 0.2).double()(X)[1], design.lift(3, 0.2) @ X[1].numpy())
    np.testing.assert_allclose(nn.AreaMean(2).double()(X), np.average(X, 1, AREA))


@pytest.mark.parametrize("name", LAYERS)
def test_gradients_copies_half_precision_and_wrong_inputs(name):
    layer, x = made(LAYERS[name][0]), X[:1].clone().requires_grad_()
    assert torch.autograd.gradcheck(layer, x, fast_mode=True)
    with torch.autocast("cpu", torch.bfloat16):
        half = copy.deepcopy(layer).float()(x.float())
    assert (half - layer(x)).norm() < 0.1 * layer(x).norm()
    with pytest.raises(ValueError, match=rf"{name} at rank 2 takes .*\(batch, 162,"):
        layer(X[:, :42])


def test_the_encoder_alone_has_gradients_and_the_traces_features(small):
    model, x = small("steered"), torch.randn(1, 2562, 3)
    features = model.encode(x)
    traced = so3.trace(model, x[0]).features
    for found, name in zip(features, ("encoder0", "encoder1", "bottleneck"), strict=True):
        np.testing.assert_allclose(found[0].detach(), traced[name], atol=1e-4)
    features[-1].square().sum().backward()
    assert model.stem.weight.grad.any() and model.head.weight.grad is None


def test_a_network_whose_bias_was_replaced_is_saved_only_with_its_module(small, tmp_path):
    model, rgb = small("paper"), torch.rand(2562, 3)
    model.encoder[0].blocks[0].attention.bias = nn.GaugeBias(3, 2, pooled=1)
    with pytest.raises(ValueError, match=r"pooled=1.*SphereModel"):
        so3.save(model, tmp_path / "model")
    so3.save(so3.SphereModel(model, 4, model.task), tmp_path / "model")
    torch.testing.assert_close(so3.load(tmp_path / "model", module=model).predict(rgb), model.predict(rgb))
