import json

import numpy as np
import pytest
from PIL import Image

import so3uformer as so3


def areas(dataset):
    return [entry.photo.split("/")[0].removeprefix("area_") for entry in dataset.entries]


@pytest.mark.parametrize(("fold", "tested"), [(None, "5a 5b"), (1, "5a 5b"), (2, "2 4"), (3, "1 3 6")])
def test_official_folds(stanford, fold, tested):
    (stanford / "area_1/pano/rgb/.gitkeep").touch()
    (stanford / "area_1/pano/rgb/preview.png").touch()
    train, test = (areas(so3.Stanford2D3D(stanford, split, fold=fold)) for split in ("train", "test"))
    assert test == tested.split()
    assert sorted(train + test) == ["1", "2", "3", "4", "5a", "5b", "6"]


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n").replace(" ", "\t").replace("/", "\\"),
        lambda text: text.replace("area_", "/mnt/my data/area_"),
    ],
)
def test_list_files(stanford, retype):
    path = stanford / "stanford2d3d_test.txt"
    path.write_bytes(retype(path.read_text()).encode())
    assert areas(so3.Stanford2D3D(stanford, "test", lists=stanford)) == ["5a", "5b"]
    assert areas(so3.Stanford2D3D(stanford, "val", lists=stanford)) == ["4"]


def test_a_panorama_written_out_from_the_formats_description(stanford):
    names = ["<UNK>_0_<UNK>_0_0"] + ["wall_1_office_1_1"] * 9815
    names[5 * 256 + 7], names[9815] = "bookcase_103_office_24_5", "floor_1_WC_1_1"
    (stanford / "assets/semantic_labels.json").write_text(json.dumps(names))
    semantic, rgb = np.zeros((64, 128, 3), np.uint8), np.full((64, 128, 3), 90, np.uint8)
    semantic[:, 32:64], semantic[:, 64:96], semantic[:, 96:] = (0, 5, 7), (0, 38, 87), (13, 13, 13)
    rgb[:5], rgb[5:8, 40:50], rgb[60:], rgb[30:34, 40:50] = 0, 0, 0, 0  # the last is a black object
    dataset = so3.Stanford2D3D(stanford, "test")
    Image.fromarray(rgb).save(stanford / dataset.entries[0].photo)
    Image.fromarray(semantic).save(stanford / dataset.entries[0].mask)

    expected = np.full((64, 128), so3.UNLABELLED)
    expected[5:60, 32:64], expected[5:60, 64:96], expected[5:8, 40:50] = 3, 9, so3.UNLABELLED
    _, labels, up = dataset.image(0, height=64)
    assert (labels == expected).all() and up.tolist() == [0, 0, 1]


def test_samples_are_the_rooms_that_were_written(stanford):
    z = so3.icosphere(3).points[:, 2]
    dataset = so3.Stanford2D3D(stanford, None, rank=3)
    for sample, room in zip(dataset, so3.Rooms(7, rank=3, max_tilt=0), strict=True):
        assert (sample.labels == room.labels)[abs(z) < 0.85].float().mean() > 0.85
        assert (sample.rgb - room.rgb)[abs(z) < 0.85].abs().median() < 0.05
        assert (sample.labels[abs(z) > 0.95] == so3.UNLABELLED).all()


def test_what_is_wrong_is_named(stanford):
    def fails(cause, *args, **options):
        with pytest.raises((ValueError, OSError), match=cause):
            so3.Stanford2D3D(stanford, *args, rank=2, **options)[0]

    entry = so3.Stanford2D3D(stanford).entries[1]
    fails("no 'val'", "val")
    fails("1, 2 and 3", fold=4)
    fails("not both", fold=1, lists=stanford)
    Image.new("RGB", (128, 64), (0, 38, 88)).save(stanford / entry.mask)
    fails(r"office_2.*semantic\.png holds index 9816")
    (stanford / entry.mask).unlink()
    fails(r"office_2.*semantic\.png is missing")
    (stanford / entry.photo).unlink()
    fails("needs area_2")
    fails(r"train\.txt, line 2: there is no", lists=stanford)
    (stanford / "assets/semantic_labels.json").write_text("<!DOCTYPE html>")
    fails("not valid JSON")
    (stanford / "assets/semantic_labels.json").unlink()
    fails("alexsax/2D-3D-Semantics")
