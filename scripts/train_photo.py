"""Train the `photo` model on generated rooms, and measure it on the studied photographs.

    python scripts/train_photo.py --out runs/photo

This writes OUT/weights/photo.safetensors (float16) and OUT/results/photo.json, which belong in data/. No
photograph is trained on. Without a network, set SO3UFORMER_BACKBONE to a folder with DINOv2-small's weights.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from roughening import draw, mesh_tables, repaint, soften
from scipy.spatial.transform import Rotation
from score_photos import measure, summary

import so3uformer as so3
from so3uformer.datasets.base import Sample
from so3uformer.jsonfiles import write_json
from so3uformer.photos.model import PHOTO, PhotoModel
from so3uformer.studies.records import describe_run
from so3uformer.studies.stored import FORMAT

UPRIGHT_TILT = 10.0


class RoughRooms(so3.Rooms):
    """Rooms as the backbone meets them, levelled by a guide that may be wrong, and made less tidy."""

    def batch(self, indices: Iterable[int], rotations: Any = None, device: Any = "cpu") -> Sample:
        indices = list(indices)
        turns = draw_misses(np.random.default_rng(indices), len(indices))
        sample = super().batch(indices, turns if rotations is None else turns @ rotations, device)
        points, ring = mesh_tables(self.rank, sample.rgb.device)
        height = (points * sample.up[:, None]).sum(dim=2)
        rgb = soften(repaint(sample, points, height), ring)
        # Cropped panoramas, and cameras that miss the poles, leave black caps.
        top, bottom = (1 - 0.5 * draw(rgb) ** 2 * (draw(rgb) < 0.08) for _ in range(2))
        missing = (height[..., None] > top + 1e-4) | (-height[..., None] > bottom + 1e-4)
        labels = sample.labels.masked_fill(missing[..., 0], so3.UNLABELLED)
        return Sample(rgb.masked_fill(missing, 0), labels, sample.up)


def draw_misses(rng: np.random.Generator, count: int) -> Float[np.ndarray, "count 3 3"]:
    """What levelling leaves: mostly nothing, or a tilt; at times the room is upside down, or at any angle."""
    ranges = np.array([(0, 0), (0, 45), (150, 180), (45, 150)])
    angles = rng.uniform(*ranges[rng.choice(len(ranges), count, p=(0.45, 0.2, 0.13, 0.22))].T)
    headings = rng.uniform(0, 360, count)
    return Rotation.from_euler("xz", np.stack([angles, headings], axis=1), degrees=True).as_matrix()


def print_record(run: so3.Run) -> None:
    print(*(f"{key}={value:.4g}" for key, value in run.history[-1].items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--learning-rate", type=float, default=3e-3)
    parser.add_argument("--rotations", type=int, default=3, help="of each studied photograph, at the end")
    parser.add_argument("--no-graph", action="store_true", help="do not capture a CUDA graph")
    options = parser.parse_args()

    torch.manual_seed(0)
    model = PhotoModel(PHOTO)
    rooms = RoughRooms(options.steps * options.batch_size, 0, PHOTO.rank, UPRIGHT_TILT)
    run = so3.train(
        model,
        rooms,
        steps=options.steps,
        batch_size=options.batch_size,
        learning_rate=options.learning_rate,
        jitter=0.8,
        log_every=max(1, options.steps // 10),
        max_skipped=10,
        cuda_graph=not options.no_graph,
        progress=False,
        callback=print_record,
    )
    for folder in ("weights", "results"):
        (options.out / folder).mkdir(parents=True, exist_ok=True)
    so3.save(model, weights := options.out / "weights" / "photo.safetensors", half=True)
    about = {
        "format": FORMAT,
        "name": "photo",
        "data": f"{len(rooms)} generated rooms, repainted and blurred",
    }
    write_json(options.out / "results" / "photo.json", about | describe_run(run))
    if options.rotations:
        shipped = so3.load(weights).to(next(model.parameters()).device)
        print(summary(measure(shipped, options.rotations, studied=True)))


if __name__ == "__main__":
    main()
