import numpy as np
import pytest
import torch

import so3uformer as so3
from so3uformer.training.augment import draw_jitter, draw_rotations, jitter_colours, look_up_node_maps
from so3uformer.training.batches import batch_indices, batches
from so3uformer.training.devices import Team
from tests.training.toy import Skies, feed_of


def first_batch(dataset, **settings):
    config = so3.TrainConfig(**settings)
    return next(batches(feed_of(dataset), config, range(1), consistency=True, team=Team()))


@pytest.mark.parametrize("rank", [0, 1, 3, 5])
def test_the_gpus_node_maps_find_the_nearest_node(rank):
    points = so3.icosphere(rank).points
    matrices = np.concatenate([so3.random_rotations(6, 0).as_matrix(), so3.icosphere(0).symmetries[::20]])
    maps = look_up_node_maps(rank, torch.tensor(matrices, dtype=torch.float32)).numpy()
    for matrix, found in zip(matrices, maps, strict=True):
        exact = so3.rotation_map(rank, matrix)
        distance, least = (np.linalg.norm(points[m] - points @ matrix, axis=1) for m in (found, exact))
        assert (distance - least).max() < 1e-6


@pytest.mark.parametrize(
    ("rotate", "low", "high"), [("none", 0, 0), ("yaw", 0, 0), ("tilt", 25, 35), ("any", 160, 180)]
)
def test_each_augmentation_tilts_as_far_as_it_says(rotate, low, high):
    matrices = draw_rotations(np.random.default_rng(0), so3.TrainConfig(batch_size=400, rotate=rotate))
    assert low - 1e-5 <= np.degrees(np.arccos(matrices[:, 2, 2].clip(-1, 1))).max() <= high + 1e-5
    assert 0.4 < (np.linalg.det(matrices) < 0).mean() < 0.6
    assert (matrices[:, 0, 0].min() < -0.9) == (rotate != "none")


@pytest.mark.parametrize("rotate", ["yaw", "any"])
def test_colour_labels_and_up_turn_together(rotate):
    batch = first_batch(Skies(6, rank=4), batch_size=6, rotate=rotate)
    labelled = batch.targets != so3.UNLABELLED
    assert (batch.x.argmax(-1) == batch.targets)[labelled].all()
    height = batch.up @ torch.tensor(so3.icosphere(4).points, dtype=torch.float32).T
    has_up = batch.up.any(1, keepdim=True)
    assert has_up.sum() == 4
    assert height[(batch.targets == 2) & has_up].min() > 0.33
    assert height[(batch.targets == 0) & has_up].max() < -0.33


def test_rooms_are_cast_afresh_with_the_floor_below():
    batch = first_batch(so3.Rooms(8, rank=3), batch_size=8, rotate="any")
    height = batch.up @ torch.tensor(so3.icosphere(3).points, dtype=torch.float32).T
    assert batch.up[:, 2].min() < 0
    assert height[batch.targets == so3.INDOOR_CLASSES.index("floor")].max() < 0
    assert height[batch.targets == so3.INDOOR_CLASSES.index("ceiling")].min() > 0


def test_jitter_keeps_black_and_the_range():
    rgb = torch.rand(16, 50, 3, generator=torch.Generator().manual_seed(0))
    rgb[:, 0] = 0
    changed = jitter_colours(
        rgb, draw_jitter(np.random.default_rng(0), so3.TrainConfig(batch_size=16, jitter=1))
    )
    assert (changed[:, 0] == 0).all() and changed.min() >= 0 and changed.max() <= 1
    assert 0.03 < (changed - rgb).abs().mean() < 0.3


def test_each_epoch_holds_every_panorama_once_in_a_new_order():
    epochs = np.reshape([batch_indices(step, 3, 7, seed=0) for step in range(7)], (3, 7))
    assert (np.sort(epochs) == np.arange(7)).all()
    assert len({tuple(epoch) for epoch in epochs}) == 3


def test_workers_give_the_same_batches():
    torch.testing.assert_close(first_batch(Skies(), workers=1), first_batch(Skies()), rtol=0, atol=0)
