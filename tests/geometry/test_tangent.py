import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from so3uformer import geometry as g

X, Y, Z = np.eye(3)


def project(p, q):
    return q - (q @ p) * p


@pytest.mark.parametrize("angle", [0, 1e-9, 1, np.pi - 1e-9, np.pi])
def test_distance_is_exact_at_every_angle(angle):
    q = np.array([np.cos(angle), np.sin(angle), 0])
    assert g.geodesic_distance(X, q) == pytest.approx(angle, rel=1e-15, abs=0)


def test_angles_of_the_axes_ignore_the_sign_of_zero():
    phi, theta = g.spherical_angles(np.array([X, Y, Z, -X, -Y, -Z]))
    np.testing.assert_allclose(np.degrees(phi), [90, 90, 0, 90, 90, 180])
    np.testing.assert_allclose(np.degrees(theta), [0, 90, 0, 180, -90, 0])


def test_frames_are_right_handed_at_the_poles_too():
    points = g.icosphere(2).points
    triples = np.concatenate([g.tangent_frames(points), points[:, None]], axis=1)
    np.testing.assert_allclose(triples @ triples.transpose(0, 2, 1) - np.eye(3), 0, atol=1e-15)
    np.testing.assert_allclose(np.linalg.det(triples), 1)
    np.testing.assert_allclose(g.tangent_frames(X), [Y, Z])


def test_transport_is_the_rotation_along_the_arc():
    p, q = g.icosphere(2).points[[20, 77]]
    v, axis = project(p, X), np.cross(p, q)
    turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * np.arccos(p @ q))
    np.testing.assert_allclose(g.parallel_transport(v, p, q), turn.apply(v), atol=1e-14)
    with pytest.raises(ValueError, match="opposite"):
        g.parallel_transport(v, p, -p)


@pytest.mark.parametrize(("rank", "rings", "count"), [(0, 1, 7), (1, 2, 3), (3, 2, 3), (2, 3, 1)])
def test_anchors_and_angles_follow_equations_8_and_9(rank, rings, count):
    sphere = g.icosphere(rank)
    points, table = sphere.points, sphere.neighbours(rings)
    anchors, angles = g.anchors(sphere, rings, count), g.tangent_angles(sphere, rings, count)
    for i in range(0, len(sphere), 1 + len(sphere) // 100):
        p, others = points[i], [j for j in table[i, 1:] if j >= 0]
        ranked = sorted((-np.linalg.norm(project(p, points[j])).round(10), j) for j in others)
        assert anchors[i].tolist() == [ranked[min(f, len(ranked) - 1)][1] for f in range(count)]
        for f, anchor in enumerate(anchors[i]):
            along = project(p, points[anchor])
            towards = np.array([project(p, points[j]) for j in others])
            expected = np.arctan2(towards @ np.cross(p, along), towards @ along)
            found = angles[i, 1 : 1 + len(others), f]
            np.testing.assert_allclose(np.exp(1j * found), np.exp(1j * expected), atol=1e-12)
    assert not angles[:, 0].any()
    assert not angles[table < 0].any()


def test_offsets_are_projections_in_node_spacings_and_turn_with_the_frame():
    sphere = g.icosphere(2)
    offsets, table, frames = g.tangent_offsets(sphere), sphere.neighbours(), g.tangent_frames(sphere.points)
    for i in (0, 16, 100):
        expected = [project(sphere.points[i], sphere.points[j]) * (j >= 0) for j in table[i]]
        np.testing.assert_allclose(offsets[i] @ frames[i] * sphere.spacing, expected, atol=1e-15)
    gamma = np.random.default_rng(0).uniform(0, 7, len(sphere))
    turns = np.array([[np.cos(gamma), np.sin(gamma)], [-np.sin(gamma), np.cos(gamma)]]).transpose(2, 0, 1)
    turned = g.tangent_offsets(sphere, frames=turns @ frames)
    expected = offsets @ [1, 1j] * np.exp(-1j * gamma)[:, None]
    np.testing.assert_allclose(turned @ [1, 1j], expected, atol=1e-14)


def test_chart_offsets_are_angles_after_turning_the_node_to_x():
    sphere = g.icosphere(2)
    table = sphere.neighbours()
    expected = np.zeros((*table.shape, 2))
    for i, (x, y, z) in enumerate(sphere.points):
        turn = Rotation.from_euler("zy", [-np.arctan2(y, x), np.pi / 2 - np.arccos(z)])
        u, v, w = turn.apply(sphere.points[table[i, table[i] >= 0]]).T
        expected[i, : len(u)] = np.stack([np.arccos(w) - np.pi / 2, np.arctan2(v, u)], axis=-1)
    np.testing.assert_allclose(g.chart_offsets(sphere), expected / abs(expected).max(), atol=1e-13)
