from itertools import product

import numpy as np
import pytest

import so3uformer as so3
import sphereviz
from so3uformer import geometry

SMALL = {"rank": 3, "widths": (16, 32), "encoder_heads": (1, 2), "decoder_heads": (1,)}


def test_family_sizes_are_those_of_the_librarys_parents():
    explorer = sphereviz.scales(rank=3)
    np.testing.assert_array_equal(
        explorer.frame.rows[0][1].field.values, np.bincount(so3.icosphere(3).parents)
    )
    explorer.sampling = "symmetric"
    assert explorer.frame.rows[0][1].field.values.tolist() == [3.5] * 12 + [4] * 150


def test_the_round_trip_is_equations_15_and_16_and_a_small_sigma_loses_less():
    explorer = sphereviz.scales(page="resampling", sigma=0.05)
    picture, _, sharp = explorer.round_trip
    np.testing.assert_allclose(sharp, geometry.geodesic_lift(4, 0.05) @ (geometry.area_pool(4) @ picture))
    explorer.sigma = 0.4
    assert np.linalg.norm(explorer.round_trip[2] - picture) > np.linalg.norm(sharp - picture)
    assert "box blur" in explorer.frame.message


def test_every_setting_draws():
    explorer = sphereviz.scales()
    settings = ("parents", "resampling"), (1, 6), ("midpoint", "geodesic", "symmetric"), (0, 40961)
    for page, rank, sampling, node in product(*settings):
        explorer.set(page=page, rank=rank, sampling=sampling, node=node, sigma=0.005)
        assert explorer.frame.rows[0][0].field.rank == rank
        assert "nan" not in explorer.frame.message


def test_each_stage_is_shown_at_its_own_rank():
    explorer = sphereviz.scales("lobby", so3.build("paper", "tiny", **SMALL), page="features")
    assert [globe.field.rank for row in explorer.frame.rows for globe in row] == [3, 2, 1, 2]
    with pytest.raises(ValueError, match="no model 'other'"):
        explorer.model = "other"


@pytest.mark.browser
def test_in_jupyterlab(lab):
    card = lab.show(f"w = sphereviz.scales('lobby', so3.build('paper', 'tiny', **{SMALL})); w")
    assert "Eq. 14 is a tie" in card.text("message")
    uneven = card.pixels(1)
    card.press("Symmetric")
    assert abs(card.pixels(1) - uneven).mean() > 10
    card.click(0, 0.8, 0.3)
    assert card.text("message").startswith(f"Node {lab.value('w.node')} ")
    card.press("Pool and lift")
    card.press("Geodesic")
    boxy = card.pixels(2)
    card.slide("σ, radians", 0.03)
    assert abs(card.pixels(2) - boxy).mean() > 1
    card.press("In a model")
    assert np.ptp(card.pixels("→ bottleneck"), axis=-1).mean() > 20  # in colour
    assert not card.text("error")


@pytest.mark.browser
def test_exported(exported):
    card = exported(sphereviz.scales("lobby", so3.build("paper", "tiny", **SMALL)))
    card.press("Pool and lift")
    assert "box blur" in card.text("message")
    card.slide("σ, radians", 0.04)
    assert "midpoint interpolation" in card.text("message")
    card.press("In a model")
    assert "bottleneck" in card.text()
