import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import so3uformer as so3
from so3uformer.images.files import decode
from so3uformer.images.masks import on_sphere, read_mask
from so3uformer.images.panoramas import as_photo, open_photo


def pixels(path):
    return np.rint(so3.read_panorama(path).rgb * 255)


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def raw_png(width, height, depth, colour_type, rows):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    chunks = png_chunk(b"IHDR", header), png_chunk(b"IDAT", zlib.compress(rows)), png_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def gpano(width, height, left, top, full_width, full_height, style='GPano:{0}="{1}" '):
    tags = {
        "CroppedAreaImageWidthPixels": width, "CroppedAreaImageHeightPixels": height,
        "CroppedAreaLeftPixels": left, "CroppedAreaTopPixels": top,
        "FullPanoWidthPixels": full_width, "FullPanoHeightPixels": full_height,
    }  # fmt: skip
    return "".join(style.format(*tag) for tag in tags.items())


def save_with_xmp(array, path, xmp):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    options = {"tiffinfo": {700: xmp.encode()}} if path.suffix == ".tif" else {"xmp": xmp.encode()}
    Image.fromarray(array).save(path, pnginfo=text, lossless=True, **options)


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("a.png", 0),
        ("A.PNG", 0),
        ("a.webp", 0),
        ("a.tif", 0),
        ("a.JPG", 10),
        ("ma pièce 全景.jpeg", 10),
        ("a.avif", 10),
        ("IMG_1.HEIC", 10),
    ],
)
def test_every_format_gives_the_same_picture(tmp_path, picture, name, tolerance):
    Image.fromarray(picture).save(tmp_path / name, lossless=True, quality=90)
    panorama = so3.read_panorama(str(tmp_path / name))
    assert panorama.rgb.dtype == np.float32 and panorama.valid.dtype == bool and panorama.valid.all()
    assert abs(pixels(tmp_path / name) - picture).max() <= tolerance


@pytest.mark.parametrize("kind", ["L", "LA", "P", "RGBA", "16", "16 big-endian", "32", "float", "CMYK"])
def test_every_mode_gives_the_same_grey(tmp_path, picture, kind):
    grey = picture[..., 0]
    wide = {"16": "<u2", "16 big-endian": ">u2", "32": "<i4"}
    if kind in wide:
        image = Image.fromarray((grey.astype(int) * 257).astype(wide[kind]))
    else:
        image = (
            Image.fromarray(grey / np.float32(255))
            if kind == "float"
            else Image.fromarray(grey).convert(kind)
        )
    path = tmp_path / ("a.png" if kind in ("L", "LA", "P", "RGBA", "16") else "a.tif")
    image.save(path)
    assert (pixels(path) == grey[..., None]).all()


def test_sixteen_bit_colour(tmp_path, picture):
    rows = b"".join(b"\0" + (row.astype(int) * 257).astype(">u2").tobytes() for row in picture)
    (tmp_path / "a.png").write_bytes(raw_png(128, 64, 16, 2, rows))
    assert (pixels(tmp_path / "a.png") == picture).all()


@pytest.mark.parametrize("suffix", ["png", "webp", "tif", "jpg"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, np.fliplr), (3, lambda x: np.rot90(x, 2)), (6, np.rot90), (8, lambda x: np.rot90(x, -1))],
)
def test_exif_orientation(tmp_path, picture, suffix, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(stored(picture)).save(tmp_path / f"a.{suffix}", exif=exif, lossless=True, subsampling=0)
    assert abs(pixels(tmp_path / f"a.{suffix}") - picture).max() <= (10 if suffix == "jpg" else 0)


@pytest.mark.parametrize("kind", ["alpha", "palette", "16-bit"])
def test_transparent_pixels_are_invalid_and_black(tmp_path, ids, kind):
    grey, path = 60 * ids + 30, tmp_path / "a.png"
    if kind == "alpha":
        Image.fromarray(np.dstack([grey, grey, grey, np.uint8(255) * (ids != 2)])).save(path)
    elif kind == "palette":
        Image.fromarray(grey).convert("P").save(path, transparency=150)
    else:
        Image.fromarray(grey.astype(np.uint16) * 257).save(path, transparency=150 * 257)
    assert (so3.read_panorama(path).valid == (ids != 2)).all()
    assert (pixels(path) == np.where(ids != 2, grey, 0)[..., None]).all()


@pytest.mark.parametrize("suffix", ["png", "webp", "tif", "jpg"])
@pytest.mark.parametrize("style", ['GPano:{0}="{1}" ', "GPano:{0} = '{1}' ", "<GPano:{0}>{1}</GPano:{0}>\n"])
@pytest.mark.parametrize(("left", "scale"), [(20, 1), (100, 1), (20, 3)], ids=["inside", "wraps", "resized"])
def test_gpano_crop_is_placed(tmp_path, picture, suffix, style, left, scale):
    covered = np.zeros((64, 128), bool)
    covered[10:40, np.arange(left, left + 60) % 128] = True
    tags = gpano(*(scale * n for n in (60, 30, left, 10, 128, 64)), style)
    save_with_xmp(np.roll(picture, -left, 1)[10:40, :60], path := tmp_path / f"a.{suffix}", tags)
    assert (so3.read_panorama(path).valid == covered).all()
    assert abs(pixels(path) - picture * covered[..., None]).max() <= (10 if suffix == "jpg" else 0)


def test_a_mask_of_the_crop_is_placed_with_it(tmp_path, picture, ids):
    save_with_xmp(picture[10:40, 40:100], tmp_path / "a.png", gpano(60, 30, 40, 10, 128, 64))
    Image.fromarray(ids[10:40, 40:100]).save(tmp_path / "mask.png")
    mask = on_sphere(read_mask(tmp_path / "mask.png").values, open_photo(tmp_path / "a.png"), "mask.png")
    assert mask.shape == ids.shape and (mask == ids)[10:40, 40:100].all()


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ((60, 50, 0, 0, 128, 64), "does not fit"),
        ((0, 0, 0, 0, 128, 64), "does not fit"),
        ((60, 30, 0, 50, 128, 64), "does not fit"),
        ((60, 30, 0, 0, 200_000, 100_000), "300 megapixels"),
    ],
)
def test_gpano_tags_that_cannot_be_right(tmp_path, picture, tags, cause):
    save_with_xmp(picture[:30, :60], tmp_path / "a.png", gpano(*tags))
    with pytest.raises(ValueError, match=cause):
        so3.read_panorama(tmp_path / "a.png")


def test_two_to_one_within_two_pixels(tmp_path):
    for size in (130, 64), (127, 64), (128, 62), (128, 66):
        Image.new("RGB", size).save(tmp_path / "a.png")
        assert so3.read_panorama(tmp_path / "a.png").valid.shape == size[::-1]
    Image.new("RGB", (128, 96)).save(tmp_path / "a.png")
    with pytest.raises(ValueError, match=r"a\.png is 128×96, not the 2:1"):
        so3.read_panorama(tmp_path / "a.png")


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "avif", "heic"])
def test_a_file_cut_anywhere_is_named(tmp_path, picture, suffix):
    Image.fromarray(picture).save(path := tmp_path / f"a.{suffix}")
    whole = path.read_bytes()
    for length in 0, 1, 9, 20, 40, 100, len(whole) // 2, len(whole) - 40:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=rf"a\.{suffix} is (empty|damaged|.*cut short|.*damaged)"):
            so3.read_panorama(path)


def test_missing_file_and_other_content(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        so3.read_panorama(tmp_path / "nowhere.jpg")
    (tmp_path / "a.jpg").write_text("<html>Sign in to download</html>")
    with pytest.raises(ValueError, match="not a JPEG, PNG, WebP, TIFF, HEIC or AVIF"):
        so3.read_panorama(tmp_path / "a.jpg")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("height", [12_300, 100_000])
def test_over_the_limit_is_refused_from_the_header(tmp_path, height):
    (tmp_path / "a.png").write_bytes(raw_png(2 * height, height, 8, 2, b""))
    with pytest.raises(ValueError, match=f"{2 * height}×{height}, over the limit of 300 megapixels"):
        so3.read_panorama(tmp_path / "a.png")


@pytest.mark.filterwarnings("error")
def test_pillows_lower_limit_does_not_apply(tmp_path):
    (tmp_path / "a.png").write_bytes(raw_png(19_200, 9_600, 1, 0, bytes(2_401 * 9_600)))
    assert decode(tmp_path / "a.png").size == (19_200, 9_600)


def test_an_upload_is_read_like_a_file(picture):
    Image.fromarray(picture).save(upload := io.BytesIO(), "PNG")
    assert (pixels(upload) == picture).all()


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((8, 16, 3), np.nan), "NaN"),
        (np.full((8, 16, 3), 255.0), r"in \[0, 1\]"),
        (np.zeros((8, 16, 3), int), "int64"),
        (np.zeros((3, 8, 16)), r"\(3, 8, 16\)"),
        (np.zeros((16, 16, 3)), "16×16"),
        (np.broadcast_to(np.float32(0), (20_000, 40_000, 3)), "300 megapixels"),
    ],
)
def test_bad_arrays(array, cause):
    with pytest.raises(ValueError, match=cause):
        as_photo(array)


def test_sample_panoramas_open():
    assert len(so3.sample_panoramas()) >= 3
    for path in so3.sample_panoramas().values():
        assert so3.read_panorama(path).rgb.std() > 0.05
