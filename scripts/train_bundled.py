"""Train the models that ship, on generated rooms, and score them on unseen ones.

    python scripts/train_bundled.py baseline paper steered --out runs/bundled

For each NAME this writes OUT/weights/NAME.safetensors (float16) and OUT/results/NAME.json, which belong in
data/. Every model sees the same rooms in the same order, each room once. The same command again resumes.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import torch

import so3uformer as so3
from so3uformer.jsonfiles import write_json
from so3uformer.studies.records import describe_run, score_fully
from so3uformer.studies.stored import FORMAT

MODELS = {
    "baseline": ("baseline", "small"),
    "paper": ("paper", "small"),
    "steered": ("steered", "small"),
    "paper-full": ("paper", "full"),
    "steered-full": ("steered", "full"),
}
STEPS = {"small": 12000, "full": 2500}
LEARNING_RATES = {"small": so3.TrainConfig.learning_rate, "full": 2.5e-3}


def train_bundled(name: str, options: argparse.Namespace) -> None:
    variant, size = MODELS[name]
    steps = options.steps or STEPS[size]
    torch.manual_seed(0)
    model = so3.build(variant, size)
    rank = model.config.rank
    rooms = so3.Rooms(steps * options.batch_size, rank=rank)
    run = so3.train(
        model,
        rooms,
        steps=steps,
        batch_size=options.batch_size,
        learning_rate=options.learning_rate or LEARNING_RATES[size],
        jitter=options.jitter,
        out=options.runs / name,
        validation=so3.Rooms(min(32, options.test_rooms), rank=rank, split="val"),
        validation_rotations=2,
        log_every=100,
        max_skipped=10,
        save_every=120,
        cuda_graph=not options.no_graph,
        compile=options.compile,
        progress=False,
        callback=print_validation,
    )
    if run.interrupted:
        raise KeyboardInterrupt

    weights, path = options.out / "weights" / f"{name}.safetensors", options.out / "results" / f"{name}.json"
    so3.save(model, weights, half=True)
    data = f"{len(rooms)} generated rooms, tilted up to 35°"
    result = {"format": FORMAT, "name": name, "size": size, "data": data, "dataset": rooms.fingerprint}
    write_json(path, result := result | describe_run(run))

    # Score the file that ships, with its rounding to float16.
    started = time.perf_counter()
    shipped: Any = so3.load(weights).to(next(model.parameters()).device)
    shipped.origin = f"{run.model.origin}, in float16"
    test = so3.Rooms(options.test_rooms, rank=rank, split="test")
    scores = score_fully(shipped, test, options.rotations, progress=False)
    write_json(path, result | {"scores": scores})
    for method, report in scores.items():
        print(name, method, {key: report[key] for key in ("base_miou", "so3_miou", "up_error")})
    print(
        f"{name}: trained in {result['seconds']} s, scored in {time.perf_counter() - started:.1f} s",
        flush=True,
    )


def print_validation(run: so3.Run) -> None:
    record = run.history[-1]
    if "base_miou" in record or len(run.history) <= 2:
        print(run.model.config.name, *(f"{key}={value:.5g}" for key, value in record.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="+", choices=MODELS, metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--runs", type=Path, help="the folder for checkpoints; by default OUT/runs")
    parser.add_argument("--steps", type=int, help=f"by default {STEPS}")
    parser.add_argument("--learning-rate", type=float, help=f"by default {LEARNING_RATES}")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--jitter", type=float, default=0.5)
    parser.add_argument("--test-rooms", type=int, default=100)
    parser.add_argument("--rotations", type=int, default=30)
    parser.add_argument("--no-graph", action="store_true", help="do not capture a CUDA graph")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    options = parser.parse_args()
    options.runs = options.runs or options.out / "runs"
    for folder in ("weights", "results"):
        (options.out / folder).mkdir(parents=True, exist_ok=True)
    for name in options.names:
        train_bundled(name, options)


if __name__ == "__main__":
    main()
