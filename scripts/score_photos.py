"""Measure `so3.segment` on the sample photographs, which are level, after random rotations.

    python scripts/score_photos.py photo steered --held-out --out data/results/photos.json --sheet sheet.png

The photographs have no labels, so this checks what is known: up, the floor below, the ceiling above, and that
turning a picture does not change its labels. Judge the rest by eye, on the sheet.
"""

import argparse
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import so3uformer as so3
from so3uformer.jsonfiles import write_json
from so3uformer.photos.segmentation import open_model
from so3uformer.studies.stored import FORMAT

STUDIED = ("hotel_room", "lobby", "esplanade", "workshop")
ONLY_SCORED = ("apartment", "hall", "lab", "studio", "warehouse")
BELOW = ("floor", "chair", "sofa", "table", "bookcase")
ABOVE = ("ceiling", "beam")
CAP = np.cos(np.radians(25))
RANK = 6  # labels are compared at these nodes
TILE = (512, 256)


@dataclass
class Measured:
    """One photograph: a figure for each rotation, and its level and first turned overlays."""

    figures: dict[str, list[float]]
    overlays: list[Image.Image]


def measure(model: Any, name: str, rotations: int) -> Measured:
    photo = np.asarray(Image.open(so3.sample_panoramas()[name]))
    sphere = so3.icosphere(RANK)
    area, height = sphere.area_weights, sphere.points[:, 2]
    level = so3.segment(photo, model)
    level_labels = so3.to_sphere(level.labels, RANK)
    measured = Measured(defaultdict(list), [level.overlay()])

    for matrix in so3.random_rotations(rotations, zlib.crc32(name.encode())).as_matrix():
        result = so3.segment(so3.rotate_photo(photo, matrix), model)
        labels = so3.to_sphere(result.labels, RANK, rotation=matrix.T)
        names = np.array(result.classes)[labels]
        figures = {
            # No answer counts as the worst one.
            "up_error": 180
            if result.up is None
            else np.degrees(so3.geodesic_distance(result.up, matrix[:, 2])),
            "nadir": 100 * np.average(np.isin(names, BELOW), weights=area * (height < -CAP)),
            "zenith": 100 * np.average(np.isin(names, ABOVE), weights=area * (height > CAP)),
            "agreement": 100 * np.average(labels == level_labels, weights=area),
        }
        for key, value in figures.items():
            measured.figures[key].append(round(float(value), 2))
        if len(measured.overlays) == 1:
            measured.overlays.append(result.overlay())
    return measured


def summary(photos: list[Measured]) -> dict[str, float]:
    """Degrees for the median error of up; otherwise per cent, of cases or of area."""
    figures = {key: np.concatenate([photo.figures[key] for photo in photos]) for key in photos[0].figures}
    errors = figures.pop("up_error")
    overall = {"cases": len(errors), "up_median": np.median(errors), "up_over_90": 100 * np.mean(errors > 90)}
    means = {key: values.mean() for key, values in figures.items()}
    return {key: round(float(value), 2) for key, value in (overall | means).items()}


def symmetry_error(model: Any, name: str) -> float:
    """|f(Rx) - R f(x)| / |f(x)| of the logits, for a turn that maps the mesh onto itself: no resampling."""
    x = so3.to_sphere(so3.read_panorama(so3.sample_panoramas()[name]).rgb, model.config.rank)
    turns = [matrix for matrix in so3.icosphere(0).symmetries if np.linalg.det(matrix) > 0]
    turn = min(turns, key=lambda matrix: abs(matrix[2, 2] - 0.4))  # it lays the picture on its side
    expected = so3.rotate_nodes(model.predict(x).logits, turn)
    found = model.predict(so3.rotate_nodes(x, turn)).logits
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def contact_sheet(rows: dict[str, list[Image.Image]]) -> Image.Image:
    """A row for each photograph: itself, then each model's answer when level and when turned."""
    sheet = Image.new("RGB", (TILE[0] * (1 + max(map(len, rows.values()))), TILE[1] * len(rows)))
    for row, (name, overlays) in enumerate(rows.items()):
        for column, tile in enumerate([Image.open(so3.sample_panoramas()[name]), *overlays]):
            sheet.paste(tile.resize(TILE), (column * TILE[0], row * TILE[1]))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", help="bundled names or files; by default what segment uses")
    parser.add_argument("--rotations", type=int, default=10, help="of each photograph, uniform on SO(3)")
    parser.add_argument("--held-out", action="store_true", help="add the photographs that are only scored")
    parser.add_argument("--out", type=Path, help="a JSON file for the figures")
    parser.add_argument("--sheet", type=Path, help="a picture file for the overlays")
    options = parser.parse_args()
    if options.rotations < 1:
        parser.error("--rotations must be 1 or more")
    groups = {"studied": STUDIED} | ({"only_scored": ONLY_SCORED} if options.held_out else {})

    results: dict[str, dict[str, Any]] = {}
    rows: dict[str, list[Image.Image]] = {}
    for model, title in map(open_model, options.models or [None]):
        for group, names in groups.items():
            photos = {name: measure(model, name, options.rotations) for name in names}
            symmetry = float(f"{np.mean([symmetry_error(model, name) for name in names]):.2g}")
            scores = summary(list(photos.values())) | {"symmetry_error": symmetry}
            print(title, group, scores, flush=True)
            for name, photo in photos.items():
                print("   ", name, summary([photo]))
                rows.setdefault(name, []).extend(photo.overlays)
            each = {name: photo.figures for name, photo in photos.items()}
            results.setdefault(title, {})[group] = scores | {"photos": each}
    if options.out:
        write_json(options.out, {"format": FORMAT, "rotations": options.rotations, "models": results})
    if options.sheet:
        contact_sheet(rows).save(options.sheet)


if __name__ == "__main__":
    main()
