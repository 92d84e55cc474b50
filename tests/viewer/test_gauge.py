import numpy as np
import pytest

import sphereviz
from so3uformer import geometry


@pytest.mark.parametrize(("order", "pooled"), [(0, 1), (2, 6), (5, 6), (6, 6), (12, 6), (2, 1), (9, 7)])
def test_the_bias_holds_for_any_turn_or_only_for_whole_steps(order, pooled):
    explorer = sphereviz.gauge(order, pooled)
    angles, bias = explorer.angles, explorer.bias
    assert explorer.surviving_modes == list(range(0, order + 1, pooled))
    explorer.dial = 17
    np.testing.assert_allclose(np.exp(1j * (angles - explorer.angles)), np.exp(1j * np.radians(17)))
    holds = np.allclose(explorer.bias, bias, rtol=0, atol=1e-12)
    assert holds == (order < pooled) == ("has not moved" in explorer.frame.message)
    explorer.dial = 360 / pooled
    np.testing.assert_allclose(explorer.bias, bias, atol=1e-12)


@pytest.mark.parametrize("node", [0, 18, 23, 161])  # with five neighbours, at each pole, and the last
def test_projected_neighbours_lie_in_the_tangent_plane_on_every_page(node):
    explorer, centre = sphereviz.gauge(node=node), geometry.icosphere(2).points[node]
    (projected,) = (m for m in explorer.frame.rows[0][0].marks if m.colour == "sky")
    assert len(projected.points) == len(explorer.bias) == (15 if node < 12 else 18)
    np.testing.assert_allclose(projected.points @ centre, 1)
    explorer.page = "transport"
    assert "turned by 90.0°" in explorer.frame.message


@pytest.mark.browser
def test_in_jupyterlab(lab):
    card = lab.show("w = sphereviz.gauge(); w")
    polar, plane = "Angles from the zero direction (Eq. 9)", card.pixels(0)
    before = card.pixels(polar)
    card.slide("Gauge dial", 25)
    assert (card.pixels(polar) != before).mean() > 0.01
    assert (card.pixels(0) != plane).mean() > 0.002
    assert "has not moved" in card.text("message")
    card.press("M = 6")
    assert "has moved" in card.text("message")
    card.slide("Gauge dial", 0)
    card.press("+ one pooling step (60°)")
    assert "turned by 60°, and the bias has not moved" in card.text("message")
    card.click(0, 0.3, 0.7)
    assert lab.value("w.node") != 96
    card.press("Carry a vector")
    home = card.pixels(0)
    card.slide("Walk", 40)
    assert (card.pixels(0) != home).mean() > 0.002
    assert not card.text("error")


@pytest.mark.browser
def test_exported(exported):
    card = exported(sphereviz.gauge())
    card.press("M = 6")
    card.slide("Gauge dial", 30)
    assert "turned by 30°, and the bias has moved" in card.text("message")
    card.press("Carry a vector")
    card.slide("Side", 60)
    assert "turned by 31.6°" in card.text("message")  # 3·arccos(1/3) - 180°
