import numpy as np
import pytest

from so3uformer import geometry as g

FINE, COARSE = g.icosphere(3), g.icosphere(2)
MATRICES = [g.keep_coarse, g.area_pool, g.symmetric_pool, g.midpoint_lift, g.geodesic_lift]


def normalised(rows):
    return rows / rows.sum(axis=1, keepdims=True)


def nearest_coarse():
    """(fine, coarse) booleans: one True for a node of both ranks, two for a midpoint."""
    similarity = FINE.points @ COARSE.points.T
    return similarity > similarity.max(axis=1, keepdims=True) - 1e-12


def test_area_pool_is_equation_15():
    children = nearest_coarse().argmax(axis=1) == np.arange(len(COARSE))[:, None]
    np.testing.assert_allclose(g.area_pool(3).toarray(), normalised(children * FINE.area_weights))


@pytest.mark.parametrize("sigma", [0.05, 0.4])
def test_geodesic_lift_is_equation_16(sigma):
    ring = np.eye(len(COARSE))
    ring[*COARSE.edges.T] = ring[*COARSE.edges.T[::-1]] = 1
    delta = np.arccos((FINE.points @ COARSE.points.T).clip(-1, 1))
    expected = normalised(ring[nearest_coarse().argmax(axis=1)] * np.exp(-(delta**2) / (2 * sigma**2)))
    np.testing.assert_allclose(g.geodesic_lift(3, sigma).toarray(), expected, atol=1e-12)


def test_the_other_three_follow_their_definitions():
    shares = normalised(nearest_coarse())
    np.testing.assert_array_equal(g.midpoint_lift(3).toarray(), shares)
    np.testing.assert_allclose(g.symmetric_pool(3).toarray(), normalised(shares.T * FINE.area_weights))
    np.testing.assert_array_equal(g.keep_coarse(3) @ FINE.points, COARSE.points)


def test_a_tiny_sigma_is_midpoint_interpolation_and_zero_is_refused():
    np.testing.assert_allclose(g.geodesic_lift(3, 1e-4).toarray(), g.midpoint_lift(3).toarray(), atol=1e-7)
    with pytest.raises(ValueError, match="sigma"):
        g.geodesic_lift(3, 0)


@pytest.mark.parametrize("build", MATRICES)
def test_only_the_matrices_that_break_ties_break_the_symmetry(build):
    matrix = build(3)
    x = np.random.default_rng(0).normal(size=matrix.shape[1])
    worst = max(g.equivariance_error(matrix.dot, x, symmetry).error for symmetry in FINE.symmetries)
    assert worst > 0.1 if build in (g.area_pool, g.geodesic_lift) else worst < 1e-12


@pytest.mark.parametrize("build", MATRICES)
def test_rank_0_has_nothing_below_it(build):
    with pytest.raises(ValueError, match="no coarser rank"):
        build(0)
