import os
import shutil
import unicodedata

import numpy as np
import pytest
import torch
from PIL import Image

import so3uformer as so3
from so3uformer.datasets.cache import cache_folder
from so3uformer.datasets.class_list import read_classes
from so3uformer.images.masks import labels_image

POINTS = so3.icosphere(3).points
CLEAR = (abs(POINTS[:, 1:]) > 0.06).all(axis=1)  # nodes off the borders between the ids
TRUTH = 2 * (POINTS[:, 2] < 0) + (POINTS[:, 1] > 0)


def labels(folder, **options):
    return so3.LabelledFolder(folder, rank=3, **options)[0].labels.numpy()


@pytest.fixture
def decodes(monkeypatch):
    seen, read = [], so3.LabelledFolder.read
    monkeypatch.setattr(
        so3.LabelledFolder, "read", lambda self, entry: seen.append(entry) or read(self, entry)
    )
    return seen


def test_samples_hold_what_is_at_each_node(folder):
    dataset = so3.LabelledFolder(folder, rank=3)
    assert dataset.classes == ("sky", "tree", "road", "side walk") and dataset.ignore_index is None
    first, _ = dataset
    assert (first.rgb.dtype, first.labels.dtype, first.up.dtype) == (
        torch.float32,
        torch.uint8,
        torch.float32,
    )
    assert abs(first.rgb.numpy() - (POINTS + 1) / 2).max() < 0.015
    assert (first.labels.numpy() == TRUTH)[CLEAR].all()
    assert first.up.tolist() == [0, 0, 0]
    assert so3.LabelledFolder(folder, level=True, rank=3)[0].up.tolist() == [0, 0, 1]
    assert len(dataset.at_rank(2)[0].labels) == 162 and len(dataset[0].labels) == 642


def test_image_of_a_sample(folder, picture, ids):
    rgb, mask, _ = so3.LabelledFolder(folder).image(0, height=32)
    assert (mask == ids[::2, ::2]).all() and abs(rgb - (so3.pixel_directions(32) + 1) / 2).max() < 0.03


@pytest.mark.parametrize("kind", ["palette", "16-bit", "grey as RGB", "opaque RGBA", "TIFF", "half size"])
def test_every_kind_of_mask_gives_the_same_ids(folder, ids, kind):
    (folder / "masks/a.png").unlink()
    {
        "palette": labels_image(ids, 4),
        "16-bit": Image.fromarray(ids.astype(np.uint16)),
        "grey as RGB": Image.fromarray(ids).convert("RGB"),
        "opaque RGBA": Image.fromarray(ids).convert("RGBA"),
        "TIFF": Image.fromarray(ids.astype(np.int32)),
        "half size": Image.fromarray(ids[::2, ::2]),
    }[kind].save(folder / "masks" / ("a.TIF" if kind == "TIFF" else "a.png"))
    assert (labels(folder) == TRUTH)[CLEAR].all()


def test_a_grey_mask_that_an_optimiser_made_a_palette_is_not_misread(folder, ids):
    mask = Image.fromarray(ids)
    mask.putpalette([3] * 3 + [0] * 3 + [1] * 3 + [2] * 3)
    mask.save(folder / "masks/a.png")
    with pytest.raises(ValueError, match="save it as plain grey"):
        labels(folder)


def test_ids_are_never_blended(folder, ids):
    Image.fromarray(np.uint8(3) * (np.indices(ids.shape).sum(axis=0) % 3 == 0)).save(folder / "masks/a.png")
    assert set(labels(folder)) == set(labels(folder, pose35_seed=0)) == {0, 3}


@pytest.mark.parametrize(("void", "ignore_index"), [(0, 0), (255, None), (65535, None)])
def test_only_the_ignore_id_is_unlabelled(folder, ids, void, ignore_index):
    Image.fromarray(np.where(ids == 0, void, ids.astype(np.uint16))).save(folder / "masks/a.png")
    assert (labels(folder, ignore=void) == np.where(TRUTH == 0, so3.UNLABELLED, TRUTH))[CLEAR].all()
    assert so3.LabelledFolder(folder, ignore=void).ignore_index == ignore_index


def test_invalid_pixels_are_unlabelled_and_do_not_tint_the_rest(folder, ids):
    Image.fromarray(np.where(ids[..., None] == 2, np.uint8([255, 0, 0, 0]), np.uint8([0, 0, 200, 255]))).save(
        folder / "images/a.png"
    )
    rgb, label, _ = so3.LabelledFolder(folder, rank=3)[0]
    invalid = label.numpy() == so3.UNLABELLED
    assert (invalid == (TRUTH == 2))[CLEAR].all()
    assert (np.rint(rgb.numpy() * 255) == np.where(invalid[:, None], 0, [0, 0, 200])).all()


def test_every_bad_file_is_named_before_the_first_sample(folder, picture, ids):
    for name in "cde":
        Image.fromarray(picture).save(folder / f"images/{name}.png")
    wrong = ids.astype(np.uint16)
    wrong[30, 31] = 257  # one pixel that no node samples, and that a cast to uint8 would make 1
    Image.fromarray(wrong).save(folder / "masks/c.png")
    Image.fromarray(picture).save(folder / "masks/d.png")
    Image.fromarray(ids).save(folder / "masks/e.jpg")
    (folder / "images/b.png").write_bytes(b"")
    with pytest.raises(ValueError) as error:
        labels(folder)
    for cause in "b.png is empty", "c.png holds id 257", "d.png is a colour picture", "e.jpg is a JPEG":
        assert cause in str(error.value)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda root: (root / "masks/b.png").unlink(), "b.png has no mask"),
        (lambda root: (root / "images/b.png").unlink(), "b.png has no image"),
        (lambda root: (root / "images/b.jpg").touch(), "same name"),
        (lambda root: (root / "images/c.GIF").touch(), "c.GIF is not a JPEG"),
        (lambda root: (root / "classes.txt").unlink(), "no classes.txt"),
        (lambda root: shutil.rmtree(root / "masks"), "no pictures in .*masks"),
        (shutil.rmtree, "no folder"),
    ],
)
def test_a_wrong_layout_is_named(folder, spoil, cause):
    spoil(folder)
    with pytest.raises((ValueError, OSError), match=cause):
        so3.LabelledFolder(folder)


def test_clutter_subfolders_and_split_accents(folder):
    for name in ".DS_Store", "._a.png", "Thumbs.db", "notes.txt", ".ipynb_checkpoints/a-checkpoint.png":
        (folder / "images" / name).parent.mkdir(exist_ok=True)
        (folder / "images" / name).touch()
    for kind, form in ("images", "NFC"), ("masks", "NFD"):
        (folder / kind / "house").mkdir()
        shutil.copy(folder / kind / "a.png", folder / kind / unicodedata.normalize(form, "house/café.1.png"))
    assert len(list(so3.LabelledFolder(folder, rank=2))) == 3


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffwall\r\nbay window\r\n<b>é\r\n\r\n",
        "# classes\n  wall \n\nbay window\t\n<b>é",
        '"0","wall",\n,,\n"1","bay window",\n"2","<b>é",\n',
        "0. wall\n1 bay window\n2 <b>é\n",
        "0,wall\n1;bay window\n2: <b>é\n",
        "bay window,1\nwall,0\n<b>é,2\n",
        "wall 0\nbay window 1\n<b>é 2\n",
        "__ignore__\nwall\nbay window\n<b>é\n",
        "wall:128,0,0::\nbay window:0,0,0::\n<b>é:1,2,3:a,b:\n",
        "0 wall 128 0 0\n1 bay window 0 0 0\n2 <b>é 1 2 3\n",
        "- wall #800000\n- bay window #000000\n- <b>é #010203  # rare\n",
    ],
)
def test_class_lists_as_people_type_them(tmp_path, text):
    (tmp_path / "classes.txt").write_bytes(text.encode())
    assert read_classes(tmp_path / "classes.txt").names == ("wall", "bay window", "<b>é")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1 wall\n2 door\n", "line 1: expected id 0"),
        (b"id,name\n0,wall\n1,door\n", "line 1: expected id 0 and its name, not 'id,name'"),
        (b"```text\nwall\ndoor\n```\n", "line 4: '```' is not a class name"),
        (b"wall\ndoor\nwall\n", "line 3: 'wall' is there twice"),
        (b"wall, door, floor\n", "one a line"),
        (b"wall,1\ndoor,2\n", "line 1: expected id 0"),
        (b"0 wall\ndoor\nfloor\n", "line 2: expected id 1"),
        (b"wall\ndoor\nfloor,2\n", "line 1: expected id 0"),
        (b"class_name\nwall\ndoor\n", "line 1: 'class_name' looks like a header"),
        (b"Classes of the survey\n\nwall\ndoor\n", "line 1: .* looks like a header"),
        (b"wall\n__ignore__\ndoor\n", "line 2: '__ignore__' is labelme's"),
        (b"wall:1,2,3::\ndoor\n", "line 2: 'door' is unlike the first"),
        (b"wall\tflat\ndoor\tflat\n", "line 1: .* holds more than a name"),
        ("wall\ndoor".encode("utf-16"), "UTF-8"),
        (b"".join(b"c%d\n" % n for n in range(256)), "256 of the 2 to 255"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ambiguous_class_lists(tmp_path, content, cause):
    (tmp_path / "classes.txt").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_classes(tmp_path / "classes.txt")


@pytest.mark.parametrize(
    "names", [("wall", "3 seater"), ("class 0", "class 1"), ("a, b", "name plate", "room #1")]
)
def test_names_that_only_look_like_more(tmp_path, names):
    (tmp_path / "classes.txt").write_text("\n".join(names))
    assert read_classes(tmp_path / "classes.txt").names == names


def test_files_are_decoded_once_and_again_when_they_change(folder, ids, decodes):
    before = so3.LabelledFolder(folder, rank=3).fingerprint
    list(so3.LabelledFolder(folder, rank=3))
    assert len(decodes) == 2

    stat = (mask := folder / "masks/a.png").stat()
    Image.fromarray(3 - ids).save(mask)
    os.utime(mask, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert (labels(folder) == 3 - TRUTH)[CLEAR].all()
    assert len(decodes) == 3 and so3.LabelledFolder(folder, rank=3).fingerprint != before


def test_the_cache_does_not_hide_a_shorter_class_list(folder):
    labels(folder)
    (folder / "classes.txt").write_text("sky\ntree\n")
    with pytest.raises(ValueError, match="holds id 2"):
        labels(folder)


def test_a_damaged_cache_is_made_again(folder):
    expected = labels(folder)
    for record in (cache_folder() / "nodes").iterdir():
        record.write_bytes(record.read_bytes()[:100])
    assert (labels(folder) == expected).all()


def test_a_cache_that_cannot_be_written_says_how_to_move_it(folder, monkeypatch):
    monkeypatch.setenv("SO3UFORMER_CACHE", str(folder / "classes.txt"))
    with pytest.raises(OSError, match="set SO3UFORMER_CACHE"):
        labels(folder)


def test_a_copied_folder_keeps_its_fingerprint(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert so3.LabelledFolder(copy, rank=2).fingerprint == so3.LabelledFolder(folder, rank=2).fingerprint


def test_several_processes_fill_one_cache(folder):
    dataset = so3.LabelledFolder(folder, rank=3)
    loader = torch.utils.data.DataLoader(dataset, sampler=[0, 1] * 3, num_workers=2)
    for batch in loader:
        assert (batch.labels[0].numpy() == TRUTH)[CLEAR].all()
    assert len(list((cache_folder() / "nodes").iterdir())) == 2


def test_written_rooms_read_back(tmp_path):
    splits = {"train": so3.Rooms(2, rank=3), "val": so3.Rooms(1, rank=3, split="val")}
    for _ in range(2):  # a notebook cell may run twice
        root = so3.write_folder(tmp_path / "rooms", splits, height=48)
    assert len(so3.LabelledFolder(root)) == 3
    (sample,) = so3.LabelledFolder(root, "val", ignore=0, rank=3)
    assert (sample.labels == splits["val"][0].labels).float().mean() > 0.85
    with pytest.raises(ValueError, match="its splits are: train, val"):
        so3.LabelledFolder(root, "test")
    with pytest.raises(FileExistsError):
        so3.write_folder(root, {"val": so3.Rooms(1, seed=1)}, height=16)


def test_a_rank_over_the_limit_is_refused(folder):
    with pytest.raises(ValueError, match="9"):
        so3.LabelledFolder(folder, rank=10)
