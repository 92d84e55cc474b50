import pickle

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from torch.utils.data import DataLoader

import so3uformer as so3
from so3uformer import geometry

FLOOR, CEILING = so3.INDOOR_CLASSES.index("floor"), so3.INDOOR_CLASSES.index("ceiling")


def same(a, b):
    return all(torch.equal(x, y) for x, y in zip(a, b, strict=True))


def test_a_sample_has_the_promised_shapes_and_ranges():
    rgb, labels, up = so3.Rooms(40, rank=3).batch(range(40))
    assert (rgb.shape, labels.shape, up.shape) == ((40, 642, 3), (40, 642), (40, 3))
    assert (rgb.dtype, labels.dtype, up.dtype) == (torch.float32, torch.uint8, torch.float32)
    assert 0 <= rgb.min() < rgb.max() <= 1
    assert labels.unique().tolist() == list(range(1, 14))
    torch.testing.assert_close(up.norm(dim=1), torch.ones(40))


def test_a_room_depends_only_on_split_seed_and_index():
    room = so3.Rooms(8, rank=3)[5]
    assert same(room, so3.Rooms(1000, rank=3)[np.int64(5)])
    assert same(room, so3.Rooms(6, rank=3)[-1])
    assert same(room, [field[1] for field in so3.Rooms(8, rank=3).batch(torch.tensor([7, 5, 0]))])
    assert same(room, pickle.loads(pickle.dumps(so3.Rooms(8, rank=3)))[5])
    assert torch.equal(room.labels, so3.Rooms(8, rank=3).at_rank(4)[5].labels[:642])


def test_the_rooms_are_those_that_the_bundled_weights_were_trained_on():
    """A change that fails this needs a new `VERSION`, new weights and new figures here."""
    rooms = so3.Rooms(24, rank=4)
    rgb, labels, _ = rooms.batch(range(24))
    counts = [1439, 1213, 1125, 14258, 1140, 2465, 1208, 1328, 13922, 1644, 1178, 17920, 2648]
    assert rooms.fingerprint.startswith("rooms v1:")
    np.testing.assert_allclose(np.bincount(labels.flatten())[1:], counts, atol=10)
    np.testing.assert_allclose(rgb.mean((0, 1)), [0.5875, 0.5352, 0.4754], atol=1e-3)


def test_splits_and_seeds_share_no_room():
    sets = [so3.Rooms(100, seed, 2, 0, split) for seed in (0, 1, 10) for split in ("train", "val", "test")]
    labels = torch.cat([rooms.batch(range(100)).labels for rooms in sets])
    assert len(labels.unique(dim=0)) == 900
    assert len({rooms.fingerprint for rooms in sets}) == 9


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_loader_with_workers_gives_the_same_rooms():
    rooms = so3.Rooms(4, rank=3)
    expected = rooms.batch(range(4))
    assert same(next(iter(DataLoader(rooms, batch_size=4, num_workers=1))), expected)
    assert len(list(rooms)) == 4


def test_the_tilt_is_drawn_as_in_pose35():
    ours = so3.Rooms(1500, rank=0).batch(range(1500)).up[:, 2]
    rng = np.random.default_rng(0)
    theirs = [geometry.random_tilt(rng).as_matrix()[2, 2] for _ in range(1500)]
    assert ours.min() >= np.cos(np.radians(35))
    assert ks_2samp(ours, theirs).pvalue > 0.01
    assert so3.Rooms(1, rank=0, max_tilt=0)[0].up.tolist() == [0, 0, 1]


def test_the_horizon_of_up_parts_floor_from_ceiling():
    rotations = geometry.random_rotations(30, 0).as_matrix() * np.resize([1, -1], 30)[:, None, None]
    _, labels, up = so3.Rooms(30, rank=4).batch(range(30), rotations)
    height = up.double() @ torch.tensor(so3.icosphere(4).points).T
    assert height[labels == FLOOR].max() < 0 < height[labels == CEILING].min()


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_symmetry_of_the_mesh_permutes_the_nodes(mirror):
    rooms, turn = so3.Rooms(6, rank=4), mirror * so3.icosphere(4).symmetries[17]
    plain, turned = rooms.batch(range(6)), rooms.batch(range(6), [turn] * 6)
    nodes = geometry.rotation_map(4, turn)
    assert (turned.labels == plain.labels[:, nodes]).float().mean() > 0.9995
    assert (turned.rgb - plain.rgb[:, nodes]).abs().mean() < 1e-4
    np.testing.assert_allclose(turned.up, plain.up.numpy() @ turn.T, atol=1e-6)


def test_nodes_look_like_the_filtered_picture():
    rooms, turn = so3.Rooms(3, rank=5), geometry.yaw_pitch_roll(40, 70, -20)
    for index in range(3):
        (rgb, labels, up), nodes = rooms.image(index, 256, turn), rooms.sample(index, turn)
        assert (rgb.shape, labels.shape) == ((256, 512, 3), (256, 512))
        np.testing.assert_array_equal(up, nodes.up)
        assert (so3.to_sphere(labels, 5) == nodes.labels.numpy()).mean() > 0.96
        filtered = so3.to_sphere(rgb, 5)
        aliased = so3.to_sphere(rgb, 5, antialias=False)
        assert np.square(nodes.rgb.numpy() - filtered).mean() < np.square(aliased - filtered).mean()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: so3.Rooms(0), "count"),
        (lambda: so3.Rooms(2.5), "count"),
        (lambda: so3.Rooms(1, seed="a"), "seed"),
        (lambda: so3.Rooms(1, rank=10), "0 to 9"),
        (lambda: so3.Rooms(1, max_tilt=float("nan")), "max_tilt"),
        (lambda: so3.Rooms(1, split="validation"), "train, val, test"),
        (lambda: so3.Rooms(1).image(0, height=100_000), "4096"),
        (lambda: so3.Rooms(1).sample(0, 2 * np.eye(3)), "orthogonal"),
        (lambda: so3.Rooms(2).batch([0, 1], [np.eye(3)]), "one rotation for each"),
        (lambda: so3.Rooms(2).batch([0, 1], geometry.yaw_pitch_roll(10)), "one rotation for each"),
        (lambda: so3.Rooms(1).batch([]), "at least one"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_index_past_the_end_is_refused():
    with pytest.raises(IndexError, match="no room 3"):
        so3.Rooms(3)[3]


def test_no_two_splits_share_a_catalogue_and_the_first_is_the_default():
    sets = [so3.Rooms(1, rank=2, split=s, catalogue=c) for s in ("train", "val", "test") for c in (0, 1)]
    assert (
        len({rooms._catalogue.tobytes() for rooms in sets}) == len({rooms.fingerprint for rooms in sets}) == 6
    )
    assert sets[0].fingerprint == "rooms v1: 1 train, seed 0, tilt 35.0"
    with pytest.raises(ValueError, match="the catalogue"):
        so3.Rooms(1, catalogue=-1)
