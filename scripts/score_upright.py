"""Score the bundled `upright`, or a file, on the unseen rooms on which `paper` and `steered` were scored.

    python scripts/score_upright.py upright --out runs/upright

The first set, that of the model cards, gets their 30 rotations. Each of ten sets then gets three rotations of
its own, since these models' scores hardly depend on the rotation. The result is OUT/NAME_scores.json, which
belongs in data/results/. The same command again resumes.
"""

import argparse
from pathlib import Path

from compare_bundled import SCORES, describe

import so3uformer as so3
from so3uformer.jsonfiles import read_json, write_json
from so3uformer.studies.stored import FORMAT

SETS, ROOMS, ROTATIONS = 10, 100, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a bundled name, or a file")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    name = Path(options.model).stem
    path = options.out / f"{name}_scores.json"

    def score(seed: int, rotations: int) -> dict[str, float]:
        rooms = so3.Rooms(ROOMS, seed, split="test")
        report = so3.evaluate(options.model, rooms, rotations, seed=seed, tilts=(), progress=False)
        return report.to_dict() | {"weights": name}

    result = read_json(path) if path.exists() else {"format": FORMAT, "rotations": ROTATIONS, "sets": []}
    for seed in range(len(result["sets"]), SETS):
        report = score(seed, ROTATIONS)
        result["sets"].append({key: report[key] for key in SCORES})
        write_json(path, result)
    for key in SCORES:
        if None not in (scores := [one[key] for one in result["sets"]]):  # a model may have no up
            print(key, describe(scores), flush=True)
    if "card" not in result:
        result["card"] = score(0, 30)
        write_json(path, result)
    print("card", {key: result["card"][key] for key in (*SCORES, "so3_std")})


if __name__ == "__main__":
    main()
