"""What comes out of `segment`. exiftool is the independent reader of its tags."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageFont

import so3uformer as so3
from so3uformer.cli import main
from so3uformer.photos import overlay
from tests.inputs.test_cameras import COMPASS, sweep, wide_profile
from tests.inputs.test_segment import Brightest

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")
SPHERE = {
    "ProjectionType": "equirectangular", "PosePitchDegrees": 0, "PoseRollDegrees": 0,
    "CroppedAreaLeftPixels": 0, "CroppedAreaTopPixels": 0, "CroppedAreaImageWidthPixels": 512,
    "CroppedAreaImageHeightPixels": 256, "FullPanoWidthPixels": 512, "FullPanoHeightPixels": 256,
}  # fmt: skip


def exiftool(*arguments):
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True).stdout


@pytest.fixture
def segment(tmp_path, monkeypatch):
    def run(path, *options, up=(0.6, 0, 0.8)):
        monkeypatch.setattr("so3uformer.photos.segmentation.load", lambda _: Brightest(np.array(up)))
        assert main(["segment", str(path), "--out", str(tmp_path / "out"), "--model", "x", *options]) == 0
        return {path.name.removeprefix("a_"): path for path in (tmp_path / "out").iterdir()}

    return run


@needs_exiftool
@pytest.mark.parametrize("suffix", ["jpg", "heic", "tif", "png"])
def test_both_open_as_spheres_and_the_levelled_one_keeps_the_rest(tmp_path, segment, suffix):
    Image.fromarray(COMPASS).save(path := tmp_path / f"a.{suffix}", icc_profile=wide_profile(), quality=95)
    kept = {
        "DateTimeOriginal": "2026:05:04 10:11:12",
        "GPSLatitude": 48.25,
        "Make": "RICOH",
        "Title": "<é> & 全景",
    }
    kept["PoseHeadingDegrees"] = 77
    written = kept | {
        "PosePitchDegrees": 20,
        "PoseRollDegrees": -30,
        "GPSLatitudeRef": "N",
        "XMP-GImage:ImageMimeType": "x",
    }
    exiftool(*(f"-{name}={value}" for name, value in written.items()), path)
    files = segment(path, "--level")
    level, over = json.loads(
        exiftool("-json", "-n", "-validate", "-all", files["levelled.jpg"], files["overlay.jpg"])
    )
    assert level.items() >= (SPHERE | kept).items() and over.items() >= SPHERE.items()
    assert "ImageMimeType" not in level and "GPSLatitude" not in over and "Error" not in level
    assert exiftool("-b", "-ICC_Profile", files["levelled.jpg"]) == wide_profile()
    turned = so3.rotate_photo(
        COMPASS, so3.levelling([0.6, 0, 0.8])
    )  # in its own gamut, so nothing is clipped
    assert abs(np.asarray(Image.open(files["levelled.jpg"]), int) - turned).mean() < 2


def test_a_crops_files_say_what_is_missing(tmp_path, segment):
    Image.fromarray(sweep(180, (300, 100))).save(path := tmp_path / "a.png")
    files, crop = segment(path, "--level", "--fov", "180"), so3.read_panorama(path, fov=180)
    assert (so3.read_panorama(files["overlay.jpg"]).valid == crop.valid).all()
    level, expected = so3.read_panorama(files["levelled.jpg"]), crop.rotated(so3.levelling([0.6, 0, 0.8]))
    assert np.mean(level.valid != expected.valid) < 1e-3 and abs(level.rgb - expected.rgb).mean() < 0.005
    assert ((so3.segment(files["levelled.jpg"], Brightest()).labels == so3.UNLABELLED) == ~level.valid).all()


def test_a_ragged_mask_still_fits_into_the_file(tmp_path):
    valid = np.random.default_rng(0).random((600, 1200)) > 0.1
    result = so3.segment(so3.Panorama(np.full((600, 1200, 3), 0.5), valid), Brightest(), up=(0, 0, 1))
    result.save_levelled(tmp_path / "a.jpg")
    assert not (so3.read_panorama(tmp_path / "a.jpg").valid & ~valid).any()
    with pytest.raises(ValueError, match=r"must end in \.jpg"):
        result.save_overlay(tmp_path / "a.png")


def test_the_legend_is_a_file_of_its_own_that_no_viewer_wraps(tmp_path, segment):
    Image.new("RGB", (600, 300), (0, 0, 10)).save(path := tmp_path / "a.png")
    files = segment(path, "--legend")
    plain, lettered = (Image.open(files[name]) for name in ("overlay.jpg", "legend.jpg"))
    assert (
        np.ptp(np.asarray(plain), axis=(0, 1)).max()
        == 0
        < np.ptp(np.asarray(lettered)[250:], axis=(0, 1)).min()
    )
    assert "xmp" not in lettered.info
    assert segment(path).keys() == files.keys()
    Image.new("RGB", (600, 300), (10, 0, 0)).save(path)
    assert "legend.jpg" not in segment(path)


@pytest.mark.parametrize("name", ["Tür", "стена", "جدار", "πόρτα"])
def test_the_legend_has_the_letters(name):
    text, font = overlay._lettering(name, "class 1", 20)
    font = font.font_variant(layout_engine=ImageFont.Layout.BASIC)
    assert text == name and len({bytes(font.getmask(letter)) for letter in name + "\uffff"}) == len(name) + 1
    assert overlay._lettering("\U0010fffd", "class 1", 20)[0] == "class 1"


def test_shares_are_by_area_and_confidence_is_the_models_probability(tmp_path, segment):
    z = so3.pixel_directions(256)[..., 2]
    rgb = np.stack([z + 0.5, 1 + 0 * z, 0 * z], axis=2) / 1.5  # red beats green above z = ½
    rgba = np.dstack([rgb.clip(0), z > -0.8])
    Image.fromarray(np.rint(255 * rgba).astype(np.uint8)).save(path := tmp_path / "a.png")
    result = so3.segment(path, Brightest())
    assert result.shares == pytest.approx(
        {"green": 0.65, "red": 0.25}, abs=0.01
    )  # Archimedes: area is height
    assert list(result.shares) == ["green", "red"] and np.mean(result.labels == 1) > 0.32
    expected = np.exp(rgb.clip(0)).max(axis=2) / np.exp(rgb.clip(0)).sum(axis=2)
    assert abs(result.confidence - expected)[z > -0.6].max() < 0.02
    assert (np.isnan(result.confidence) == (z <= -0.8)).all()

    files = segment(path, "--json")
    about = json.loads(files["result.json"].read_text())
    assert about["shares"] == pytest.approx(result.shares, abs=1e-5) and round(about["tilt"]) == 37
    grid = np.array(about["confidence"], float)
    assert grid.shape == (36, 72) and np.isnan(grid[-1]).all() and abs(grid[0] - expected[0, 0]).max() < 0.02
    assert (
        abs(np.asarray(Image.open(files["confidence.png"])) / 255 - np.nan_to_num(result.confidence)).max()
        < 0.003
    )
