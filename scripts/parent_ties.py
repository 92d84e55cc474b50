"""What the rule for Eq. 14's ties is worth: `python scripts/parent_ties.py`.

A midpoint is equally near to both ends of its edge. This library takes the end with the lower index. The
authors' code takes the largest float32 dot product, so that rounding decides, differently on each machine.
This runs the bundled `paper` under both rules.
"""

import gc

import numpy as np

import so3uformer as so3

ROOMS = so3.Rooms(100, rank=6, split="test")


def predictions() -> np.ndarray:
    model = so3.load("paper")
    return np.stack([model.predict(room.rgb.numpy()).labels for room in ROOMS])


def let_rounding_decide(rank: int) -> float:
    """Change the parents of a rank for the rest of this process, and return the share that changed."""
    sphere = so3.icosphere(rank)
    points, ours = sphere.points.astype(np.float32), sphere.parents
    coarse = points[: len(sphere.coarser)]
    theirs = np.concatenate([(part @ coarse.T).argmax(axis=1) for part in np.array_split(points, 42)])
    vars(sphere)["parents"] = theirs
    return float(np.mean(theirs != ours))


def main() -> None:
    truth, before = np.stack([room.labels for room in ROOMS]), predictions()
    gc.collect()  # the first model's tables would be shared with the second
    for rank in range(2, ROOMS.rank + 1):
        print(f"rank {rank}: {let_rounding_decide(rank):.0%} of the parents change")
    after = predictions()
    scores = (so3.mean_iou(labels, truth, len(ROOMS.classes)) for labels in (before, after))
    print(
        f"{np.mean(before != after):.1%} of the labels change; mIoU {' → '.join(f'{s:.1f}' for s in scores)}"
    )


if __name__ == "__main__":
    main()
