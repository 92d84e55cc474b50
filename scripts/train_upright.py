"""Train the bundled `upright` model, or its planar rival on the same batches, one stage at a time.

    python scripts/train_upright.py whole --out runs/upright        # from scratch, for a GPU
    python scripts/train_upright.py planar --out runs/planar
    python scripts/train_upright.py coarse --start upright --batch-size 8 --out runs/more

For a CPU there are two cheaper stages. All but the last step of the network works one rank below its input,
and `coarse` trains it there, where a room costs a quarter as much to cast. `judge` trains the judge alone and
afresh, at a still lower rank. A short stage `whole` then fits the last step.

A stage writes OUT/weights/NAME.safetensors (float16), and OUT/results/NAME.json with every stage so far. Both
belong in data/, and OUT can be the next stage's --start. The same command again resumes.
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import torch
from roughening import WornRooms

import so3uformer as so3
from so3uformer.jsonfiles import read_json, write_json
from so3uformer.studies.records import describe_run
from so3uformer.studies.stored import FORMAT

RIVAL = so3.PlanarConfig(rank=6, widths=(32, 64, 96, 128, 144))
"""About as many parameters as `upright`, on about as many pixels as that has nodes."""
FIRST_SHARPNESS = 1.5  # of the last step's keys, which a short stage could not find from noise


def print_record(run: so3.Run) -> None:
    print(*(f"{key}={value:.4g}" for key, value in run.history[-1].items()), flush=True)


def train(model: so3.Model, options: argparse.Namespace) -> dict[str, Any]:
    rank, count = model.config.rank, options.steps * options.batch_size
    run = so3.train(
        model,
        WornRooms(count, options.seed, rank, max_tilt=0, frayed=options.frayed),
        steps=options.steps,
        batch_size=options.batch_size,
        learning_rate=options.learning_rate,
        iou_weight=2.5,
        rotate="any",
        jitter=0.5,
        out=options.out / "run",
        validation=so3.Rooms(64, rank=rank, max_tilt=180, split="val"),
        validate_every=-(-options.steps // options.validations),
        validation_rotations=0,
        log_every=250,
        max_skipped=20,
        compile=options.compile,
        progress=False,
        callback=print_record,
    )
    if run.interrupted:
        raise KeyboardInterrupt
    return {"stage": options.stage, "rooms": count, "seed": options.seed} | describe_run(run)


def train_coarse(model: so3.UprightNet, options: argparse.Namespace) -> dict[str, Any]:
    lists = {name: getattr(model.config, name)[1:] for name in ("widths", "depths", "decoder_depths")}
    coarse = so3.UprightNet(
        dataclasses.replace(model.config, rank=model.config.rank - 1, judge_widths=(), **lists)
    )
    copy_stages(model, coarse)
    record = train(coarse, options)
    copy_stages(coarse, model)
    return record


def copy_stages(source: so3.UprightNet, target: so3.UprightNet) -> None:
    """Give `target` the weights of every rank that both have."""
    for name in ("finder", "decoder", "head"):
        target.get_submodule(name).load_state_dict(source.get_submodule(name).state_dict())
    for own, other in zip(reversed(target.encoder), reversed(source.encoder), strict=False):
        own.load_state_dict(other.state_dict())


def train_judge(model: so3.UprightNet, options: argparse.Namespace) -> dict[str, Any]:
    least: dict[str, Any] = {
        "widths": (2, 2),
        "depths": (0, 1),
        "decoder_depths": (0,),
        "finder_widths": (2,),
    }
    torch.manual_seed(0)
    small = so3.UprightNet(dataclasses.replace(model.config, rank=len(model.config.judge_widths), **least))
    for name, part in small.named_children():  # so narrow a trunk has wild gradients
        part.requires_grad_(name in ("judge", "head"))
    record = train(small, options)
    model.get_submodule("judge").load_state_dict(small.get_submodule("judge").state_dict())
    return record


def open_start(start: str | None) -> tuple[so3.Model, list[dict[str, Any]]]:
    """The model, and the stages that it has been through."""
    if start == "upright":
        return so3.load(start), so3.results(start)["stages"]
    if start:
        folder = Path(start)
        return so3.load(folder / "weights/upright.safetensors"), read_json(folder / "results/upright.json")[
            "stages"
        ]
    model = so3.build("upright", "small")
    assert model.to_nodes is not None
    model.to_nodes.key.weight.data = FIRST_SHARPNESS * torch.eye(3)
    return model, []


def main() -> None:
    stages = {"whole": train, "coarse": train_coarse, "judge": train_judge, "planar": train}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stage", choices=stages)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--start", help="upright, for the bundled weights, or an earlier stage's folder")
    parser.add_argument("--steps", type=int, default=15_000)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--learning-rate", type=float, default=5e-3)
    parser.add_argument("--seed", type=int, default=1, help="of the rooms: give each stage another")
    parser.add_argument("--frayed", type=float, default=0.25, help="the share turned by nearest nodes")
    parser.add_argument("--validations", type=int, default=5)
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()

    torch.manual_seed(0)
    name = "planar" if options.stage == "planar" else "upright"
    model, done = (so3.PlanarUNet(RIVAL), []) if name == "planar" else open_start(options.start)
    done.append(stages[options.stage](model, options))
    for folder in ("weights", "results"):
        (options.out / folder).mkdir(exist_ok=True)
    so3.save(model, options.out / "weights" / f"{name}.safetensors", half=True)
    write_json(options.out / "results" / f"{name}.json", {"format": FORMAT, "name": name, "stages": done})


if __name__ == "__main__":
    main()
