import numpy as np
import pytest

from so3uformer import UNLABELLED
from so3uformer.palette import as_seen, class_colours, label_colours


def test_the_simulation_confuses_what_colour_blind_readers_do():
    seen = as_seen(np.uint8([[255, 255, 255], [200, 80, 40], [110, 140, 30]]))
    np.testing.assert_allclose(seen[:, 0], [[1, 0, 0]] * 4, atol=1e-3)
    normal, _, deuteranopia, _ = np.linalg.norm(seen[:, 1] - seen[:, 2], axis=-1)
    assert deuteranopia < 0.03 < 0.15 < normal


def test_indoor_colours_and_unlabelled_stay_apart_for_every_sight():
    seen = as_seen(label_colours(14)[[*range(14), UNLABELLED]])
    first, second = np.triu_indices(15, 1)
    assert np.linalg.norm(seen[:, first] - seen[:, second], axis=-1).min() > 0.095


def test_colours_are_distinct_and_stay_as_classes_are_added():
    assert len(np.unique(label_colours(255), axis=0)) == 256
    for n in 1, 14, 40:
        assert (class_colours(n) == class_colours(255)[:n]).all()
    with pytest.raises(ValueError, match="255"):
        class_colours(256)
