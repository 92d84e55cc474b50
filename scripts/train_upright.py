"""Train the bundled `upright` model on generated rooms, on two CPU cores or on a GPU.

    python scripts/train_upright.py --out runs/upright

All but the last step of the network works one rank below its input, so nearly all of the training is done
there, where a room costs a quarter as much to cast. The judge is trained on its own, at a still lower rank.
A short last stage joins the parts, and adds the last step. This writes
OUT/weights/upright.safetensors (float16) and OUT/results/upright.json, which belong in data/. The same
command again resumes. No photograph is trained on.
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import torch
from roughening import WornRooms

import so3uformer as so3
from so3uformer.jsonfiles import write_json
from so3uformer.studies.records import describe_run
from so3uformer.studies.stored import FORMAT

BATCH = 8
FIRST_SHARPNESS = 1.5  # of the last step's keys, which the second stage is too short to find from noise


def without_first_stage(config: so3.UprightConfig) -> so3.UprightConfig:
    lists = {name: getattr(config, name)[1:] for name in ("widths", "depths", "decoder_depths")}
    return dataclasses.replace(config, rank=config.rank - 1, judge_widths=(), **lists)


def judge_alone(config: so3.UprightConfig) -> so3.UprightConfig:
    """At the rank at which the judge works, with next to nothing else."""
    least: dict[str, Any] = {
        "widths": (2, 2),
        "depths": (0, 1),
        "decoder_depths": (0,),
        "finder_widths": (2,),
    }
    return dataclasses.replace(config, rank=len(config.judge_widths), **least)


def copy_stages(source: so3.UprightNet, target: so3.UprightNet) -> None:
    """Give `target` the weights of every rank that both have."""
    for name in ("finder", "decoder", "head"):
        target.get_submodule(name).load_state_dict(source.get_submodule(name).state_dict())
    for own, other in zip(reversed(target.encoder), reversed(source.encoder), strict=False):
        own.load_state_dict(other.state_dict())


def train_stage(
    model: so3.UprightNet, out: Path, seed: int, steps: int, rate: float, workers: int
) -> dict[str, Any]:
    rank = model.config.rank
    rooms = WornRooms(steps * BATCH, seed, rank, max_tilt=180)
    run = so3.train(
        model,
        rooms,
        steps=steps,
        batch_size=BATCH,
        learning_rate=rate,
        iou_weight=2.5,
        rotate="none",  # it has the symmetries built in, and the rooms come at every tilt
        flip=False,
        jitter=0.5,
        out=out,
        validation=so3.Rooms(32, rank=rank, split="val"),
        validation_rotations=0,
        workers=workers,
        log_every=100,
        max_skipped=10,
        progress=False,
        callback=lambda run: print(*(f"{k}={v:.4g}" for k, v in run.history[-1].items()), flush=True),
    )
    if run.interrupted:
        raise KeyboardInterrupt
    return {"rooms": len(rooms), "seed": seed} | describe_run(run)


def train_judge(model: so3.UprightNet, options: argparse.Namespace) -> dict[str, Any]:
    torch.manual_seed(0)
    small = so3.UprightNet(judge_alone(model.config))
    record = train_stage(small, options.out / "judge", 4, options.judge_steps, 6e-3, options.workers)
    model.get_submodule("judge").load_state_dict(small.get_submodule("judge").state_dict())
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=7000)
    parser.add_argument("--judge-steps", type=int, default=2500)
    parser.add_argument("--last-steps", type=int, default=200)
    parser.add_argument("--learning-rate", type=float, default=8e-3)
    parser.add_argument("--workers", type=int, default=1, help="processes that cast rooms")
    options = parser.parse_args()

    torch.manual_seed(0)
    model = so3.build("upright", "small")
    coarse = so3.UprightNet(without_first_stage(model.config))
    stages = [
        train_stage(coarse, options.out / "coarse", 1, options.steps, options.learning_rate, options.workers)
    ]

    stages.append(train_judge(model, options))

    copy_stages(coarse, model)
    assert model.to_nodes is not None
    model.to_nodes.key.weight.data = FIRST_SHARPNESS * torch.eye(3)
    stages.append(train_stage(model, options.out / "whole", 2, options.last_steps, 7e-4, options.workers))

    for folder in ("weights", "results"):
        (options.out / folder).mkdir(exist_ok=True)
    so3.save(model, options.out / "weights" / "upright.safetensors", half=True)
    record = {"format": FORMAT, "name": "upright", "stages": stages}
    write_json(options.out / "results" / "upright.json", record)


if __name__ == "__main__":
    main()
