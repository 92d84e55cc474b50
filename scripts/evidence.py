"""Compare every design at size `tiny` on generated rooms, with the same data, steps and recipe.

    python scripts/evidence.py --out runs/evidence

The rows are the six of the paper's Table 1, the steered model's switches, a planar U-Net, and the baseline
and the U-Net trained under any rotation. The result, OUT/ablation.json, becomes data/results/evidence.json.
The same command again resumes, and commands with other --rows or --seeds add to the same file. With
--task depth, in another folder, it becomes data/results/depth.json.
"""

import argparse
from pathlib import Path
from typing import get_args

import so3uformer as so3
from so3uformer.studies.ablation import ROWS
from so3uformer.training.config import Precision


def print_end(run: so3.Run) -> None:
    if run.step == run.steps and run.out:
        print(f"{run.out.name}: {run}, {run.history[-1]['seconds']:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--task", choices=("segmentation", "depth"), default="segmentation")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--test-rooms", type=int, default=50)
    parser.add_argument("--rotations", type=int, default=30)
    parser.add_argument("--precision", choices=get_args(Precision), default="auto")
    parser.add_argument("--no-graph", action="store_true", help="do not capture a CUDA graph")
    options = parser.parse_args()
    results = so3.ablate(
        so3.Rooms(options.steps * options.batch_size),
        so3.Rooms(options.test_rooms, split="test"),
        options.out,
        rows=options.rows,
        task=so3.Depth() if options.task == "depth" else None,
        seeds=options.seeds,
        rotations=options.rotations,
        steps=options.steps,
        batch_size=options.batch_size,
        precision=options.precision,
        log_every=100,
        max_skipped=10,
        cuda_graph=not options.no_graph,
        progress=False,
        callback=print_end,
    )
    print(results)


if __name__ == "__main__":
    main()
