"""What cameras and phones write. Each file is drawn from a panorama by the projection's own formula."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

import so3uformer as so3
from so3uformer.cli import main
from so3uformer.images.panoramas import as_photo
from tests.inputs.test_images import gpano, save_with_xmp

PHOTOS = {name: np.asarray(Image.open(path)) for name, path in so3.sample_panoramas().items()}
DIRECTIONS = so3.pixel_directions(256)
COMPASS = np.rint(127.5 + 127 * DIRECTIONS).astype(np.uint8)


def seen(panorama, x, y, z):
    return np.rint(so3.sample_equirect(panorama.astype(float), np.stack([x, y, z], axis=-1))).astype(np.uint8)


def dual_fisheye(panorama, radius=1.0, glow=0):
    v, u = (np.mgrid[:300, :300] - 149.5) / 150 / radius
    angle, around = np.hypot(u, v) * np.radians(97), np.arctan2(-v, u)
    x, y, z = np.cos(angle), np.sin(angle) * np.cos(around), np.sin(angle) * np.sin(around)
    noise = np.random.default_rng(0).integers(0, glow + 1, (300, 300, 3), np.uint8)
    lenses = [
        np.where(np.hypot(u, v)[..., None] < 1, seen(panorama, s * x, s * y, z), noise) for s in (1, -1)
    ]
    return np.hstack(lenses)


def as_jpeg(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=85)
    file.seek(0)
    return file


def is_refused(pixels):
    try:
        as_photo(as_jpeg(pixels))
    except ValueError as error:
        assert "export a stitched, single" in str(error)
        return True
    return False


@pytest.mark.parametrize(("radius", "glow"), [(1, 0), (0.92, 6), (1.05, 20)])
def test_dual_fisheyes_are_refused(radius, glow):
    assert [name for name, photo in PHOTOS.items() if not is_refused(dual_fisheye(photo, radius, glow))] == []


@pytest.mark.parametrize(("disparity", "margin"), [(0, 0), (8, 0), (5, 14)])
def test_stereo_pairs_are_refused(disparity, margin):
    def pair(photo):
        eyes = [photo[:, 256 + shift : 768 + shift].copy() for shift in (0, disparity)]
        for eye in eyes:
            eye[:, :margin] = eye[:, 512 - margin :] = 0
        return np.hstack(eyes)

    passed = [name for name, photo in PHOTOS.items() if not is_refused(pair(photo))]
    # With no parallax, halves whose ends happen to join are a symmetric panorama.
    assert len(passed) <= (disparity == 0)


def test_no_true_panorama_is_refused_however_dark_or_symmetric():
    x, y, z = np.moveaxis(so3.pixel_directions(512), 2, 0)
    rooms = so3.Rooms(12, max_tilt=180)
    pictures = {f"room {n}": np.uint8(255 * rooms.image(n, 128)[0]) for n in range(len(rooms))}
    for name, photo in PHOTOS.items():
        twofold = np.tile(photo[:, ::2], (1, 2, 1))
        pictures |= {
            name: photo,
            f"{name}, dark": np.uint8(255 * (photo / 255) ** 5),
            f"{name}, twofold": twofold,
            f"{name}, twofold and dark": twofold // 12,
            f"{name}, mirrored": np.tile(np.hstack([photo[:, :256], photo[:, 255::-1]]), (1, 2, 1)),
            f"{name}, with black caps": photo * (abs(z) < 0.6)[..., None],
        }
    for degrees in range(50, 90, 5):  # a black corridor with a window at each end
        lit = abs(y) > np.cos(np.radians(degrees))
        pictures[f"two windows of {degrees}°"] = PHOTOS["lobby"] * lit[..., None]
    for columns in 15, 24, 37, 170:
        bay = PHOTOS["hall"][:, 300:400]
        pictures[f"{columns} bays"] = np.asarray(
            Image.fromarray(np.tile(bay, (1, columns, 1))).resize((1024, 512))
        )
    for name, pattern in {"grey": 0 * x, "lunes": x * y > 0, "chess": (x * y * z > 0)}.items():
        pictures[name] = np.uint8(40 + 180 * pattern)[..., None].repeat(3, 2)
    assert [name for name, pixels in pictures.items() if is_refused(pixels)] == []


def sweep(degrees, size, horizon=None, flat=False, centre=0):
    """Of the panorama whose colour is the direction."""
    (width, height), across = size, np.radians(degrees)
    rows, columns = np.mgrid[:height, :width] + 0.5
    focal = width / 2 / np.tan(across / 2) if flat else width / across
    u, z = (columns - width / 2) / focal, ((horizon or height / 2) - rows) / focal
    u = u + np.radians(centre)
    return seen(COMPASS, *((1 + 0 * u, u) if flat else (np.cos(u), np.sin(u))), z)


def assert_in_place(panorama, degrees):
    directions = so3.pixel_directions(len(panorama.rgb))
    errors = abs(2 * panorama.rgb - 1 - directions)[panorama.valid]
    assert np.quantile(errors, 0.99) < 0.02 and not panorama.rgb[~panorama.valid].any()
    assert panorama.valid[len(directions) // 2].mean() == pytest.approx(degrees / 360, abs=0.01)


@pytest.mark.parametrize(
    ("degrees", "size", "flat"),
    [
        (180, (600, 200), 0),
        (360, (900, 170), 0),
        (150, (400, 200), 0),
        (70, (160, 120), 1),
        (50, (90, 120), 1),
    ],
)
def test_a_sweep_or_a_photo_is_placed_by_its_field_of_view(tmp_path, degrees, size, flat):
    Image.fromarray(sweep(degrees, size, flat=flat)).save(path := tmp_path / "a.png")
    assert_in_place(so3.read_panorama(path, fov=degrees), degrees)
    if size[0] != 2 * size[1]:
        with pytest.raises(ValueError, match="How many degrees does it show") as error:
            so3.read_panorama(path)
        assert "GPano" not in str(error.value)


def test_a_long_sweep_is_made_smaller_rather_than_refused(tmp_path):
    Image.fromarray(sweep(120, (700, 200))).resize((14000, 4000), 0).save(path := tmp_path / "a.jpg")
    assert as_photo(path, 120).size == (8192, 4096)


@pytest.mark.parametrize("full_height", [True, False])
def test_a_cylinder_is_placed_as_one_by_its_tags(tmp_path, full_height):
    tags = 'GPano:ProjectionType="cylindrical" ' + gpano(500, 240, 700, 100, 1000, 500)
    tags = tags if full_height else tags.replace("FullPanoHeight", "Other")
    pixels = sweep(180, (500, 240), 150 if full_height else None, centre=162)
    save_with_xmp(pixels, tmp_path / "a.png", tags)
    assert_in_place(so3.read_panorama(tmp_path / "a.png", fov=90), 180)


def test_other_projections_and_missing_tags(tmp_path):
    path, band = tmp_path / "a.png", gpano(512, 100, 0, 60, 512, 256)
    save_with_xmp(COMPASS[60:160], path, band.replace("FullPanoHeight", "Other"))
    assert_in_place(so3.read_panorama(path), 360)
    for projection, cause in ("cubemap", "the projection 'cubemap'"), ("Cylindrical", "How many degrees"):
        save_with_xmp(COMPASS, path, f"<GPano:ProjectionType>{projection}</GPano:ProjectionType>")
        with pytest.raises(ValueError, match=cause):
            so3.read_panorama(path)
    for fov in 0, 400, float("nan"), "180":
        with pytest.raises(ValueError, match="fov is the degrees"):
            so3.read_panorama(path, fov=fov)


def test_a_mask_drawn_on_a_sweep_is_placed_with_it(folder):
    pixels = sweep(200, (500, 200))
    for name in "ab":
        Image.fromarray(pixels).save(folder / f"images/{name}.png")
        Image.fromarray(np.uint8(1 + (pixels[..., 2] > 170))).save(folder / f"masks/{name}.png")
    rgb, labels, _ = so3.LabelledFolder(folder, fov=200, rank=4)[0]
    shown, z = labels.numpy() != so3.UNLABELLED, so3.icosphere(4).points[:, 2]
    assert 0.25 < shown.mean() < 0.4 and (labels.numpy() == 1 + (z > 1 / 3))[shown].mean() > 0.98
    assert not rgb[~shown].any()


def test_a_picture_that_says_it_is_tilted_is_not_taken_as_level(folder, picture, tmp_path):
    save_with_xmp(
        picture, folder / "images/a.png", 'GPano:PosePitchDegrees="0.9" GPano:PoseRollDegrees="359"'
    )
    save_with_xmp(picture, folder / "images/b.png", "<GPano:PoseRollDegrees>-12.5</GPano:PoseRollDegrees>")
    assert not so3.LabelledFolder(folder, rank=2)[1].up.any()
    so3.write_pose35(folder, tmp_path / "copy")
    for root in folder, tmp_path / "copy":
        with pytest.raises(ValueError, match=r"^[^|]*b\.png is not level.* 1[23]°[^|]*$"):
            so3.LabelledFolder(root, level=True, rank=2)[0]


@pytest.mark.parametrize("suffix", ["png", "webp", "avif", "tif"])
def test_an_animation_is_named(tmp_path, picture, suffix):
    first, second = Image.fromarray(picture), Image.fromarray(255 - picture)
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=[second])
    with pytest.raises(ValueError, match="animation or a stack, of 2 pictures"):
        so3.read_panorama(path)


@pytest.mark.parametrize(("suffix", "kind"), [("jpg", "MPO"), ("tif", "TIFF"), ("heic", "HEIF")])
def test_a_preview_inside_the_file_is_no_animation(tmp_path, picture, suffix, kind):
    preview = Image.fromarray(255 - picture).reduce(2)
    Image.fromarray(picture).save(
        path := tmp_path / f"a.{suffix}", kind, save_all=True, append_images=[preview]
    )
    assert abs(255 * so3.read_panorama(path).rgb - picture).mean() < 3


def test_high_dynamic_range_is_told_what_to_become(tmp_path):
    tags = {256: 2, 257: 1, 258: 32, 262: 2, 273: 8, 277: 3, 279: 24, 339: 3}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    files = {
        "a.hdr": b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 2\n" + bytes(8),
        "a.exr": b"v/1\x01\x02\0\0\0channels\0",
        "a.tif": b"II*\0\x20\0\0\0" + bytes(24) + struct.pack("<H", len(tags)) + entries + bytes(4),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    Image.fromarray(np.full((8, 16), 7, np.float32)).save(tmp_path / "grey.tif")
    for path in tmp_path.glob("*.*"):
        with pytest.raises(ValueError, match=r"tone-map it.*JPEG or PNG") as error:
            so3.read_panorama(path)
        assert "cut short" not in str(error.value)


P3_TO_D50 = np.array([[0.5151, 0.2920, 0.1571], [0.2412, 0.6922, 0.0666], [-0.0011, 0.0419, 0.7841]])
P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])


def wide_profile():
    """An ICC profile with Display P3's primaries and a gamma of 2."""

    def xyz(values):
        return b"XYZ \0\0\0\0" + np.rint(np.array(values) * 65536).astype(">i4").tobytes()

    tags = {b"wtpt": xyz(P3_TO_D50.sum(1))}
    for letter, column in zip(b"rgb", P3_TO_D50.T, strict=True):
        tags[b"%cXYZ" % letter], tags[b"%cTRC" % letter] = (
            xyz(column),
            b"curv" + struct.pack(">IIHH", 0, 1, 512, 0),
        )
    table, body, start = b"", b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        table, body = table + name + struct.pack(">II", start + len(body), len(content)), body + content
    header = struct.pack(">I4xI", start + len(body), 0x02100000) + b"mntrRGB XYZ " + bytes(12) + b"acsp"
    return (
        (header.ljust(68, b"\0") + tags[b"wtpt"][8:]).ljust(128, b"\0") + len(tags).to_bytes(4) + table + body
    )


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "heic", "avif"])
def test_wide_gamut_colours_become_srgb(tmp_path, picture, suffix):
    Image.fromarray(picture).save(path := tmp_path / f"a.{suffix}", icc_profile=wide_profile(), quality=98)
    linear = ((picture / 255) ** 2 @ P3_TO_SRGB.T).clip(0, 1)
    expected = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    assert (
        abs(so3.read_panorama(path).rgb - expected).mean() < 0.012 < abs(picture / 255 - expected).mean() / 3
    )


def test_a_damaged_profile_is_passed_over(tmp_path, picture):
    for icc in b"nonsense", wide_profile()[:150]:
        Image.fromarray(picture).save(tmp_path / "a.png", icc_profile=icc)
        assert (np.rint(255 * so3.read_panorama(tmp_path / "a.png").rgb) == picture).all()


def test_a_heic_held_upright_is_turned_once(tmp_path, picture):
    (exif := Image.Exif())[274] = 6
    Image.fromarray(np.rot90(picture)).save(tmp_path / "a.heic", exif=exif.tobytes(), quality=95)
    assert abs(255 * so3.read_panorama(tmp_path / "a.heic").rgb - picture).mean() < 2


def test_folders_and_wildcards(tmp_path, picture, fails, capsys):
    for name in "a.JPG", "b [1].heic", ".hidden.jpg", "deep/er/c.png":
        (path := tmp_path / "DCIM" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(path)
    (folder := tmp_path / "DCIM").joinpath("notes.txt").touch()

    def done(*words):
        assert (
            main(["segment", *map(str, words), "--out", str(folder), "--model", "baseline", "--indoors"]) == 0
        )
        return [line.split(": model")[0].rpartition("/")[2] for line in capsys.readouterr().out.splitlines()]

    assert done(folder) == done(folder, folder / "a.JPG") == ["a.JPG", "b [1].heic"]
    assert done(folder / "*.heic") == done(folder / "b [1].heic") == ["b [1].heic"]
    assert done(folder / "deep/**") == ["c.png"]
    assert "no photographs that match" in fails("segment", folder / "*.tif", "--out", tmp_path)
    assert "for the folders inside it" in fails("segment", folder / "deep", "--out", tmp_path)


def test_an_insta360_file_is_refused_even_if_it_is_too_dark_to_tell(tmp_path):
    Image.new("RGB", (256, 128)).save(tmp_path / "IMG_1.INSP", "JPEG")
    with pytest.raises(ValueError, match="two fisheye circles"):
        so3.read_panorama(tmp_path / "IMG_1.INSP")
