"""`segment` reports an up only where a picture supports one, on the studied pictures."""

import numpy as np
import pytest
from PIL import Image

import so3uformer as so3
import sphereviz
from scripts.score_photos import STUDIED, interior_cases, non_photographs, points, summary
from so3uformer.bundled import DATA
from so3uformer.cli import main

PARK = DATA / "panoramas/outdoors/park.jpg"


@pytest.mark.parametrize("model", ["upright", "steered"])
def test_a_turned_room_is_levelled_to_a_degree_and_a_crop_is_never_levelled_wrongly(model):
    whole, *crops = interior_cases(model, "hotel_room", rotations=1)
    assert whole["up_error"] < 1 and summary([whole])["accuracy"] > 55
    assert all(crop["interior"] and (crop["up_error"] or 0) < 5 for crop in crops)


@pytest.mark.parametrize("model", ["upright", "steered", "paper"])
def test_noise_and_a_landscape_get_neither_labels_nor_an_up(model):
    for picture in non_photographs()["noise"], PARK:
        result = so3.segment(picture, model)
        assert not result.is_interior and "not an interior" in repr(result)
        assert result.up is None and (result.labels == so3.UNLABELLED).all()
        insisted = so3.segment(picture, model, indoors=True)
        assert insisted.up is None and (insisted.labels != so3.UNLABELLED).all()


def test_a_known_up_is_used_and_reported():
    photo = so3.sample_panoramas()["hotel_room"]
    level, wrong = (so3.segment(photo, "upright", up=(0, 0, z)) for z in (2, -1))
    assert (level.tilt, wrong.tilt) == (0, 180)
    assert (
        np.mean(level.labels == so3.segment(photo, "upright").labels)
        > 0.97
        > np.mean(level.labels == wrong.labels)
    )


def test_the_command_names_a_picture_that_is_no_interior_and_goes_on(tmp_path, capsys):
    command = [
        "segment",
        str(PARK),
        str(so3.sample_panoramas()["lobby"]),
        "--out",
        str(tmp_path),
        "--model=steered",
    ]
    assert main([*command, "--level"]) == 1
    assert "park.jpg does not look like an interior" in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {
        "lobby_labels.png",
        "lobby_overlay.jpg",
        "lobby_levelled.jpg",
    }
    assert main([*command, "--indoors", "--up", "0", "0", "-1"]) == 0
    assert capsys.readouterr().out.count("tilted 180°") == 2


def test_auto_level_takes_the_sharpened_up_and_none_outdoors():
    demo = sphereviz.rotation("workshop", ["upright", "steered"], pitch=50, roll=110)
    assert np.degrees(so3.geodesic_distance(demo.results["upright"].up, demo.rotation.apply([0, 0, 1]))) < 2
    assert "The up that upright infers" in demo.frame.message
    demo.load(PARK)
    assert [result.up for result in demo.results.values()] == [None, None]


def test_every_sample_has_points_and_under_half_are_studied():
    samples = so3.sample_panoramas()
    assert all(
        len(points(name)[1]) > 50 and Image.open(path).size == (1024, 512) for name, path in samples.items()
    )
    assert len(samples.keys() & STUDIED) <= len(samples) / 2


def test_a_cellar_with_too_few_edges_for_an_up_is_still_read_the_right_way_up():
    turn = so3.yaw_pitch_roll(40, 70, 150)
    cellar = so3.read_panorama(so3.sample_panoramas()["drachenfels_cellar"]).rotated(turn)
    result = so3.segment(cellar, "upright")
    below = so3.pixel_directions(len(cellar.rgb)) @ turn.apply([0, 0, 1]) < -0.5
    assert result.up is None and np.mean(result.labels[below] == so3.INDOOR_CLASSES.index("floor")) > 0.9
