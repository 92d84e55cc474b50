"""Measure the generated rooms: speed, the share of each class, and how much colour alone tells.

Run with `python benchmarks/rooms.py`. With `--gallery docs/images/rooms.jpg` it draws that picture instead.
"""

import argparse
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import so3uformer as so3
from so3uformer.palette import class_colours

CLASSES = len(so3.INDOOR_CLASSES)
COLOUR_LEVELS = 16


def milliseconds(call: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    call()
    return 1000 * min(timeit.repeat(call, timer=clock, number=1, repeat=3))


def speed() -> None:
    rooms = so3.Rooms(1000)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    print("Milliseconds a room, on one core")
    print(f"  layout and metering: {milliseconds(partial(rooms.at_rank(0).batch, range(500))) / 500:.2f}")
    times = {}
    for rank, count in ((5, 32), (6, 16), (7, 4)):
        times[rank] = milliseconds(partial(rooms.at_rank(rank).batch, range(count))) / count
        print(f"  rank {rank}: {times[rank]:.1f}")
    print(f"  512×1024 picture: {milliseconds(lambda: [rooms.image(i) for i in range(3)]) / 3:.0f}")

    model, batch = so3.build("steered", "tiny"), rooms.batch(range(4))
    step = milliseconds(lambda: model(so3.normalise(batch.rgb)).square().mean().backward()) / 4
    print(f"  forward and backward through tiny `steered`: {step:.1f}, {step / times[5]:.1f} times rank 5")

    torch.set_num_threads(threads)

    def on_cuda(rank: int) -> None:
        for start in range(0, 320, 16):
            rooms.at_rank(rank).batch(range(start, start + 16), device="cuda")
        torch.cuda.synchronize()

    for rank in times if torch.cuda.is_available() else ():
        each = milliseconds(partial(on_cuda, rank), time.perf_counter) / 320
        name = torch.cuda.get_device_name()
        print(f"  rank {rank} on {name}: {each:.3f}, {times[rank] / each:.0f} times faster")


def class_shares() -> None:
    labels = so3.Rooms(1000, rank=4, split="test").batch(range(1000)).labels.numpy()
    shares = 100 * np.array([np.bincount(room, minlength=CLASSES) for room in labels]) / labels.shape[1]
    by_fifty = shares.reshape(-1, 50, CLASSES).mean(axis=1)
    print("\n| class | % of nodes | least and most, in sets of 50 rooms | % of rooms |\n|---|---|---|---|")
    for name, share, sets in list(zip(so3.INDOOR_CLASSES, shares.T, by_fifty.T, strict=True))[1:]:
        spread, rooms = f"{sets.min():.1f} to {sets.max():.1f}", 100 * (share > 0).mean()
        print(f"| {name} | {share.mean():.1f} | {spread} | {rooms:.0f} |")


def colour_alone() -> None:
    """Score the best table from a node's colour to its class, fitted on other rooms."""
    seen, unseen = (so3.Rooms(3000, seed, rank=3).batch(range(3000)) for seed in (0, 1))
    seen_bins, unseen_bins = (
        (sample.rgb * (COLOUR_LEVELS - 0.01)).long().numpy() @ COLOUR_LEVELS ** np.arange(3)
        for sample in (seen, unseen)
    )
    counts, truth = np.zeros((COLOUR_LEVELS**3, CLASSES)), unseen.labels.numpy()
    np.add.at(counts, (seen_bins, seen.labels.numpy()), 1)
    tables = {
        "always the commonest class": np.full(len(counts), counts.sum(axis=0).argmax()),
        "the likeliest class of each colour": counts.argmax(axis=1),
        "the same, with classes weighted equally": (counts / counts.sum(axis=0).clip(1)).argmax(axis=1),
    }
    print("\n| guess | % of nodes right | mIoU |\n|---|---|---|")
    for name, table in tables.items():
        guess = table[unseen_bins]
        print(f"| {name} | {100 * (guess == truth).mean():.1f} | {so3.mean_iou(guess, truth, CLASSES):.1f} |")


def gallery(path: Path) -> None:
    """The first nine test rooms, level, and below them the labels of the last three."""
    rooms = so3.Rooms(9, max_tilt=0, split="test")
    pictures = [rooms.image(index, height=448) for index in range(9)]
    tiles = [(255 * rgb).round().astype(np.uint8) for rgb, _, _ in pictures]
    tiles += [class_colours(CLASSES)[labels] for _, labels, _ in pictures[-3:]]
    sheet = np.vstack([np.hstack(tiles[start : start + 3]) for start in range(0, 12, 3)])
    Image.fromarray(sheet).reduce(2).save(path, quality=82, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gallery", type=Path, metavar="JPEG")
    if destination := parser.parse_args().gallery:
        gallery(destination)
    else:
        speed()
        class_shares()
        colour_alone()
