"""NaN and masked values stay missing, and never reach their neighbours."""

import numpy as np
import pytest
import torch

import so3uformer as so3
import sphereviz

TURN = so3.yaw_pitch_roll(20, 50, 10)
PIXELS, NODES = so3.pixel_directions(128), so3.icosphere(4).points
MOVES = {
    "filtered": (PIXELS, lambda x: so3.to_sphere(x, 4), NODES),
    "bilinear": (PIXELS, lambda x: so3.to_sphere(x, 4, False, TURN), NODES @ TURN.as_matrix()),
    "to_equirect": (NODES, lambda x: so3.to_equirect(x, 128), PIXELS),
    "rotate_equirect": (PIXELS, lambda x: so3.rotate_equirect(x, TURN), PIXELS @ TURN.as_matrix()),
    "rotate_nodes": (NODES, lambda x: so3.rotate_nodes(x, TURN), NODES @ TURN.as_matrix()),
}
KINDS = {
    "NaN": lambda land: np.where(land, np.nan, np.float32(7)),
    "NaN tensor": lambda land: torch.tensor(np.where(land, np.nan, 7)),
    "masked": lambda land: np.ma.masked_array(np.where(land, 1e20, 7), land),
    "masked integers": lambda land: np.ma.masked_array(np.where(land, -9999, 7), land),
}


def is_land(directions):
    return directions[..., 0] > 0.5


def off_the_coast(directions):
    return abs(directions[..., 0] - 0.5) > 0.06


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("move", MOVES)
def test_a_constant_sea_stays_constant_and_the_land_missing(move, kind):
    sources, resample, origins = MOVES[move]
    given = KINDS[kind](is_land(sources))
    result = resample(given)
    assert type(result) is type(given) and result.dtype == given.dtype
    result = np.ma.masked_invalid(result.numpy() if kind == "NaN tensor" else result)
    np.testing.assert_allclose(result.compressed(), 7, rtol=1e-5)
    assert (result.mask == is_land(origins))[off_the_coast(origins)].all()


def test_masked_photographs():
    land = np.repeat(is_land(PIXELS)[..., None], 3, axis=2)
    photo = np.ma.masked_array(np.where(land, 255, 51).astype(np.uint8), land)
    np.testing.assert_allclose(so3.photo_to_sphere(photo, 4).compressed(), 0.2, rtol=1e-5)
    turned = so3.rotate_photo(photo, TURN)
    assert turned.dtype == np.uint8 and abs(turned.compressed() - 51.0).max() <= 1
    assert ((so3.segment(photo, "steered", indoors=True).labels == so3.UNLABELLED) == is_land(PIXELS)).all()


def test_infinity_is_not_a_gap():
    with pytest.raises(ValueError, match="infinite"):
        so3.to_sphere(np.where(is_land(PIXELS), np.inf, 1), 2)


@pytest.mark.parametrize("options", [{}, {"cmap": "viridis"}])
@pytest.mark.parametrize("grid", [PIXELS, NODES], ids=["picture", "nodes"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_viewer_leaves_them_unpainted(kind, grid, options):
    field = sphereviz.show(KINDS[kind](is_land(grid)), **options).frame.rows[0][0].field
    points, painted = so3.icosphere(field.rank).points, field.rgba()[:, 3] > 0
    assert (painted != is_land(points))[off_the_coast(points)].all()
    np.testing.assert_allclose(field.values[painted], 7, rtol=1e-5)


def test_masked_labels_are_not_scored():
    assert so3.mean_iou([0, 1, 1], np.ma.masked_array([0, 1, 0], [0, 0, 1]), 2) == 100
