import numpy as np
import pytest
import torch
from scipy.special import sph_harm_y

from so3uformer import geometry as g

TURN, OTHER = g.random_rotations(2, 5).as_matrix()


def random_directions(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def test_harmonics_are_scipys_made_real():
    points = np.concatenate([random_directions(40), np.eye(3), -np.eye(3)])
    phi, theta = g.spherical_angles(points)
    found = g.real_harmonics(3 * points, 64)
    for l in (0, 1, 2, 7, 33, 64):
        for m in range(-l, l + 1):
            value = sph_harm_y(l, abs(m), phi, theta) * (-1) ** m
            truth = value.real if m == 0 else np.sqrt(2) * (value.real if m > 0 else value.imag)
            np.testing.assert_allclose(found[:, l * l + l + m], truth, atol=1e-11)


def test_harmonics_and_wigner_matrices_are_e3nns_with_its_axes():
    from e3nn import o3

    points, to_e3nn = random_directions(20), np.eye(3)[[1, 2, 0]]
    theirs = o3.spherical_harmonics(list(range(7)), torch.tensor(points @ to_e3nn.T), True)
    np.testing.assert_allclose(g.real_harmonics(points, 6), theirs, atol=1e-12)
    for l in range(7):
        for matrix in TURN, -TURN:
            block = o3.Irrep(l, (-1) ** l).D_from_matrix(torch.tensor(to_e3nn @ matrix @ to_e3nn.T))
            np.testing.assert_allclose(g.wigner_d(l, matrix), block, atol=1e-5)


@pytest.mark.parametrize("l", [0, 1, 5, 40])
def test_wigner_matrices_are_an_orthogonal_representation(l):
    d = g.wigner_d(l, TURN)
    np.testing.assert_allclose(d @ d.T, np.eye(2 * l + 1), atol=1e-11)
    np.testing.assert_allclose(g.wigner_d(l, TURN @ OTHER), d @ g.wigner_d(l, OTHER), atol=1e-11)
    angle = np.arccos((TURN.trace() - 1) / 2)
    assert d.trace() == pytest.approx(np.sin((l + 0.5) * angle) / np.sin(angle / 2))


@pytest.mark.parametrize("rank", range(5))
def test_the_transform_is_exact_up_to_the_highest_degree_of_a_rank(rank):
    degree = 2 ** (rank + 1)
    c = np.random.default_rng(rank).normal(size=(2, (degree + 1) ** 2, 3))
    np.testing.assert_allclose(g.to_harmonics(g.from_harmonics(c, rank), degree), c, atol=1e-10)
    with pytest.raises(ValueError, match=f"up to {degree}"):
        g.to_harmonics(g.from_harmonics(c, rank), degree + 1)


@pytest.mark.parametrize("shape", [(36,), (36, 2), (3, 36, 2)])
@pytest.mark.parametrize("matrix", [TURN, -TURN])
def test_turned_coefficients_are_those_of_the_turned_field(shape, matrix):
    c = np.random.default_rng(0).normal(size=shape)
    turned = g.rotate_harmonics(c, matrix)
    truth = g.real_harmonics(g.icosphere(2).points @ matrix, 5) @ c
    np.testing.assert_allclose(g.from_harmonics(turned, 2), truth, atol=1e-12)
    np.testing.assert_allclose(g.power_spectrum(turned), g.power_spectrum(c))


def test_the_spectrum_adds_up_to_the_integral_of_the_square():
    z = g.icosphere(3).points[:, 2]
    np.testing.assert_allclose(
        g.power_spectrum(g.to_harmonics(1 + z, 2)), [4 * np.pi, 4 * np.pi / 3, 0], atol=1e-12
    )


def test_convolution_is_the_sum_written_out():
    sphere = g.icosphere(4)
    x = g.from_harmonics(np.random.default_rng(0).normal(size=49), 4)

    def profile(angle):
        return np.exp(-((angle / 0.4) ** 2)) * np.cos(4 * angle)

    angles = np.arccos((sphere.points[:50] @ sphere.points.T).clip(-1, 1))
    truth = profile(angles) @ (sphere.area_weights * x) * 4 * np.pi / len(sphere)
    np.testing.assert_allclose(g.zonal_convolution(x, profile, 6)[:50], truth, atol=2e-3)


def test_tensors_stay_tensors_with_gradients():
    x = torch.randn(2, 42, 1, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda x: g.from_harmonics(g.rotate_harmonics(g.to_harmonics(x, 2), TURN), 1), x
    )
    assert g.power_spectrum(g.to_harmonics(x.float(), 2)).dtype == torch.float32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: g.to_harmonics(np.zeros(42, int), 1), "one-hot"),
        (lambda: g.to_harmonics(np.full(42, np.nan), 1), "NaN"),
        (lambda: g.to_harmonics(np.zeros(42), 1.5), "whole number"),
        (lambda: g.from_harmonics(np.zeros(5), 1), "degree \\+ 1"),
        (lambda: g.from_harmonics(np.zeros(65**2), 7), "at most 27"),
        (lambda: g.real_harmonics(np.zeros(3), 1), "none is zero"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
