import numpy as np
import pytest

import so3uformer as so3
import sphereviz


def test_only_the_weighted_sums_converge():
    explorer = sphereviz.area_weights(rank=6)
    plain, weighted, flat_plain, flat_weighted = (abs(value - 1) for value in explorer.integrals.values())
    assert max(weighted, flat_weighted) < 2e-4
    assert min(plain, flat_plain) > 0.02


@pytest.mark.parametrize("rank", range(7))
def test_the_cells_are_the_librarys_weights_and_the_markers_have_five_neighbours(rank):
    globe, sphere = sphereviz.area_weights(rank, node=40000).frame.rows[0][0], so3.icosphere(rank)
    np.testing.assert_allclose(globe.field.values, sphere.area_weights, rtol=1e-6)
    five = np.bincount(sphere.edges.ravel()) == 5
    np.testing.assert_array_equal(globe.marks[-1].points, sphere.points[five])


@pytest.mark.browser
def test_in_jupyterlab(lab):
    card = lab.show("w = sphereviz.area_weights(); w")
    cells, grid = card.pixels(0), card.pixels(1)
    card.slide("Rank", 5)
    assert "10,242 nodes" in card.text()
    assert abs(card.pixels(0) - cells).mean() > 2
    assert abs(card.pixels(1) - grid).mean() > 1
    card.click(0, 0.7, 0.7)
    assert lab.value("w.node") != 9
    assert f"{lab.value('w.integrals')['Icosphere, plain sum']:.4f}" in card.text()
    assert not card.text("error")


@pytest.mark.browser
def test_exported(exported):
    explorer = sphereviz.area_weights()
    card = exported(explorer)
    card.slide("Rank", 4)
    card.press("On the pole")
    explorer.set(rank=4, node=int(so3.icosphere(4).nearest([0, 0, 1])))
    assert card.text("message") == explorer.frame.message
