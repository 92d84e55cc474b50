"""`so3uformer segment`."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from .errors import report

if TYPE_CHECKING:
    from ..segmentation import Segmentation

_ENDINGS = ("_labels.png", "_overlay.jpg", "_levelled.jpg")
_KEY = "so3uformer"
_FORMAT = 1


def segment(
    photos: list[Path],
    /,
    *,
    out: Path,
    model: str | None = None,
    level: Annotated[bool, Parameter(negative=())] = False,
) -> int:
    """Label panoramas: room.jpg gives room_labels.png and room_overlay.jpg.

    The pixels of room_labels.png are class ids, and 255 where the photograph is invalid. A bad photograph is
    named, and the rest are still done.

    Parameters
    ----------
    photos
        Equirectangular JPEG, PNG, WebP or TIFF files.
    out
        The folder to write to. If it holds a room_labels.png from elsewhere, the results are room_2_*.
    model
        A bundled model (photo, steered, paper, baseline) or a file of weights. By default photo, if its
        extra is installed, and otherwise steered.
    level
        Also write room_levelled.jpg, turned so that the inferred up is at the top.
    """
    from ..datasets.images import open_photo

    photos = list({photo.resolve(): photo for photo in photos}.values())
    failures = 0
    with ThreadPoolExecutor(2) as pool:
        # Each photograph is decoded while torch is imported, or while the one before it is labelled.
        decoding = [pool.submit(open_photo, photos[0])]
        from ..segmentation import open_model, segment_photo

        network, name = open_model(model)
        out.mkdir(parents=True, exist_ok=True)
        for index, path in enumerate(photos):
            decoding += [pool.submit(open_photo, following) for following in photos[index + 1 : index + 2]]
            try:
                _save(segment_photo(decoding.pop(0).result(), network, name), path, out, level, pool)
            except (ValueError, OSError) as error:
                report(error)
                failures += 1
    return int(failures > 0)


def _save(result: "Segmentation", path: Path, out: Path, level: bool, pool: ThreadPoolExecutor) -> None:
    from PIL.PngImagePlugin import PngInfo

    from ..atomic import write_whole
    from ..datasets.images import encode
    from ..datasets.masks import labels_image

    source = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]
    up = None if result.up is None else [round(float(x), 6) for x in result.up]
    about = {"format": _FORMAT, "source": source, "model": result.model, "classes": result.classes, "up": up}
    text = PngInfo()
    text.add_text(_KEY, json.dumps(about))

    labels = pool.submit(encode, labels_image(result.labels, len(result.classes)), "PNG", pnginfo=text)
    overlay = encode(result.overlay(), "JPEG")
    files = {"_labels.png": labels.result(), "_overlay.jpg": overlay}
    if level and up:
        files["_levelled.jpg"] = encode(result.levelled_image().convert("RGB"), "JPEG", quality=92)
    stem = _free_stem(out, path.stem, source)
    for ending, content in files.items():
        write_whole(out / (stem + ending), content)

    if up:
        finding = f"up is ({up[0]:.2f}, {up[1]:.2f}, {up[2]:.2f}), tilted {result.tilt:.0f}°"
    else:
        finding = "no up found, so not levelled" if level else "no up found"
    print(
        f"{path}: model {result.model}; {finding}; wrote",
        *(out / (stem + ending) for ending in files),
        flush=True,
    )


def _free_stem(out: Path, stem: str, source: str) -> str:
    """`stem`, or `stem_2` and so on: the first whose files do not exist or were made from the same path."""
    stems = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(
        stem
        for stem in stems
        if not any((out / (stem + ending)).exists() for ending in _ENDINGS)
        or _source_of(out / f"{stem}_labels.png") == source
    )


def _source_of(labels: Path) -> str | None:
    from PIL.PngImagePlugin import PngImageFile

    try:
        with PngImageFile(labels) as image:
            return json.loads(image.info[_KEY])["source"]
    except (OSError, SyntaxError, ValueError, KeyError):
        return None
