"""The attention explorer shows what `so3uformer.trace` reads out."""

import numpy as np
import pytest
import traitlets

import so3uformer as so3
import sphereviz
from sphereviz.turning import mesh_symmetry
from tests.viewer.patterns import changed, direction_at, small_model


@pytest.fixture(scope="module")
def sample():
    return so3.Rooms(1, rank=4)[0]


def test_the_weights_are_the_networks_and_each_term_can_be_left_out(sample):
    model = small_model()
    view = sphereviz.attention(sample, model, block="encoder0.0", node=100)
    terms = so3.trace(model, so3.normalise(sample.rgb)).attention("encoder0.0")
    assert view.query == 100
    np.testing.assert_allclose(view.weights, terms.weights[100, 0], rtol=1e-3)
    view.set(content=False, bias=False, steering=False)
    areas = so3.icosphere(3).area_weights[view.neighbours]
    np.testing.assert_allclose(view.weights, areas / areas.sum(), rtol=1e-4)
    view.log_area = False
    np.testing.assert_allclose(view.weights, 1 / 19, rtol=1e-6)


def test_the_pattern_follows_a_symmetry_for_the_steered_model_alone(sample):
    view = sphereviz.attention(sample, [small_model("baseline"), small_model()], node=100)
    moved = np.argsort(so3.rotation_map(3, mesh_symmetry()))
    for model, follows in (("steered", True), ("baseline", False)):
        view.set(model=model, yaw=0, pitch=0, roll=0)
        before = view.weights[np.argsort(moved[view.neighbours])]
        view.rotation = mesh_symmetry()
        assert view.query == moved[100]
        assert np.allclose(view.weights[np.argsort(view.neighbours)], before, atol=1e-4) == follows


def test_the_head_stays_valid_and_bad_settings_change_nothing(sample):
    view = sphereviz.attention(sample, small_model(), block="bottleneck.0", head=1)
    view.block = "encoder0.0"
    assert view.head == 0
    state = view.state
    for setting, cause in ({"head": 5}, "no head 5"), ({"block": "x"}, "block 'x'"), ({"node": -1}, "-1"):
        with pytest.raises((ValueError, traitlets.TraitError), match=cause):
            view.set(**setting)
        assert view.state == state


@pytest.mark.browser
def test_picking_switching_and_the_receptive_field(lab):
    card = lab.show(
        "from tests.viewer.patterns import *\nw = sphereviz.attention(0, small_model(), camera=[0, 20, 1]); w"
    )
    assert card.root.bounding_box()["height"] < 680
    close_up = card.pixels("Attention, close up")
    height, width = card.pixels("Picture").shape[:2]
    card.click("Picture", 0.6, 0.35)
    aimed = direction_at("globe", 0.1 * width / height, 0.15)
    assert so3.geodesic_distance(so3.icosphere(7).points[lab.value("w.node")], aimed) < 0.02
    assert changed(close_up, card.pixels("Attention, close up")) > 0.1

    lab.wait_until("not w.frame.unfinished")
    glow = card.settle().pixels("Receptive field of the whole network")
    rows, columns = np.nonzero((glow[..., 0] > 200) & (glow[..., 2] < 150))
    assert np.median(rows) < len(glow) / 2 and np.median(columns) > glow.shape[1] / 2

    weights = card.pixels("softmax → weight")
    card.press("content")
    assert "switched off" in card.text() and changed(weights, card.pixels("softmax → weight")) > 0.05
    card.choose("Block", "bottleneck.0 · rank 2")
    card.press("1")
    assert lab.value("w.block, w.head") == ("bottleneck.0", 1)


@pytest.mark.browser
def test_the_exported_page_switches_terms_and_picks_offline(sample, exported):
    view = sphereviz.attention(sample, small_model())
    card = exported(view)
    card.press("steering")
    view.steering = False
    assert card.text("message") == view.frame.message
    before = card.pixels("Attention, close up")
    card.click("Picture", 0.35, 0.7)
    assert changed(before, card.pixels("Attention, close up")) > 0.1
    assert "switched off" in card.text()
