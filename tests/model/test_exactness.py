"""The published model: its sizes, its outputs, and its equations written out."""

import math
from contextlib import nullcontext

import numpy as np
import pytest
import torch

import so3uformer as so3
from so3uformer import geometry, ops


@pytest.mark.parametrize(("variant", "count"), [("paper", 14_570_562), ("baseline", 14_922_678)])
def test_parameter_count(variant, count):
    assert sum(p.numel() for p in so3.build(variant).parameters()) == count


@pytest.mark.parametrize("backend", [nullcontext, ops.use_reference], ids=["kernels", "definition"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("variant", ["paper", "baseline"])
def test_matches_the_authors_outputs(variant, device, backend, published, tmp_path):
    state, truth = published(variant)
    torch.save(state, tmp_path / "model.pth")
    model = so3.load(tmp_path / "model.pth", rank=4).to(device)
    assert model.config.name == variant
    x = truth["input"].to(device).requires_grad_()
    with backend():
        logits = model(x).cpu()
        with torch.no_grad():
            inferred = model(x).cpu()
    loss = torch.nn.functional.cross_entropy(logits[0], truth["labels"][0].long(), ignore_index=0)
    loss.backward()
    for ours in (logits, inferred):
        assert (ours - truth["logits"]).norm() <= 1e-5 * truth["logits"].norm()
    assert (x.grad.cpu() - truth["input_grad"]).norm() <= 1e-4 * truth["input_grad"].norm()
    assert loss.item() == pytest.approx(truth["loss"].item(), rel=1e-5)


def equation_13(A, B, delta, alphas, pooled=6):
    bins = A.shape[1]
    t = delta / math.pi * (bins - 1)
    b0 = math.floor(t)
    b1, eta = min(b0 + 1, bins - 1), t - b0
    result = 0.0
    for alpha in alphas:
        for r in range(pooled):
            for m in range(len(A)):
                angle = m * (alpha - 2 * math.pi * r / pooled)
                result += ((1 - eta) * A[m, b0] + eta * A[m, b1]) * math.cos(angle)
                result += ((1 - eta) * B[m, b0] + eta * B[m, b1]) * math.sin(angle)
    return result / (pooled * len(alphas))


@pytest.mark.parametrize(("M", "F", "bins"), [(2, 3, 32), (6, 3, 32), (12, 2, 9), (0, 1, 1), (7, 20, 50)])
def test_bias_in_the_network_is_equation_13(M, F, bins, small):
    model = small("paper", fourier_order=M, anchors=F, bins=bins).double()
    terms = so3.trace(model, torch.randn(2562, 3)).attention("encoder1.0")
    bias, sphere = model.encoder[1].blocks[0].attention.bias, so3.icosphere(2)
    A, B = bias.A.detach().numpy(), bias.B.detach().numpy()
    angles = geometry.tangent_angles(sphere, 2, F)
    for i in (0, 20, 161):
        for k, j in enumerate(sphere.neighbours(2)[i]):
            if j >= 0:
                delta = math.acos(min(sphere.points[i] @ sphere.points[j], 1 - 1e-6))
                assert terms.bias[i, 1, k] == pytest.approx(
                    equation_13(A[1], B[1], delta, angles[i, k]), abs=1e-10
                )


@pytest.mark.parametrize("pooled", [1, 4, 6])
def test_public_bias_is_equation_13(pooled):
    rng = np.random.default_rng(pooled)
    A, B = rng.normal(size=(2, 3, 13, 5))
    distances, angles = np.append(rng.uniform(0, np.pi, 8), [0, np.pi]), rng.uniform(-np.pi, np.pi, (10, 3))
    truth = [
        [equation_13(A[h], B[h], d, a, pooled) for h in range(3)]
        for d, a in zip(distances, angles, strict=True)
    ]
    np.testing.assert_allclose(so3.gauge_bias(A, B, distances, angles, pooled), truth, atol=1e-12)


@pytest.mark.parametrize(
    "switch",
    [
        {"latitude_encoding": False},
        {"quadrature": True},
        {"bias": "gauge"},
        {"sampling": "geodesic"},
        {"sampling": "symmetric"},
        {"steering": True},
        {"infer_up": True},
        {"rings": 1},
    ],
    ids=str,
)
def test_each_switch_acts_alone(switch, small):
    plain, switched = small("baseline"), small("baseline", **switch)
    switched.load_state_dict(plain.state_dict(), strict=False)
    x = torch.randn(1, 2562, 3)
    assert (plain(x) - switched(x)).norm() > 1e-4 * plain(x).norm()
