import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from scipy.stats import kstest

from so3uformer import geometry as g

X, Y, Z = np.eye(3)
TURN = Rotation.from_rotvec([0.3, -1.1, 0.7])


@pytest.mark.parametrize("matrix", [TURN.as_matrix(), -TURN.as_matrix()])
def test_each_node_reads_the_node_nearest_to_where_it_came_from(matrix):
    points = g.icosphere(3).points
    expected = (np.linalg.solve(matrix, points.T).T @ points.T).argmax(axis=1)
    np.testing.assert_array_equal(g.rotation_map(3, matrix), expected)


def test_a_dot_at_p_moves_to_r_p():
    sphere = g.icosphere(5)
    p = sphere.points[4000].copy()
    moved = g.rotate_nodes(g.geodesic_distance(sphere.points, p) < 0.1, TURN)
    assert moved.dtype == bool
    assert g.geodesic_distance(sphere.points[moved].mean(axis=0), TURN.apply(p)) < sphere.spacing / 2


def test_tensors_keep_their_batch_dtype_and_gradient():
    x = torch.randn(2, 3, 162, 4, dtype=torch.bfloat16, requires_grad=True)
    index = g.rotation_map(2, TURN)
    rotated = g.rotate_nodes(x, torch.tensor(TURN.as_matrix(), dtype=torch.float32))
    assert torch.equal(rotated, x[:, :, index])
    rotated.sum().backward()
    assert x.grad[0, 0, :, 0].tolist() == np.bincount(index, minlength=162).tolist()


def test_a_field_of_the_wrong_length_is_named():
    with pytest.raises(ValueError, match=r"\(3, 162\).*3 nodes.*12, 42, 162"):
        g.rotate_nodes(np.zeros((3, 162)), TURN)


def test_a_matrix_typed_with_three_decimals_is_made_orthogonal():
    matrix = g.as_matrix(TURN.as_matrix().round(3).tolist())
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(3), atol=1e-14)
    np.testing.assert_allclose(matrix, TURN.as_matrix(), atol=1e-3)


@pytest.mark.parametrize(
    ("rotation", "cause"),
    [
        (2 * np.eye(3), "not orthogonal"),
        (np.full((3, 3), np.nan), "NaN"),
        ([10, 20, 30], "3×3"),
        (Rotation.identity(2), "one scipy Rotation"),
    ],
)
def test_a_bad_rotation_is_refused(rotation, cause):
    with pytest.raises(ValueError, match=cause):
        g.as_matrix(rotation)


def test_roll_acts_first_then_pitch_then_yaw():
    np.testing.assert_allclose(g.yaw_pitch_roll(yaw=90).apply(X), Y, atol=1e-15)
    np.testing.assert_allclose(g.yaw_pitch_roll(pitch=90).apply(Z), X, atol=1e-15)
    np.testing.assert_allclose(g.yaw_pitch_roll(90, 90, 90).apply(Y), Y, atol=1e-15)


def test_random_rotations_are_uniform_and_the_papers_are_not():
    def uniformity(rotations):
        return kstest(rotations.magnitude(), lambda angle: (angle - np.sin(angle)) / np.pi).pvalue

    assert uniformity(g.random_rotations(4000, 0)) > 0.01
    assert uniformity(g.stress_rotations(4000, 0)) < 0.01


def test_random_tilt_draws_the_axis_and_then_the_angle():
    rng = np.random.RandomState(5)
    axis, angle = rng.normal(size=3), rng.uniform(0, 35)
    found = g.random_tilt(np.random.RandomState(5)).as_rotvec(degrees=True)
    np.testing.assert_allclose(found, axis / np.linalg.norm(axis) * angle)


@pytest.mark.parametrize("up", [Z, -Z, X, [1e-12, 0, -1], [0.3, -2, 0.5]])
def test_levelling_is_the_smallest_turn_to_z(up):
    turn, unit = g.levelling(up), np.array(up) / np.linalg.norm(up)
    np.testing.assert_allclose(turn.apply(unit), Z, atol=1e-15)
    assert turn.magnitude() == pytest.approx(np.arccos(unit[2]))


def test_levelling_needs_a_direction():
    with pytest.raises(ValueError, match="not all zero"):
        g.levelling([0, 0, 0])


@pytest.mark.parametrize("batch", [(5,), (12,), (42,), (2, 12)])
def test_a_batch_of_labels_turns_along_its_last_axis(batch):
    labels, turn = np.random.default_rng(0).integers(9, size=(*batch, 642)), g.yaw_pitch_roll(10, 20, 30)
    assert np.array_equal(g.rotate_nodes(labels, turn), labels[..., g.rotation_map(3, turn)])
    assert g.equivariance_error(lambda x: x // 2, labels, turn).node_errors.shape == labels.shape


def test_two_axes_that_could_be_the_nodes():
    turn = g.yaw_pitch_roll(10, 20, 30)
    with pytest.raises(ValueError, match="either 12 or 642"):
        g.rotate_nodes(np.zeros((12, 642)), turn)
    with pytest.raises(ValueError, match="one field"):
        g.to_equirect(np.zeros((12, 642), int))
    one_hot = np.eye(12, dtype=int)[np.arange(642) % 12]
    assert np.array_equal(g.rotate_nodes(one_hot, turn), one_hot[g.rotation_map(3, turn)])


@pytest.mark.parametrize("rank", [0, 2])
def test_scipy_turns_the_points_and_a_write_reaches_nobody_else(rank):
    sphere, turn = g.icosphere(rank), g.yaw_pitch_roll(10, 20, 30)
    np.testing.assert_allclose(turn.apply(sphere.points), sphere.points @ turn.as_matrix().T, atol=1e-15)
    np.testing.assert_allclose(turn.apply(sphere.points[3]), turn.as_matrix() @ sphere.points[3], atol=1e-15)
    sphere.points[:] = 0
    np.testing.assert_allclose(np.linalg.norm(sphere.points, axis=1), 1)


def test_a_batch_of_rotations():
    turns, x = g.random_rotations(3, 0), np.random.default_rng(0).random((3, 162, 2))
    for given in turns, turns.as_matrix(), list(turns):
        assert np.array_equal(
            g.rotate_nodes(x, given), [g.rotate_nodes(*pair) for pair in zip(x, turns, strict=True)]
        )
    for one in x[0], x[0, :, 0], np.arange(162):
        assert np.array_equal(g.rotate_nodes(one, turns), [g.rotate_nodes(one, turn) for turn in turns])
    assert g.rotate_nodes(np.zeros((3, 162), int), turns).shape == (3, 162)
    with pytest.raises(ValueError, match="each of the 2 fields"):
        g.rotate_nodes(x[:2], turns)


def test_interpolation_is_far_closer_than_the_nearest_node():
    points, turn = g.icosphere(4).points, g.yaw_pitch_roll(10, 20, 30)
    nearest, blended = (
        abs(g.rotate_nodes(points, turn, interpolate=on) - turn.inv().apply(points)).max()
        for on in (False, True)
    )
    assert blended < 0.03 * nearest
    with pytest.raises(ValueError, match="labels"):
        g.rotate_nodes(np.arange(12), turn, interpolate=True)
