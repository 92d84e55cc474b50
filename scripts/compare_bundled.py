"""Score the bundled `paper` and `steered` on several sets of unseen rooms, to see how much a score is luck.

    python scripts/compare_bundled.py --out runs/lead

Each set has its own seed, and the first holds the rooms of the model cards. The result is OUT/lead.json,
which belongs in data/results/. The same command again resumes.
"""

import argparse
from pathlib import Path
from typing import Any

from scipy import stats

import so3uformer as so3
from so3uformer.jsonfiles import read_json, write_json
from so3uformer.studies.stored import FORMAT
from so3uformer.training.folder import check_same

NAMES = ("paper", "steered")
SCORES = ("base_miou", "so3_miou", "up_error")


def score_set(seed: int, rooms: int, rotations: int) -> dict[str, Any]:
    test = so3.Rooms(rooms, seed, split="test")
    reports = {name: so3.evaluate(name, test, rotations, tilts=(), progress=False) for name in NAMES}
    return {name: {key: report.to_dict()[key] for key in SCORES} for name, report in reports.items()}


def describe(values: list[float]) -> str:
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    return f"{(low + high) / 2:.2f} ± {(high - low) / 2:.2f}, from {min(values):.2f} to {max(values):.2f}"


def summarise(sets: list[dict[str, Any]]) -> None:
    print(f"Mean of {len(sets)} sets with its 95% interval, and the range")
    for name in NAMES:
        for key in SCORES:
            if None not in (values := [scores[name][key] for scores in sets]):
                print(f"{name} {key}: {describe(values)}")
        lost = [scores[name]["base_miou"] - scores[name]["so3_miou"] for scores in sets]
        print(f"{name} loses to rotation: {describe(lost)}")
    lead = [scores["steered"]["so3_miou"] - scores["paper"]["so3_miou"] for scores in sets]
    print(f"steered leads by: {describe(lead)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", type=int, default=10)
    parser.add_argument("--test-rooms", type=int, default=100, help="in each set")
    parser.add_argument("--rotations", type=int, default=30)
    options = parser.parse_args()
    if options.sets < 2 or options.rotations < 1:
        parser.error("a spread needs 2 or more sets, and 1 or more rotations")
    options.out.mkdir(parents=True, exist_ok=True)
    path = options.out / "lead.json"
    setup = {"format": FORMAT, "rooms": options.test_rooms, "rotations": options.rotations}
    result = read_json(path) if path.exists() else setup | {"sets": []}
    check_same(path, result, setup)
    for seed in range(len(result["sets"]), options.sets):
        result["sets"].append(score_set(seed, options.test_rooms, options.rotations))
        write_json(path, result)
        print(f"seed {seed}: {result['sets'][-1]}", flush=True)
    summarise(result["sets"])


if __name__ == "__main__":
    main()
