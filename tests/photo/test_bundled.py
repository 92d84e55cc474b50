"""The trained model, on a studied photograph. `scripts/score_photos.py` is the full measurement."""

import sys

import numpy as np
import pytest

import so3uformer as so3
from scripts.score_photos import measure, summary
from so3uformer.photos import segmentation
from so3uformer.photos.download import FOLDER_VARIABLE


@pytest.fixture
def first_call():
    caches = segmentation.default_model, segmentation._bundled
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


def test_a_turned_photograph_gets_the_level_one_s_answer(backbone):
    scores = summary([measure("photo", "hotel_room", rotations=2)])
    assert scores["up_median"] < 10 and scores["up_over_90"] == 0
    assert min(scores["nadir"], scores["zenith"], scores["agreement"]) >= 90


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
