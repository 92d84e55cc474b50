"""Time the network on the CPU against its matrix products: `python benchmarks/model.py`.

Their least time, the floor, is their work divided by the rate of a 2048² float32 `torch.mm` in the
same run, and three times that for forward plus backward.
"""

import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial

import torch

import so3uformer as so3

GFLOP = 26.7

IN_A_NEW_PROCESS = """
import re, sys, time, torch, so3uformer as so3
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e9
start = time.perf_counter()
model = so3.build(sys.argv[1])
print(f"{sys.argv[1]}: built in {time.perf_counter() - start:.2f} s and {peak():.2f} GB;", end=" ")
model.checkpoint_blocks = len(sys.argv) > 2
for _ in range(3):
    model(torch.randn(1, 163842, 3)).square().mean().backward()
print(f"forward and backward in {peak():.2f} GB", "with checkpoint_blocks" * model.checkpoint_blocks)
"""


def seconds(call: Callable[[], object], repeat: int = 7) -> float:
    """The median of several calls after a first."""
    return sorted(timeit.repeat(call, number=1, repeat=repeat + 1)[1:])[repeat // 2]


def forward(model: so3.SO3UFormer, x: torch.Tensor, bfloat16: bool = False) -> None:
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        model(x)


def forward_and_backward(model: so3.SO3UFormer, x: torch.Tensor) -> None:
    model.zero_grad()
    model(x).square().mean().backward()


def inputs(model: so3.SO3UFormer, batch: int = 1) -> torch.Tensor:
    return torch.randn(batch, len(so3.icosphere(model.config.rank)), 3)


def against_the_floor() -> None:
    square = torch.randn(2048, 2048)
    floor = GFLOP * 1e9 * seconds(lambda: square @ square) / (2 * 2048**3)
    print(f"floor: {floor * 1000:.0f} ms on {torch.get_num_threads()} threads")
    for variant in ("paper", "baseline", "steered"):
        model = so3.build(variant)
        x = inputs(model)
        single, half = (seconds(partial(forward, model, x, bfloat16)) for bfloat16 in (False, True))
        both = seconds(partial(forward_and_backward, model, x), 5)
        print(
            f"{variant} full: forward {single * 1000:.0f} ms, {single / floor:.2f} floors; "
            f"with backward {both * 1000:.0f} ms, {both / floor / 3:.2f} floors; "
            f"bfloat16 {half * 1000:.0f} ms, {single / half:.2f} times faster"
        )


def across_sizes() -> None:
    print("milliseconds a panorama: forward, and forward with backward")
    for size, batch, rings in [
        ("small", 1, 2),
        ("small", 32, 2),
        ("small", 1, 1),
        ("small", 1, 3),
        ("tiny", 1, 2),
        ("tiny", 32, 2),
    ]:
        cells = []
        for variant in ("baseline", "paper", "steered"):
            model = so3.build(variant, size, rings=rings)
            x, repeat = inputs(model, batch), 9 if batch == 1 else 1
            times = [seconds(partial(work, model, x), repeat) for work in (forward, forward_and_backward)]
            cells.append(f"{variant} {times[0] / batch * 1000:5.1f} {times[1] / batch * 1000:5.1f}")
        print(f"{size:5} batch {batch:2}, {rings} rings: {' | '.join(cells)}")


def bfloat16_agreement() -> None:
    for name in ("baseline", "paper", "steered"):
        model = so3.load(name)
        rgb = so3.Rooms(16, rank=model.config.rank, split="test").batch(range(16)).rgb
        with torch.autocast("cpu", torch.bfloat16):
            labels = model.predict(rgb).labels
        same = (labels == model.predict(rgb).labels).float().mean()
        print(f"bundled {name}: {same:.2%} of the labels of 16 generated rooms are the same in bfloat16")


if __name__ == "__main__":
    against_the_floor()
    across_sizes()
    bfloat16_agreement()
    if sys.platform == "linux":
        for variant in ("paper", "baseline", "steered"):
            for recompute in ([], ["recompute"]):
                subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, variant, *recompute], check=True)
