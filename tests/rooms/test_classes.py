import numpy as np
import pytest

import so3uformer as so3


def colour_bins(rgb):
    return (rgb * 11.99).long().numpy() @ [144, 12, 1]


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_fifty_rooms_show_every_class_often(split):
    labels = so3.Rooms(50, rank=3, split=split).batch(range(50)).labels.numpy()
    shares = (labels[..., None] == np.arange(1, 14)).mean(axis=1)
    assert shares.mean(axis=0).min() > 0.004
    assert (shares > 0).sum(axis=0).min() >= 15


def test_colour_alone_does_not_give_the_class():
    seen, unseen = (so3.Rooms(600, seed, rank=2).batch(range(600)) for seed in (0, 1))
    counts = np.zeros((12**3, 14))
    np.add.at(counts, (colour_bins(seen.rgb), seen.labels.numpy()), 1)
    guessed = counts.argmax(axis=1)[colour_bins(unseen.rgb)]
    assert so3.mean_iou(guessed, unseen.labels.numpy(), 14) < 12
