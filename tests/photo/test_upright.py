import numpy as np
import pytest
import torch

import so3uformer as so3
from so3uformer.models.prediction import Output
from so3uformer.photos.upright import picture_frame, run_upright

POINTS = torch.tensor(so3.icosphere(4).points, dtype=torch.float32)


def picture(matrix):
    """Red rises towards R·z, and green towards R·x."""
    return (POINTS @ torch.tensor(matrix, dtype=torch.float32))[None, :, [2, 0, 2]]


def upright_only(x):
    """It finds up from the red, but its answer is the mesh's own coordinates."""
    up = (x[..., :1] * POINTS).mean(dim=1)
    return Output(POINTS[None], up / up.norm())


def as_it_is(rough):
    return rough, torch.ones(1)


@pytest.mark.parametrize(
    "matrix", [*so3.random_rotations(4, 0).as_matrix(), np.eye(3), np.diag([1.0, -1, -1])]
)
def test_a_network_tied_to_the_mesh_comes_to_turn_with_the_picture(matrix):
    x = picture(matrix)
    logits, up = run_upright(upright_only, x, upright_only(x).up, as_it_is)
    np.testing.assert_allclose(up[0], matrix[:, 2], atol=2e-3)
    ahead, left, top = (POINTS.numpy() @ matrix).T
    both_looks = np.stack([(ahead - left) / 2, (ahead + left) / 2, top], axis=1)
    np.testing.assert_allclose(logits[0], both_looks, atol=1e-2)


def test_a_look_that_the_guess_laid_on_its_side_is_left_out():
    def run(x):
        up = upright_only(x).up
        return Output(x * up[0, 2], up)

    x = picture(np.eye(3))
    logits, up = run_upright(run, x, torch.tensor([[0.0, 1, 0]]), as_it_is)
    np.testing.assert_allclose(up[0], [0, 0, 1], atol=2e-3)
    np.testing.assert_allclose(logits, x, atol=1e-2)


def test_where_the_guide_finds_no_up_none_is_made_up():
    assert not run_upright(upright_only, picture(np.eye(3)), torch.full((1, 3), 1e-6), as_it_is).up.any()


@pytest.mark.parametrize("x", [POINTS[:, [2, 2, 2]], torch.zeros_like(POINTS)], ids=["bright top", "black"])
def test_a_horizon_with_no_bright_side_still_gives_a_rotation(x):
    frame = picture_frame(x, np.array([0.0, 0, 1]))
    np.testing.assert_allclose(frame @ frame.T, np.eye(3), atol=1e-12)
    np.testing.assert_allclose([np.linalg.det(frame), frame[2, 2]], 1)
