"""Up from straight edges, on pictures whose edges are known."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import so3uformer as so3

POINTS = so3.icosphere(5).points


@pytest.fixture(scope="module")
def vertical():
    return so3.nn.Vertical(5)


def stripes(matrix):
    """Meridians about R·z."""
    x, y, _ = (POINTS @ matrix).T
    return torch.tensor(np.tanh(3 * np.sin(7 * np.arctan2(y, x))))[None, :, None].float()


def degrees(first, second):
    return np.degrees(so3.geodesic_distance(np.asarray(first, float), np.asarray(second, float)))


@pytest.mark.parametrize("matrix", so3.random_rotations(5, 0).as_matrix())
@pytest.mark.parametrize("side", [1, -1])
def test_a_guess_that_is_30_degrees_off_becomes_exact_and_keeps_its_side(vertical, matrix, side):
    rough = torch.tensor(matrix @ [0.5, 0, side * 0.87])[None]
    up, confidence = vertical(stripes(matrix), rough)
    assert degrees(up[0], side * matrix[:, 2]) < 0.2 and confidence == 1


def test_two_equally_good_answers_give_no_confidence(vertical):
    sideways = so3.yaw_pitch_roll(pitch=90).as_matrix()
    x = torch.cat([stripes(np.eye(3)), stripes(sideways)], dim=2)
    assert vertical(x, torch.zeros(1, 3))[1] == 0
    assert vertical(stripes(np.eye(3)), torch.tensor([[1.0, 0, 0]]))[1] == 0  # either pole would do


def test_a_horizon_or_noise_supports_no_up(vertical):
    horizon = torch.tensor(np.tanh(30 * POINTS[:, [2, 2, 2]])).float()
    noise = torch.randn(7, len(POINTS), 3, generator=torch.Generator().manual_seed(0))
    rough = F.normalize(torch.tensor([[1.0, 0.3, 0.1]])).expand(8, 3)
    assert (vertical(torch.cat([horizon[None], noise]), rough)[1] < 0.5).all()


def test_the_border_of_what_is_shown_is_no_edge(vertical):
    shown = stripes(np.eye(3)) > 0
    rough = torch.tensor([[0.0, 0, 1]])
    assert vertical(shown.float(), rough)[1] == 1
    assert vertical(shown.float(), rough, shown[..., 0])[1] == 0


def test_it_finds_the_up_of_generated_rooms(vertical):
    rgb, _, true = so3.Rooms(12, split="val", max_tilt=180).batch(range(12))
    rough = F.normalize(true + 0.15 * torch.randn(12, 3, generator=torch.Generator().manual_seed(0)))
    assert (
        np.median(degrees(vertical(so3.normalise(rgb), rough)[0], true))
        < 2.5
        < np.median(degrees(rough, true)) / 3
    )


@pytest.mark.parametrize("matrix", so3.random_rotations(3, 1).as_matrix())
def test_the_three_axes_of_a_box_are_found_from_any_of_them(vertical, matrix):
    x = torch.cat([stripes(np.roll(matrix, shift, axis=1)) for shift in range(3)], dim=2)
    sectors = F.one_hot(torch.tensor(abs(POINTS @ matrix).argmin(axis=1)), 3)[:, [2, 1, 0]]
    axes = vertical.room_axes(
        vertical.edges(x * sectors), torch.tensor(matrix @ [0.3, 0.1, 0.95])[None].float()
    )
    cosines = abs(axes[0].numpy() @ matrix)
    assert (
        cosines[0, 2] > 0.9998
        and (cosines.max(axis=1) > 0.9998).all()
        and (cosines.max(axis=0) > 0.9998).all()
    )
