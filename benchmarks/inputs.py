"""Time the command line and the datasets, each against the least that its work could take.

Run with `python benchmarks/inputs.py [MODEL]` on Linux or macOS. The model is `steered` unless it is named.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import so3uformer as so3
from so3uformer.images.files import decode

COMMAND = [sys.executable, "-m", "so3uformer"]
STANFORD_SIZE = 1413
# A child's peak memory starts at its parent's, so a small process has to stand in between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(call: Callable[[], object], repeat: int = 3) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeat))


def run(*words: object, repeat: int = 1, **environment: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a new process, at its best."""
    command = [sys.executable, "-c", MEASURE, *map(str, words)]
    outputs = [subprocess.check_output(command, env=os.environ | environment) for _ in range(repeat)]
    elapsed, peak = min(tuple(map(float, output.split())) for output in outputs)
    return elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def photograph(height: int) -> Image.Image:
    """A bundled panorama made larger, with a camera's noise so that it does not compress too well."""
    large = decode(so3.sample_panoramas()["hotel_room"]).resize(
        (2 * height, height), Image.Resampling.BICUBIC
    )
    noise = np.random.default_rng(0).integers(0, 8, (height, 2 * height, 3), np.uint8)
    return Image.fromarray(np.asarray(large).clip(max=248) + noise)


def commands(work: Path, model: str) -> None:
    photograph(2048).save(photo := work / "4k.jpg", quality=92)
    photograph(8192).save(huge := work / "16k.jpg", quality=92)
    segment = [*COMMAND, "segment", "--out", work / "out", "--model", model]
    first, _ = run(*segment, photo, NUMBA_CACHE_DIR=str(work / "kernels"))
    run(*segment, photo, "--level")  # fills the usual cache of compiled kernels
    floor, _ = run(sys.executable, "-c", "import torch", repeat=5)
    print(f"import torch: {floor:.2f} s")

    def show(name: str, elapsed: float, remark: str = "") -> None:
        print(f"{name}: {elapsed:.2f} s, {elapsed / floor:.2f} times import torch{remark}")

    for words in [], ["segment"], ["train"], ["evaluate"], ["ablate"], ["pose35"]:
        show(" ".join([*words, "--help"]), run(*COMMAND, *words, "--help", repeat=3)[0])
    show("segment 4096×2048, first run after installing", first, " (compiles the kernels)")
    one, _ = run(*segment, photo, repeat=5)
    show("segment 4096×2048", one)
    show("segment 4096×2048 --level", run(*segment, photo, "--level", repeat=3)[0])
    copies = [shutil.copy(photo, work / f"{n}.jpg") for n in range(11)]
    show("segment 4096×2048, each further photo", (run(*segment, *copies)[0] - one) / 10)
    for options in [], ["--level"]:
        elapsed, peak = run(*segment, huge, *options)
        show(" ".join(["segment 16384×8192", *options]), elapsed, f"; {peak:.2f} GB")

    floor = seconds(lambda: decode(photo))
    for name, call in (
        ("read_panorama", so3.read_panorama),
        ("segment", lambda path: so3.segment(path, model)),
    ):
        warm = seconds(lambda call=call: call(photo))
        print(
            f"so3.{name}, 4096×2048, warm: {1000 * warm:.0f} ms, {warm / floor:.1f} times decoding the JPEG"
        )


def stanford(work: Path) -> None:
    root = so3.write_stanford2d3d(work / "stanford", height=128)
    dataset = so3.Stanford2D3D(root, None)
    photograph(2048).save(work / "4k.png", compress_level=1)
    for entry in dataset.entries:
        shutil.copy(work / "4k.png", root / entry.photo)
        for name in entry.mask, entry.depth:
            decode(root / name).resize((4096, 2048), Image.Resampling.NEAREST).save(root / name)
    first = dataset.entries[0]
    floor = seconds(lambda: [decode(root / name) for name in first[:2]])
    print(f"Pillow decoding one 4096×2048 pair of PNGs, on one thread: {1000 * floor:.0f} ms")

    def show(name: str, call: Callable[[], object], repeat: int = 1) -> None:
        each = seconds(call, repeat) / len(dataset)
        print(f"{name}: {1000 * each:.1f} ms a panorama, {each / floor:.3f} times that")

    so3.Stanford2D3D(root, "test", rank=6, pose35_seed=1)[0]  # loads the kernels
    show("Stanford2D3D, rank 7, into the cache", lambda: dataset.fingerprint)
    show("with Pose35 on the fly", lambda: so3.Stanford2D3D(root, None, pose35_seed=0).fingerprint)
    show("opening it again", lambda: so3.Stanford2D3D(root, None).fingerprint, repeat=3)
    show("a sample from the cache", lambda: [dataset[n] for n in range(len(dataset))], repeat=5)
    show("writing a Pose35 copy", lambda: so3.write_pose35(root, work / "pose35"))


def loading_against_a_step(work: Path) -> None:
    root = so3.write_folder(work / "rooms", so3.Rooms(8), height=128)
    model = so3.build("paper", size="tiny")
    loader = torch.utils.data.DataLoader(so3.LabelledFolder(root, rank=model.config.rank), batch_size=8)
    load = seconds(lambda: next(iter(loader)))
    x = so3.normalise(next(iter(loader)).rgb)
    step = seconds(lambda: model(x).square().mean().backward())
    print(f"loading a batch of 8: {1000 * load:.1f} ms, {load / step:.3f} of a tiny model's step")


def scaling(work: Path) -> None:
    """Many small files, so that what is timed is the handling of their number."""
    one = so3.write_folder(work / "one", so3.Rooms(1), height=32)
    script = "import sys, so3uformer; d = so3uformer.LabelledFolder(sys.argv[1], rank=4); sum(1 for _ in d)"
    run(sys.executable, "-c", script, one)
    start_up, _ = run(sys.executable, "-c", script, one, repeat=3)
    for count in STANFORD_SIZE, 10 * STANFORD_SIZE:
        root = Path(shutil.copytree(one, work / str(count)))
        for name in "images/0000.jpg", "masks/0000.png":
            for n in range(1, count):
                (root / name).with_stem(f"{n:04d}").hardlink_to(root / name)
        (cold, peak), (warm, _) = (run(sys.executable, "-c", script, root) for _ in range(2))
        cold, warm = (1000 * (elapsed - start_up) / count for elapsed in (cold, warm))
        print(
            f"one pass over {count} panoramas: {cold:.2f} ms each at first, then {warm:.2f} ms; {peak:.2f} GB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SO3UFORMER_CACHE"] = str(Path(folder) / "cache")
        print(f"{torch.get_num_threads()} threads")
        commands(Path(folder), sys.argv[1] if len(sys.argv) > 1 else "steered")
        stanford(Path(folder))
        loading_against_a_step(Path(folder))
        scaling(Path(folder))
