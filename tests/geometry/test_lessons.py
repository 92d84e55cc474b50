"""Integrals, transport round loops, and the example filters."""

import numpy as np
import pytest

from so3uformer import geometry as g

SPHERE = g.icosphere(5)
CENTRE = np.array([2, -1, 2]) / 3


def test_weights_give_the_known_integrals_on_both_grids():
    grids = (SPHERE.points, SPHERE.area_weights), (g.pixel_directions(100), g.pixel_area_weights(100))
    for directions, weights in grids:
        assert weights.mean() == pytest.approx(1)
        assert g.integrate(directions[..., 2] ** 2, weights) == pytest.approx(4 * np.pi / 3, rel=1e-4)
        for width in (0.2, 2):
            assert g.integrate(g.bump(directions, CENTRE, width), weights) == pytest.approx(1, abs=1e-3)


def test_principal_components_recover_the_axes_in_order_of_variance():
    mixed = SPHERE.points * [3, 2, 1] @ np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0][:3] + 7
    found = g.principal_components(mixed, 4)
    np.testing.assert_allclose(abs(found[:, :3]), abs(SPHERE.points) * 3**0.5, atol=1e-9)
    assert not found[:, 3].any()
    assert not g.principal_components(np.full((42, 2), 0.3)).any()


def test_an_octant_turns_a_vector_by_a_right_angle():
    corners = x, y, z = np.eye(3)
    assert g.triangle_area(corners) == pytest.approx(np.pi / 2) == -g.triangle_area(corners[::-1])
    np.testing.assert_allclose(g.carry_round(y, corners, 1 / 3), [y, -x], atol=1e-15)
    np.testing.assert_allclose(g.carry_round(y, corners, 1 / 2), [(y + z) / 2**0.5, -x], atol=1e-15)
    np.testing.assert_allclose(g.carry_round(y, corners), [x, z], atol=1e-15)


@pytest.mark.parametrize("side", [0.1, 1, 1.8])
def test_the_turn_is_the_area(side):
    corners = g.equilateral_triangle(CENTRE, side)
    np.testing.assert_allclose(g.geodesic_distance(corners, np.roll(corners, 1, axis=0)), side)
    start = g.tangent_frames(corners[0])[0]
    excess = 3 * np.arccos(np.cos(side) / (1 + np.cos(side))) - np.pi
    assert g.angle_between(start, g.carry_round(start, corners)[1], corners[0]) == pytest.approx(excess)
    assert g.triangle_area(corners) == pytest.approx(excess)


def test_the_slope_of_height_points_north():
    height = SPHERE.points[:, 2:]
    expected = np.sqrt(1 - height**2) * [0, 1]
    np.testing.assert_allclose(g.filters.slope(height) / SPHERE.spacing, expected, atol=0.02)
