"""Measure `so3.segment` on real photographs, each under random rotations.

    python scripts/score_photos.py photo upright steered paper baseline --held-out --out photos.json

The photographs are level, so true up is known. Labels are scored on the model-labelled points of
data/panoramas/points.csv. Crops, outdoor scenes and non-photographs test that an up is reported only where
it is right. The result belongs in data/results/, and the same command again resumes.
"""

import argparse
import csv
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL import Image

import so3uformer as so3
from so3uformer.bundled import DATA
from so3uformer.geometry.pixels import nearest_pixels
from so3uformer.jsonfiles import read_json, write_json
from so3uformer.photos.segmentation import open_model
from so3uformer.studies.stored import FORMAT
from so3uformer.training.folder import check_same

STUDIED = (
    "aerodynamics_workshop", "drachenfels_cellar", "esplanade", "hotel_room", "lobby",
    "peppermint_powerplant", "workshop", "city", "dawn", "forest", "park", "noise", "earth",
)  # fmt: skip
CROPS = {"sweep": (180, 60), "band": (360, 90)}  # degrees across and from top to bottom
RANK = 6  # a crop's labels are compared at these nodes
Case = dict[str, Any]


@cache
def points(name: str) -> tuple[Float[np.ndarray, "n 3"], list[int]]:
    """The directions and the classes of a photograph's labelled points."""
    with (DATA / "panoramas" / "points.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["photo"] == name]
    longitude, latitude = (np.radians([float(row[key]) for row in rows]) for key in ("longitude", "latitude"))
    across = np.cos(latitude)
    directions = np.stack([across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)], axis=1)
    return directions, [so3.INDOOR_CLASSES.index(row["class"]) for row in rows]


def non_photographs() -> dict[str, np.ndarray]:
    rng, (rows, columns) = np.random.default_rng(0), np.mgrid[:512, :1024]
    blobs = Image.fromarray(rng.integers(0, 256, (12, 24, 3), np.uint8))
    return {
        "noise": rng.integers(0, 256, (512, 1024, 3), np.uint8),
        "earth": np.asarray(Image.open(DATA / "earth" / "earth.jpg")),
        "grey": np.full((512, 1024, 3), 128, np.uint8),
        "gradient": np.stack([rows // 2, columns // 4, 255 - rows // 2], axis=2).astype(np.uint8),
        "blobs": np.asarray(blobs.resize((1024, 512), Image.Resampling.BICUBIC)),
        "checks": (40 + 180 * ((rows // 64 + columns // 64) % 2))[..., None].repeat(3, 2).astype(np.uint8),
    }


def case(
    model: Any, rgb: np.ndarray, matrix: np.ndarray, valid: np.ndarray | None = None
) -> tuple[Case, Any]:
    """The answer for a level picture after a turn: what it says of up, and the labels."""
    turned: Any = so3.rotate_photo(rgb, matrix)
    if valid is not None:
        turned = so3.Panorama(turned / np.float32(255), so3.rotate_equirect(valid, matrix))
    result = so3.segment(turned, model)
    error = None if result.up is None else np.degrees(so3.geodesic_distance(result.up, matrix[:, 2]))
    return {"interior": result.is_interior, "up_error": error and round(float(error), 2)}, result.labels


def turns(name: str, count: int) -> Float[np.ndarray, "count 3 3"]:
    return so3.random_rotations(count, zlib.crc32(name.encode())).as_matrix()


def interior_cases(model: Any, name: str, rotations: int, crops: bool = True) -> Iterator[Case]:
    rgb = np.asarray(Image.open(so3.sample_panoramas()[name]))
    directions, truth = points(name)
    for matrix in turns(name, rotations):
        found, labels = case(model, rgb, matrix)
        answers = labels.ravel()[nearest_pixels(directions, matrix.T, *labels.shape)]
        pairs = " ".join(f"{true}>{answer}" for true, answer in zip(truth, answers, strict=True))
        yield {"kind": "interior", "name": name, **found, "points": pairs}

    whole, area = so3.to_sphere(labels, RANK), so3.icosphere(RANK).area_weights
    x, y, z = np.moveaxis(so3.pixel_directions(len(rgb)), 2, 0)
    for kind, (across, down) in CROPS.items() if crops else ():
        valid = (abs(np.degrees(np.arctan2(y, x))) <= across / 2) & (abs(z) <= np.sin(np.radians(down / 2)))
        found, labels = case(model, rgb, matrix, valid)
        shown = so3.to_sphere(valid, RANK, rotation=matrix)
        same = 100 * np.average(so3.to_sphere(labels, RANK) == whole, weights=area * shown)
        yield {"kind": kind, "name": name, **found, "agreement": round(float(same), 1)}


def other_cases(model: Any, kind: str, name: str, rgb: np.ndarray) -> Iterator[Case]:
    found, _ = case(model, rgb, turns(name, 1)[0])
    is_made_up = kind == "non-photograph" and found["up_error"] is not None
    yield {"kind": kind, "name": name, **found} | ({"up_error": 180.0} if is_made_up else {})


def summary(cases: list[Case]) -> dict[str, Any]:
    """Per cent, counts, and degrees for the median error of up, in which no answer is the worst one."""

    def of(*kinds: str) -> list[Case]:
        return [one for one in cases if one["kind"] in kinds]

    pairs = np.array([pair.split(">") for one in of("interior") for pair in one["points"].split()], int)
    truth, answers = pairs.T
    errors = np.array([180 if one["up_error"] is None else one["up_error"] for one in of("interior")])
    reported = [one["up_error"] for one in cases if one["up_error"] is not None]
    overlaps = [np.mean((truth == answers)[(truth == c) | (answers == c)]) for c in np.unique(truth)]
    figures = {
        "miou": 100 * np.mean(overlaps),
        "accuracy": 100 * np.mean(truth == answers),
        "up_median": np.median(errors),
        "up_within_2": 100 * np.mean(errors <= 2),
        "interiors_with_up": 100 * np.mean([one["up_error"] is not None for one in of("interior")]),
    } | {f"{kind}_agreement": np.mean([one["agreement"] for one in of(kind)]) for kind in CROPS if of(kind)}
    counts = {
        "reported_within_5": [sum(error <= 5 for error in reported), len(reported)],
        "crops_with_up": [sum(one["up_error"] is not None for one in of(*CROPS)), len(of(*CROPS))],
    } | {
        f"{kind}_refused": [sum(not one["interior"] for one in of(kind)), len(of(kind))]
        for kind in ("interior", *CROPS, "outdoors", "non-photograph")
    }
    return {key: round(float(value), 1) for key, value in figures.items()} | counts


def measure(model: Any, rotations: int, studied: bool) -> list[Case]:
    finds_up = model.infers_up
    outdoors = {
        path.stem: np.asarray(Image.open(path)) for path in sorted(DATA.glob("panoramas/outdoors/*.jpg"))
    }
    work = {name: interior_cases(model, name, rotations, finds_up) for name in so3.sample_panoramas()}
    for kind, pictures in ("outdoors", outdoors), ("non-photograph", non_photographs()):
        work |= {name: other_cases(model, kind, name, rgb) for name, rgb in pictures.items()}
    return [one for name, cases in work.items() if (name in STUDIED) == studied for one in cases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", help="bundled names or files; by default what segment uses")
    parser.add_argument("--rotations", type=int, default=4, help="of each interior, uniform on SO(3)")
    parser.add_argument("--held-out", action="store_true", help="add the pictures that are only scored")
    parser.add_argument("--out", type=Path, help="a JSON file for the figures")
    options = parser.parse_args()
    if options.rotations < 1:
        parser.error("--rotations must be 1 or more")

    setup = {"format": FORMAT, "rotations": options.rotations}
    result = read_json(options.out) if options.out and options.out.exists() else setup | {"models": {}}
    check_same(options.out, result, setup)
    for model, title in map(open_model, options.models or [None]):
        groups = result["models"].setdefault(title, {})
        for group in ("studied", "only_scored")[: 1 + options.held_out]:
            if group not in groups:
                cases = measure(model, options.rotations, group == "studied")
                groups[group] = summary(cases) | {"cases": cases}
                if options.out:
                    write_json(options.out, result)
            print(title, group, summary(groups[group]["cases"]), flush=True)


if __name__ == "__main__":
    main()
