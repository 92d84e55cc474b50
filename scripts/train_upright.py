"""Train the bundled `upright` model, or its planar rival on the very same batches.

    python scripts/train_upright.py upright --out runs/upright
    python scripts/train_upright.py planar --out runs/upright

This writes OUT/weights/NAME.safetensors (float16) and OUT/results/NAME.json. Those of `upright` belong in
data/. The same command again resumes. No photograph is trained on.
"""

import argparse
from pathlib import Path

import torch
from roughening import WornRooms

import so3uformer as so3
from so3uformer.jsonfiles import write_json
from so3uformer.studies.records import describe_run
from so3uformer.studies.stored import FORMAT

RIVAL = so3.PlanarConfig(rank=6, widths=(32, 64, 96, 160, 208))
"""About as many parameters as `upright`, on about as many pixels as that has nodes."""


def print_record(run: so3.Run) -> None:
    print(*(f"{key}={value:.4g}" for key, value in run.history[-1].items()), flush=True)


def train(model: so3.Model, steps: int, batch_size: int, out: Path | None, **settings: object) -> so3.Run:
    rank = model.config.rank
    return so3.train(
        model,
        WornRooms(steps * batch_size, seed=1, rank=rank, max_tilt=0),
        steps=steps,
        batch_size=batch_size,
        iou_weight=2.5,
        rotate="any",
        jitter=0.5,
        out=out,
        validation=so3.Rooms(64, rank=rank, max_tilt=180, split="val"),
        validation_rotations=0,
        log_every=250,
        max_skipped=20,
        progress=False,
        callback=print_record,
        **settings,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=("upright", "planar"))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=15_000)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--learning-rate", type=float, default=5e-3)
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()

    torch.manual_seed(0)
    model = so3.build("upright", "small") if options.name == "upright" else so3.PlanarUNet(RIVAL)
    settings = {"learning_rate": options.learning_rate, "compile": options.compile}
    run = train(model, options.steps, options.batch_size, options.out / options.name, **settings)
    if run.interrupted:
        raise KeyboardInterrupt
    for folder in ("weights", "results"):
        (options.out / folder).mkdir(exist_ok=True)
    so3.save(model, options.out / "weights" / f"{options.name}.safetensors", half=True)
    about = {"format": FORMAT, "name": options.name, "rooms": options.steps * options.batch_size}
    write_json(options.out / "results" / f"{options.name}.json", about | describe_run(run))


if __name__ == "__main__":
    main()
