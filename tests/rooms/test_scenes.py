"""The compiled layout and ray caster, against the scenes' own description evaluated the slow way."""

import numpy as np
import pytest

import so3uformer as so3
from so3uformer.rooms.catalogue import draw_catalogue
from so3uformer.rooms.records import MAX_ITEMS, MAX_SPACES, SEEN
from so3uformer.rooms.render import build_scenes, cast, node_rays
from so3uformer.rooms.textures import stripes

LABEL = {name: index for index, name in enumerate(so3.INDOOR_CLASSES)}
CATALOGUE = draw_catalogue(0)
PARTS = CATALOGUE[0]["parts"]


@pytest.fixture(scope="module")
def scenes():
    return build_scenes(np.random.default_rng(0).integers(2**63, size=2000, dtype=np.uint64), CATALOGUE)


def level(scenes):
    return np.tile(np.eye(3, dtype=np.float32), (len(scenes), 1, 1))


def axes_of(item):
    return np.array([[item["cos"], item["sin"], 0], [-item["sin"], item["cos"], 0], [0, 0, 1]])


def in_air(scene, points):
    air = np.zeros(len(points), bool)
    for space in scene["spaces"][: scene["space_count"]]:
        y, half_width = abs(points[:, 1]), space["high"][1]
        drop = half_width - np.sqrt((half_width**2 - y**2).clip(0)) if space["vaulted"] else y
        inside = ((space["low"] < points) & (points < space["high"])).all(axis=1)
        air |= inside & (points[:, 2] < space["high"][2] - space["pitch"] * drop)
    return air


def solid_labels(scene, points):
    """The label of the part that holds each point, or 0."""
    labels = np.zeros(len(points), int)
    for item in scene["items"][: scene["item_count"]]:
        local = (points - item["centre"]) @ axes_of(item).T
        near = np.flatnonzero((abs(local) <= item["half"]).all(axis=1))
        for part in PARTS[item["first"] : item["first"] + item["count"]]:
            axes = np.stack([part["axis_x"], part["axis_y"], part["axis_z"]])
            p = (local[near] / item["scale"] - part["centre"]) @ axes.T
            inside = np.linalg.norm((abs(p) - part["core"]).clip(0) * part["sharpness"], axis=1) <= 1
            labels[near[inside]] = part["label"]
    return labels


def test_labels_and_depths_agree_with_marching_in_small_steps(scenes):
    vaulted, pitched = scenes["spaces"][:, 0]["vaulted"] > 0, scenes["spaces"][:, 0]["pitch"] > 0
    chosen = scenes[[0, 1, 2, vaulted.argmax(), (pitched & ~vaulted).argmax()]]
    rays = node_rays(2)
    _, labels, depths = cast(chosen, CATALOGUE, level(chosen), rays)
    steps, agree, gaps = np.arange(0, 6, 0.003), [], []
    for scene, cast_labels, cast_depths in zip(chosen, labels, depths, strict=True):
        points = scene["eye"] + steps[:, None] * rays.directions[:, None]
        flat = points.reshape(-1, 3)
        solid, air = (f(scene, flat).reshape(points.shape[:2]) for f in (solid_labels, in_air))
        for ray in np.flatnonzero(((solid > 0) | ~air).any(axis=1)):
            stop = ((solid[ray] > 0) | ~air[ray]).argmax()
            x, y, z = points[ray, stop]
            if solid[ray, stop]:
                expected = solid[ray, stop]
            elif z <= 0:
                expected = LABEL["floor"]
            else:
                overhead = z > 2.3 and in_air(scene, np.array([[x, y, z - 0.02]]))[0]
                expected = LABEL["ceiling" if overhead else "wall"]
            agree.append(cast_labels[ray] == expected)
            gaps.append(abs(cast_depths[ray] - steps[stop]))
    assert np.quantile(gaps, 0.98) < 0.0031
    assert len(agree) > 600
    assert np.mean(agree) > 0.99


def test_sectors_hide_nothing(scenes):
    culled, everything = scenes[:20], scenes[:20].copy()
    everything["sectors"][:, SEEN, :, 0] = everything["item_count"][:, None]
    everything["sectors"][:, SEEN, :, 1:] = np.arange(MAX_ITEMS)
    ours, theirs = (cast(s, CATALOGUE, level(s), node_rays(4))[1] for s in (culled, everything))
    np.testing.assert_array_equal(ours, theirs)


def test_scenes_fit_their_records_and_have_light(scenes):
    assert scenes["item_count"].max() < MAX_ITEMS
    assert scenes["space_count"].max() <= MAX_SPACES
    rgb, *_ = cast(scenes, CATALOGUE, level(scenes), node_rays(2))
    assert np.isfinite(scenes["gain"]).all()
    assert 0.25 < rgb.mean(axis=(1, 2)).min() < rgb.mean(axis=(1, 2)).max() < 0.85


def test_furniture_stands_on_the_floor_and_overlaps_nothing(scenes):
    movable, checked = [LABEL[name] for name in ("chair", "table", "sofa", "bookcase")], 0
    for scene in scenes[:60]:
        items = scene["items"][: scene["item_count"]]
        for index, item in enumerate(items):
            if PARTS[item["first"]]["label"] not in movable:
                continue
            assert abs(item["centre"][2] - item["half"][2]) < 0.05
            offsets = np.random.default_rng(index).uniform(-1, 1, (200, 3)) * (item["half"] - 0.03)
            points = item["centre"] + offsets @ axes_of(item)
            assert in_air(scene, points[points[:, 2] > 0]).all()
            for other in np.delete(items, index):
                assert (
                    not (abs((points - other["centre"]) @ axes_of(other).T) < other["half"]).all(axis=1).any()
                )
            checked += 1
    assert checked > 500


@pytest.mark.parametrize("blur", [0.01, 0.4, 1.0, 7.3])
def test_stripes_are_their_own_average_over_the_footprint(blur):
    for x in (-3.07, 0.0, 0.11, 0.5, 12.9):
        samples = x + blur * np.linspace(-0.5, 0.5, 100_001)
        assert stripes(x, 0.2, blur) == pytest.approx((abs(samples - samples.round()) < 0.1).mean(), abs=1e-3)
