"""Score the bundled `upright` on the unseen rooms on which `paper` and `steered` were scored.

    python scripts/score_upright.py --out runs/upright

The first set, that of the model cards, gets their 30 rotations. Each of ten sets then gets three rotations of
its own, since this model's score hardly depends on the rotation. The result is OUT/upright_scores.json, which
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
    parser.add_argument("--out", type=Path, required=True)
    path = parser.parse_args().out / "upright_scores.json"
    result = read_json(path) if path.exists() else {"format": FORMAT, "rotations": ROTATIONS, "sets": []}
    for seed in range(len(result["sets"]), SETS):
        rooms = so3.Rooms(ROOMS, seed, split="test")
        report = so3.evaluate("upright", rooms, ROTATIONS, seed=seed, tilts=(), progress=False).to_dict()
        result["sets"].append({key: report[key] for key in SCORES})
        write_json(path, result)
    for key in SCORES:
        print(key, describe([scores[key] for scores in result["sets"]]), flush=True)
    if "card" not in result:
        result["card"] = so3.evaluate(
            "upright", so3.Rooms(ROOMS, split="test"), tilts=(), progress=False
        ).to_dict()
        write_json(path, result)
    print("card", {key: result["card"][key] for key in (*SCORES, "so3_std")})


if __name__ == "__main__":
    main()
