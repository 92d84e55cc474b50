"""However a mask was saved, it gives the right ids or names the cause."""

import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import so3uformer as so3
from so3uformer.palette import label_colours

VOC = np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0), (0, 0, 128)])
OWN = np.uint8([(250, 10, 10), (10, 10, 250), (10, 250, 10), (90, 90, 20), (1, 2, 3)])
CVAT = "# label:color_rgb:parts:actions\n" + "".join(
    f"c{n}:{r},{g},{b}::\n" for n, (r, g, b) in enumerate(OWN[:4])
)


def read(folder, **options):
    dataset = so3.LabelledFolder(folder, **options)
    return dataset.read(dataset.entries[0])[1]


def save(folder, image, names="ab", suffix=".png", **options):
    for name in names:
        (folder / f"masks/{name}.png").unlink()
        image.save(folder / f"masks/{name}{suffix}", **options)


def indexed(ids, colours, order=None):
    """A palette picture. `order` lists the ids in the order of the palette."""
    order = np.arange(len(colours)) if order is None else np.array(order)
    image = Image.fromarray(np.argsort(order)[ids].astype(np.uint8))
    image.putpalette(colours[order].tobytes())
    return image


def png16(pixels):
    """Pillow cannot write 16 bits in several channels."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.mark.parametrize("scale", [1, 257])
@pytest.mark.parametrize("bands", ["LA", "RGB", "RGBA"])
def test_sixteen_bits_in_several_channels(folder, ids, bands, scale):
    planes = [np.full(ids.shape, 65535) if band == "A" else ids.astype(int) * scale for band in bands]
    (folder / "masks/a.png").write_bytes(png16(np.stack(planes, axis=-1)))
    assert np.array_equal(read(folder), ids)


@pytest.mark.parametrize("colours", [label_colours(4), VOC], ids=["ours", "VOC"])
def test_known_colours_survive_reordering_and_conversion(folder, ids, colours):
    reordered = indexed(ids, colours, np.roll(np.arange(len(colours)), 1))
    for image in indexed(ids, colours), reordered, Image.fromarray(colours[ids]).quantize():
        save(folder, image)
        assert np.array_equal(read(folder), ids)


def test_another_palette_counts_only_if_it_was_designed(folder, ids):
    save(folder, indexed(ids, OWN))
    assert np.array_equal(read(folder), ids)
    for image, names in (
        (indexed(ids, OWN, [2, 0, 1, 3, 4]), "a"),
        (Image.fromarray(OWN[ids]).quantize(), "ab"),
    ):
        save(folder, image, names)
        with pytest.raises(ValueError, match=r"a\.png has a palette whose order.*its colour in classes\.txt"):
            read(folder)


def test_colours_in_the_class_list_settle_any_palette_or_colour_picture(folder, ids):
    (folder / "classes.txt").write_text(CVAT)
    colour = Image.fromarray(OWN[ids])
    for image in colour, colour.quantize(), indexed(ids, OWN, [2, 0, 1, 3, 4]), Image.fromarray(ids):
        save(folder, image)
        assert np.array_equal(read(folder), ids)
    save(folder, Image.fromarray(OWN[ids + 1]))
    with pytest.raises(ValueError, match=r"colour \(1, 2, 3\), which classes\.txt gives to no class"):
        read(folder)


@pytest.mark.parametrize(
    ("suffix", "lossy", "lossless"),
    [
        (".webp", {"quality": 100}, {"lossless": True}),
        (".tif", {"compression": "jpeg"}, {"compression": "tiff_lzw"}),
    ],
)
def test_lossy_formats_are_refused_and_their_lossless_forms_read(folder, ids, suffix, lossy, lossless):
    save(folder, Image.fromarray(ids), "a", suffix, **lossy)
    with pytest.raises(ValueError, match=r"lossy.*blends class ids"):
        read(folder)
    Image.fromarray(ids).save(folder / f"masks/a{suffix}", **lossless)
    assert np.array_equal(read(folder), ids)


@pytest.mark.parametrize("kind", ["palette", "grey", "RGB", "LA"])
def test_transparent_pixels_are_never_a_class(folder, ids, kind, tmp_path):
    grey = Image.fromarray(ids)
    image, key = {
        "palette": (indexed(ids, VOC), {"transparency": 2}),
        "grey": (grey, {"transparency": 2}),
        "RGB": (grey.convert("RGB"), {"transparency": (2, 2, 2)}),
        "LA": (Image.fromarray(np.dstack([ids, np.uint8(255) * (ids != 2)])), {}),
    }[kind]
    save(folder, image, **key)
    so3.write_pose35(folder, tmp_path / "copy")
    for root in folder, tmp_path / "copy":
        with pytest.raises(ValueError, match="transparent pixels with id 2"):
            read(root)
    assert np.array_equal(read(folder, ignore=2), np.where(ids == 2, 255, ids))


@pytest.mark.parametrize("kind", ["grey", "optimised", "1-bit"])
def test_black_and_white_masks_are_two_classes(folder, ids, kind):
    (folder / "classes.txt").write_text("background\ndoor\n")
    white = Image.fromarray(np.uint8(255) * (ids == 1))
    save(
        folder,
        {"grey": white, "optimised": white.convert("RGB").quantize(), "1-bit": white.convert("1")}[kind],
    )
    assert np.array_equal(read(folder), ids == 1)
    if kind != "1-bit":
        with pytest.raises(ValueError, match="255 is the class 'door'"):
            read(folder, ignore=255)


def test_255_is_no_class_where_other_masks_hold_id_1(folder, ids):
    (folder / "classes.txt").write_text("background\ndoor\n")
    save(folder, Image.fromarray(np.uint8(255) * (ids == 1)), "a")
    save(folder, Image.fromarray(ids % 2), "b")
    with pytest.raises(ValueError, match="holds id 255"):
        read(folder)
    assert np.array_equal(read(folder, ignore=255), 255 * (ids == 1))


def test_255_joins_whatever_else_means_no_label(folder, ids):
    save(folder, indexed(np.where(ids == 3, 255, ids), label_colours(4)))  # as `segment` writes them
    assert np.array_equal(read(folder, ignore=0), np.where(ids % 3 == 0, 255, ids))
    (folder / "classes.txt").write_text("__ignore__\n_background_\ntree\nroad\n")
    assert so3.LabelledFolder(folder).classes == ("_background_", "tree", "road")
    assert np.array_equal(read(folder), np.where(ids == 3, 255, ids))


def test_a_dataset_with_no_label_is_refused(folder, ids):
    save(folder, Image.fromarray(0 * ids))
    empty = so3.LabelledFolder(folder, ignore=0)
    model = so3.build("paper", "tiny", rank=2, widths=(8, 8), classes=empty.classes)
    for work in (
        so3.train,
        so3.evaluate,
        lambda _, data: so3.evaluate(lambda x: x[:, 0].long(), data, 0, height=8),
    ):
        with pytest.raises(ValueError, match=r"no node of .* has a label"):
            work(model, empty)


def split(folder, *names):
    for name in names:
        for kind in "images", "masks":
            shutil.copytree(folder / kind, folder / name / kind)


def test_linked_folders_are_followed_and_a_loop_is_named(folder, tmp_path):
    for kind in "images", "masks":
        (folder / kind / "more").symlink_to(shutil.copytree(folder / kind, tmp_path / kind))
    assert len(so3.LabelledFolder(folder)) == 4
    (tmp_path / "images/again").symlink_to(folder / "images")
    with pytest.raises(ValueError, match="again is a link to a folder that holds it"):
        so3.LabelledFolder(folder)


def test_no_folder_of_panoramas_is_passed_over(folder):
    split(folder, "Train", "valid")
    with pytest.raises(ValueError, match="both images/ and Train/"):
        so3.LabelledFolder(folder)
    for kind in "images", "masks":
        shutil.rmtree(folder / kind)
    assert so3.LabelledFolder.splits(folder) == ["train", "val"] and len(so3.LabelledFolder(folder)) == 4
    assert so3.LabelledFolder(folder, "val").entries[0].photo == "valid/images/a.png"
    for name, cause in ("val", "both the val split"), ("holdout", "not train, val or test"):
        shutil.copytree(folder / "valid", folder / name)
        with pytest.raises(ValueError, match=cause):
            so3.LabelledFolder(folder, "train")
        shutil.rmtree(folder / name)
