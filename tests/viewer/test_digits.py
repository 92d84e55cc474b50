import numpy as np
import pytest

import so3uformer as so3
import sphereviz

SEVEN = [(0.3, 0.3), (0.7, 0.3), (0.45, 0.78)]


def test_an_example_is_the_datasets_own_digit_and_only_the_spherical_network_survives_a_turn():
    test, pad, right = so3.Digits(split="test"), sphereviz.digits(), np.zeros((2, 2))
    for pad.example in range(10):
        x = test[int(np.argmax(test.labels == pad.example))].rgb
        for turned, angles in enumerate([(0, 0, 0), (70, 30, 100)]):
            pad.rotation = so3.yaw_pitch_roll(*angles)
            right[turned] += [chances.argmax() == pad.example for chances in pad.probabilities.values()]
            if not turned:
                truth = so3.load("digits").predict(x).logits.softmax(0)
                np.testing.assert_allclose(pad.probabilities["spherical network"], truth, atol=1e-3)
    assert (right[0] >= 9).all() and right[1, 0] >= 9 and right[1, 1] <= 4


@pytest.mark.parametrize("strokes", [[[[1, 0, 0]]], [[[1, 0, 0], [1, 0, 0]]], [[]]])
def test_a_dot_is_a_drawing_too(strokes):
    assert np.isfinite(sphereviz.digits(strokes=strokes).probabilities["planar CNN"]).all()


@pytest.mark.browser
def test_a_seven_that_is_drawn_in_two_strokes_is_read_before_and_after_a_drag(lab):
    card = lab.show("w = sphereviz.digits(); w")
    card.drag(0, *SEVEN[:2])
    card.drag(0, *SEVEN[1:])
    assert "spherical network reads 7" in card.text() and "planar CNN reads 7" in card.text()
    card.drag(1, (0.3, 0.3), (0.7, 0.8))
    assert "spherical network reads 7" in card.text() and lab.value("len(w.strokes)") == 2
    card.press("Clear")
    assert "Draw a digit on the first globe" in card.text("message")
