"""`so3uformer segment`."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from .errors import report

if TYPE_CHECKING:
    from ..photos.result import Segmentation


def segment(
    photos: list[Path],
    /,
    *,
    out: Path,
    model: str | None = None,
    level: Annotated[bool, Parameter(negative=())] = False,
    legend: Annotated[bool, Parameter(negative=())] = False,
    json: Annotated[bool, Parameter(negative=())] = False,
    fov: float | None = None,
    up: tuple[float, float, float] | None = None,
    indoors: Annotated[bool, Parameter(negative=())] = False,
) -> int:
    """Label panoramas: room.jpg gives room_labels.png and room_overlay.jpg.

    The pixels of room_labels.png are class ids, and 255 where the photograph is invalid. A bad photograph is
    named, and the rest are still done.

    Parameters
    ----------
    photos
        JPEG, PNG, WebP, TIFF, HEIC or AVIF files, folders of them, or wildcards.
    out
        The folder to write to. If its room_* files are from elsewhere, or were edited, the results are
        room_2_*.
    model
        A bundled model (photo, upright, steered, paper, baseline) or a file of weights. By default photo,
        if its extra is installed, and otherwise steered.
    level
        Also write room_levelled.jpg, turned so that the inferred up is at the top.
    legend
        Also write room_legend.jpg: the overlay with a legend, for slides rather than for a 360° viewer.
    json
        Also write room_result.json, with each class's share of the sphere, and room_confidence.png.
    fov
        For a phone's sweeps or ordinary photos: the degrees from their left edge to their right.
    up
        The direction against gravity, if you know it: 0 0 1 for level pictures.
    indoors
        Label a picture even if it does not look like an interior.
    """
    from ..images.panoramas import open_photo
    from ..images.placing import check_fov
    from .photos import find_photos

    check_fov(fov)
    (photos, errors), out = find_photos(photos), out.expanduser()
    for problem in errors:
        report(problem)
    failures = len(errors)
    if not photos:
        return 1
    with ThreadPoolExecutor(2) as pool:
        # Each photograph is decoded while torch is imported, or while the one before it is labelled.
        decoding = [pool.submit(open_photo, photos[0], fov)]
        from ..photos.result_files import Extras, write_results
        from ..photos.segmentation import open_model, segment_photo

        network, name = open_model(model)
        out.mkdir(parents=True, exist_ok=True)
        for index, path in enumerate(photos):
            decoding += [
                pool.submit(open_photo, following, fov) for following in photos[index + 1 : index + 2]
            ]
            try:
                result = segment_photo(decoding.pop(0).result(), network, name, up=up, indoors=indoors)
                if not result.is_interior:
                    raise ValueError(
                        f"{path} does not look like an interior, and {name} knows only indoor classes, so it "
                        "was not labelled; if it is one, add --indoors"
                    )
                written = write_results(result, path, out, Extras(level, legend, json), pool)
                print(f"{path}: model {name}; {_finding(result, level)}; wrote", *written, flush=True)
            except (ValueError, OSError) as error:
                report(error)
                failures += 1
    return int(failures > 0)


def _finding(result: "Segmentation", level: bool) -> str:
    if result.up is None:
        return "no up found, so not levelled" if level else "no up found"
    return f"up is ({', '.join(f'{x:.2f}' for x in result.up)}), tilted {result.tilt:.0f}°"
