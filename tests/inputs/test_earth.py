import numpy as np
import pytest
import torch

import so3uformer as so3

PLACES = {
    "tropical": (-4, -63), "arid": (24, 12), "temperate": (48, 2),
    "continental": (60, 100), "polar": (-82, 0), "ocean": (0, -140),
}  # fmt: skip


def test_known_places():
    earth = so3.Earth(None, rank=4)
    rgb, labels, up = earth[0]
    latitude, longitude = np.radians(list(PLACES.values())).T
    directions = np.stack([np.cos(longitude), np.sin(longitude), np.tan(latitude)], axis=-1)
    nodes = so3.icosphere(4).nearest(directions)
    assert [earth.classes[label] for label in labels[nodes]] == list(PLACES)
    forest, sand, _, _, ice, sea = rgb[nodes]
    assert [forest.argmax(), sand.argmax(), sea.argmax()] == [1, 0, 2] and ice.min() > 0.8
    assert up.tolist() == [0, 0, 1]


def test_the_splits_share_no_place_and_each_has_every_class():
    maps = [so3.Earth(split).image(0, height=90)[1] for split in ("train", "val", "test")]
    assert (sum(labels != so3.UNLABELLED for labels in maps) == 1).all()
    assert all(set(labels.ravel()) == {0, 1, 2, 3, 4, 5, so3.UNLABELLED} for labels in maps)


def test_a_spin_moves_colour_and_labels_together():
    first, *spun = so3.Earth("test", count=3, rank=4)
    for rgb, labels, _ in spun:
        assert not torch.equal(labels, first.labels)
        assert (rgb[labels == 0].argmax(dim=1) == 2).float().mean() > 0.9


def test_unknown_split():
    with pytest.raises(ValueError, match="train, val and test"):
        so3.Earth("dev")
