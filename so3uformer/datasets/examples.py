"""Write generated panoramas as files, to try a pipeline before the real data is at hand."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..atomic import write_whole
from ..classes import INDOOR_CLASSES, UNLABELLED
from ..geometry import pixel_directions
from ..images.files import StrPath, encode
from ..images.masks import labels_image
from ..images.panoramas import as_photo
from .adapters import as_dataset
from .rooms import Rooms
from .stanford import AREAS, LABELS_FILE, NO_DATA, sibling

_INSTANCES = 9816
_LIST_OF_AREA = {"4": "val", "5a": "test", "5b": "test"}


def write_folder(root: StrPath, panoramas: Any, height: int = 256) -> Path:
    """Write a dataset as `LabelledFolder` reads it. Pixels with no label get its `ignore_index`, or else 255.

    Args:
        root: A new folder. A file that is there already, with other content, is an error.
        panoramas: A dataset such as `Rooms(20)`, or one for each split: `{"train": ..., "val": ...}`.
        height: The height of the pictures.
    """
    root = Path(root).expanduser()
    for split, dataset in (panoramas if isinstance(panoramas, Mapping) else {"": panoramas}).items():
        dataset = as_dataset(dataset)
        _write(root / "classes.txt", "".join(f"{name}\n" for name in dataset.classes).encode())
        for index in range(len(dataset)):
            rgb, labels, _ = dataset.true_image(index, height)
            if dataset.ignore_index is not None:
                labels = np.where(labels == UNLABELLED, dataset.ignore_index, labels)
            mask = labels_image(labels, len(dataset.classes))
            _write(root / split / f"images/{index:04d}.jpg", encode(as_photo(rgb), "JPEG", quality=95))
            _write(root / split / f"masks/{index:04d}.png", encode(mask, "PNG"))
    return root


def write_stanford2d3d(root: StrPath, per_area: int = 1, height: int = 128, seed: int = 0) -> Path:
    """Write generated rooms in Stanford2D3D's format, with its black caps and the paper's list files.

    Panorama n, in the order of the areas, is room n of `Rooms(seed=seed, max_tilt=0)`. The depth pictures
    only have the right format: they are of a cube. The lists test on area 5 and validate on area 4.
    """
    root = Path(root).expanduser()
    names = [f"{INDOOR_CLASSES[1 + n % 13]}_{1 + n // 13}_office_1_1" for n in range(_INSTANCES - 1)]
    _write(root / LABELS_FILE, json.dumps(["<UNK>_0_<UNK>_0_0", *names]).encode())

    rooms = Rooms(per_area * len(AREAS), seed=seed, max_tilt=0)
    lists = dict.fromkeys(("train", "val", "test"), "")
    rng = np.random.default_rng(seed)
    for index in range(len(rooms)):
        area = AREAS[index // per_area]
        camera = f"camera_{index:08x}{rng.bytes(12).hex()}_office_{index + 1}"
        photo = f"area_{area}/pano/rgb/{camera}_frame_equirectangular_domain_rgb.png"
        rgb, labels, _ = rooms.image(index, height)
        for kind, picture in _stanford_pictures(rgb, labels, rng).items():
            mode = "RGBA" if kind == "rgb" and index % 2 else picture.mode
            _write(root / sibling(photo, kind), encode(picture.convert(mode), "PNG"))
        lists[_LIST_OF_AREA.get(area, "train")] += f"{photo} {sibling(photo, 'depth')}\n"
    for split, text in lists.items():
        _write(root / f"stanford2d3d_{split}.txt", text.encode())
    return root


def _stanford_pictures(
    rgb: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> dict[str, Image.Image]:
    directions = pixel_directions(len(rgb))
    x, y, z = np.moveaxis(directions, -1, 0)
    cap = abs(z) > 0.9 + 0.02 * np.cos(6 * np.arctan2(y, x))
    colour = np.where(cap[..., None], 0, np.asarray(as_photo(rgb)).clip(min=1))

    instance = labels.astype(np.int64) + 13 * rng.integers(_INSTANCES // 13 - 1, size=256)[labels]
    instance[labels == UNLABELLED] = 0
    instance[cap & (z < 0)] = NO_DATA  # labels go on under the upper cap: only the black marks it
    semantic = np.stack([instance >> 16, instance >> 8, instance], axis=-1).astype(np.uint8)

    depth = np.where(cap, 65535, 512 * 2 / abs(directions).max(axis=-1)).astype(np.uint16)
    return {
        "rgb": Image.fromarray(colour),
        "semantic": Image.fromarray(semantic),
        "depth": Image.fromarray(depth),
    }


def _write(path: Path, content: bytes) -> None:
    if path.exists() and path.read_bytes() != content:
        raise FileExistsError(f"{path} is there already, with other content; use a new folder")
    write_whole(path, content)
