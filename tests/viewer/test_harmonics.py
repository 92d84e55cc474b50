"""The explorers of harmonics and of convolution, against sums written out."""

import numpy as np
import pytest

import sphereviz
from so3uformer import geometry
from sphereviz.explorers.land import land

SPHERE = geometry.icosphere(5)


def test_the_coefficients_are_those_of_the_turned_earth():
    explorer = sphereviz.harmonics(yaw=40, pitch=25, roll=-70)
    harmonics = geometry.real_harmonics(explorer.rotation.apply(SPHERE.points), 6)
    truth = (SPHERE.area_weights * land()) @ harmonics * 4 * np.pi / len(SPHERE)
    np.testing.assert_allclose(explorer.coefficients, truth, atol=1e-3)
    assert explorer.coefficients[0] / np.sqrt(4 * np.pi) == pytest.approx(0.29, abs=0.01)  # the Earth's land


@pytest.mark.parametrize("kind", ["blur", "surround", "ring", "edge"])
def test_the_answer_at_a_node_is_the_sum_of_the_filter_on_show_times_the_land(kind):
    explorer, found, sums = sphereviz.convolution(filter=kind, width=12, heading=70), [], []
    for explorer.node in range(0, 600, 37):
        drawn = explorer.frame.rows[0][1].field.values
        sums.append(geometry.integrate(drawn * land(), SPHERE.area_weights))
        found.append(explorer.output[explorer.node])
    np.testing.assert_allclose(found, sums, atol=0.04 * np.ptp(sums))
