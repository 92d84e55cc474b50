"""The trained model, on a studied photograph. `scripts/score_photos.py` is the full measurement."""

import sys

import numpy as np
import pytest

import so3uformer as so3
from scripts.score_photos import interior_cases, summary
from so3uformer.photos import segmentation
from so3uformer.photos.download import FOLDER_VARIABLE


@pytest.fixture
def first_call():
    caches = segmentation.default_model, segmentation.shared_model
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


def test_a_turned_photograph_gets_the_level_one_s_answer(backbone):
    photo, turn = so3.read_panorama(so3.sample_panoramas()["hotel_room"]).rgb, so3.random_rotations(1, 5)[0]
    level, turned = (so3.segment(rgb, "photo").labels for rgb in (photo, so3.rotate_equirect(photo, turn)))
    level, back = so3.to_sphere(level, 6), so3.to_sphere(turned, 6, rotation=turn.inv())
    assert np.mean(level == back) >= 0.9
    names, height = np.array(so3.INDOOR_CLASSES)[back], so3.icosphere(6).points[:, 2]
    assert np.mean(names[height > 0.9] == "ceiling") >= 0.9
    assert np.isin(names[height < -0.9], ["floor", "sofa"]).mean() >= 0.9


def test_it_finds_up_to_a_degree_and_labels_the_points(backbone):
    scores = summary(list(interior_cases("photo", "hotel_room", rotations=1, crops=False)))
    assert scores["up_median"] < 1 and scores["accuracy"] > 75


def test_the_default_is_photo_and_it_names_what_is_there(backbone, first_call, capsys):
    result = so3.segment(so3.sample_panoramas()["hotel_room"])
    assert result.model == "photo"
    assert "'steered'" in capsys.readouterr().err
    pixels = {"door": (280, 135), "window": (240, 555), "wall": (190, 400), "table": (385, 375)}
    assert {name: result.classes[result.labels[at]] for name, at in pixels.items()} == {n: n for n in pixels}


def test_without_the_extra_the_default_is_steered_and_says_so_once(first_call, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    picture = np.zeros((32, 64, 3), np.uint8)
    assert [so3.segment(picture).model for _ in range(2)] == ["steered"] * 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "'steered'" in line and "so3uformer[photo]" in line
    with pytest.raises(OSError, match=r"so3uformer\[photo\]"):
        so3.segment(picture, model="photo")
