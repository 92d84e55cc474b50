import numpy as np
import pytest
import torch

from so3uformer import geometry as g

SPHERE = g.icosphere(4)
FIELD = np.sin(SPHERE.points @ np.random.default_rng(0).normal(size=(3, 2)) * 6)


def blur(x):
    return g.midpoint_lift(4) @ (g.symmetric_pool(4) @ x)


def shade(x):
    return blur(x) * SPHERE.points[:, 2:]


def test_the_error_is_the_stated_ratio_of_norms():
    turn = g.yaw_pitch_roll(20, 50, 10)
    gap = shade(g.rotate_nodes(FIELD, turn)) - g.rotate_nodes(shade(FIELD), turn)
    result = g.equivariance_error(shade, FIELD, turn)
    assert result.error == pytest.approx(np.linalg.norm(gap) / np.linalg.norm(shade(FIELD)))
    assert result.node_errors.argmax() == np.linalg.norm(gap, axis=1).argmax()


def test_a_symmetry_of_the_mesh_has_no_floor():
    fair, biased = (g.equivariance_error(f, FIELD, SPHERE.symmetries[77]) for f in (blur, shade))
    assert fair.error < 1e-12
    assert biased.error > 0.5
    assert fair.floor == biased.floor == 0


def test_the_floor_explains_an_equivariant_function_and_no_other():
    for turn in g.random_rotations(8, seed=1):
        fair, biased = (g.equivariance_error(f, FIELD, turn) for f in (blur, shade))
        assert fair.floor / 2 < fair.error < 2 * fair.floor
        assert biased.error > 3 * biased.floor


def test_a_pointwise_function_commutes_exactly_even_in_place():
    x = torch.tensor(FIELD).expand(2, -1, -1).clone()
    result = g.equivariance_error(lambda values: values.mul_(3), x, g.yaw_pitch_roll(20, 50, 10))
    assert (result.error, result.floor) == (0, 0)
    assert torch.equal(result.output, 3 * x)


def test_labels_are_scored_by_the_share_that_disagree():
    north = SPHERE.points[:, 2] > 1e-9
    result = g.equivariance_error(lambda _: north * np.uint8(7), FIELD, np.diag([1, -1, -1]))
    assert result.error == pytest.approx(2 * north.mean())


def test_a_zero_output_is_no_error_and_nan_is_named():
    assert g.equivariance_error(np.zeros_like, FIELD, np.eye(3)).error == 0
    with pytest.raises(ValueError, match="output of f holds NaN"):
        g.equivariance_error(lambda x: x * np.nan, FIELD, np.eye(3))


NODES = g.icosphere(2).points
NOISE = np.random.default_rng(0).random((162, 1))


def centre(x):
    return (x * NODES).mean(axis=0)


def towards_centre(x):
    return centre(x) - NODES * (NODES @ centre(x))[:, None]


QUANTITIES = [
    ("field", lambda x: np.tile(x, 3)),
    ("invariant", lambda x: np.sort(x[:, 0])[:3]),
    ("vector", centre),
    ("tangent", towards_centre),
]


@pytest.mark.parametrize("claim", ["field", "invariant", "vector", "tangent"])
@pytest.mark.parametrize(("truth", "f"), QUANTITIES)
def test_only_the_true_kind_of_output_passes(truth, f, claim):
    if claim == truth:
        assert g.assert_equivariant(f, NOISE, output=claim) < 1e-12
        result = g.equivariance_error(f, NOISE, g.icosphere(0).symmetries[77], output=claim)
        assert max(result.error, result.floor, result.node_errors.max()) < 1e-12
    else:
        with pytest.raises((AssertionError, ValueError)):
            g.assert_equivariant(f, NOISE, output=claim)


def test_east_and_north_tuples_and_mirrors():
    frames = g.tangent_frames(NODES)
    g.assert_equivariant(
        lambda x: np.einsum("lac,lc->la", frames, towards_centre(x)), NOISE, output="tangent"
    )
    g.assert_equivariant(
        lambda x, v: (x * (NODES @ v)[:, None], v),
        (NOISE, np.array([1.0, 2, 3])),
        input=("field", "vector"),
        output=("field", "vector"),
    )
    g.assert_equivariant(lambda x: np.cross(NODES, centre(x)), NOISE, output="tangent", mirrors=False)
    with pytest.raises(AssertionError, match="mirror"):
        g.assert_equivariant(lambda x: np.cross(NODES, centre(x)), NOISE, output="tangent")


def test_an_invariant_as_long_as_a_field_is_not_taken_for_one():
    g.assert_equivariant(lambda x: np.sort(x[:, 0])[:42], NOISE, output="invariant")
    with pytest.raises(ValueError, match='output="invariant"'):
        g.assert_equivariant(np.sum, NOISE)
