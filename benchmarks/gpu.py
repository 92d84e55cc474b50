"""Time the attention layer and a whole training step on a GPU: `python benchmarks/gpu.py [--profile]`."""

import argparse
import gc
import statistics
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import torch

import so3uformer as so3
from so3uformer import geometry, ops
from so3uformer.training.batches import Batch
from so3uformer.training.config import configure
from so3uformer.training.step import TrainingStep

CUDA = torch.device("cuda")


def milliseconds(call: Callable[[], object], repeat: int = 10, together: int = 1) -> float:
    """The median time of a call, with the host's share, after the calls that compile and capture."""
    for _ in range(4 if repeat > 1 else 1):
        call()
    times = []
    for _ in range(repeat):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(together):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / together)
    return statistics.median(times)


def time_layer(batch: int, dtype: torch.dtype) -> None:
    level = so3.nn.Attention(6, 32, 2).to(CUDA)
    qkv = torch.randn(batch, level.nodes, 3, 2, 32, device=CUDA, dtype=dtype, requires_grad=True)
    scale = torch.full((2,), 10.0, device=CUDA, requires_grad=True)
    bias = torch.randn(2, *level.neighbours.shape, device=CUDA, requires_grad=True)
    attend = partial(ops.neighbourhood_attention, qkv, scale, bias, level.neighbours, level.slots)
    for name, backend in (("Triton", nullcontext), ("plain gather", ops.use_reference)):
        with backend():
            y = attend()
            back = partial(torch.autograd.grad, y, (qkv, scale, bias), torch.randn_like(y), retain_graph=True)
            forward, backward = milliseconds(attend, together=5), milliseconds(back, together=5)
        print(f"layer, rank 6, batch {batch}, {dtype}, {name}: {forward:.3f} ms, backward {backward:.3f} ms")


def random_batch(rank: int) -> Batch:
    nodes, turn = geometry.node_count(rank), so3.yaw_pitch_roll(40, 25, -70)
    token_map, node_map = (torch.tensor(geometry.rotation_map(r, turn)) for r in (rank - 1, rank))
    maps = token_map, node_map[None], torch.tensor(turn.as_matrix()[None], dtype=torch.float32)
    labels = torch.randint(1, 14, (16, nodes), dtype=torch.uint8)
    return Batch(*(x.to(CUDA) for x in (torch.rand(16, nodes, 3), labels, torch.eye(3)[[2] * 16], *maps)))


def time_step(
    variant: str,
    size: str,
    how: str = "graph",
    recipe: str = "paper",
    profile: bool = False,
    **switches: float,
) -> float:
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    model = so3.build(variant, size, **switches).to(CUDA)
    config = configure(recipe, batch_size=16, cuda_graph=how == "graph")
    step = partial(TrainingStep(model, config), random_batch(model.config.rank))
    with ops.use_reference() if how == "plain gather" else nullcontext():
        time = milliseconds(step, repeat=1 if how == "plain gather" else 10)
    memory = torch.cuda.max_memory_allocated() / 1e9
    weight = model.config.consistency_weight
    print(f"step, {variant} {size}, λ = {weight}, {recipe} recipe, {how}: {time:.1f} ms, {memory:.1f} GB")
    if profile:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
            step()
            torch.cuda.synchronize()
        for event in sorted(profiler.key_averages(), key=lambda event: -event.device_time_total)[:45]:
            print(f"  {event.device_time_total / 1000:7.3f} ms {event.count:5} × {event.key[:200]}")
    return time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", action="store_true", help="list the slowest kernels of each step")
    options = parser.parse_args()
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    print("steps are of 16 panoramas, in bfloat16")
    time_layer(1, torch.float32)
    time_layer(16, torch.bfloat16)
    ours = time_step("paper", "full", profile=options.profile)
    time_step("paper", "full", "eager")
    print(f"the kernels are {time_step('paper', 'full', 'plain gather') / ours:.1f} times faster")
    time_step("paper", "full", recipe="fast")
    time_step("paper", "full", consistency_weight=0)
    time_step("steered", "full")
    time_step("paper", "small")
    time_step("paper", "small", consistency_weight=0)
    time_step("steered", "small", profile=options.profile)
    time_step("upright", "small", recipe="fast", profile=options.profile)
    time_step("upright", "full", recipe="fast")
    for rank in (5, 6, 7):
        time = milliseconds(partial(so3.Rooms(16, rank=rank).batch, range(16), device=CUDA), together=5)
        print(f"16 rooms at rank {rank}: {time:.2f} ms")


if __name__ == "__main__":
    main()
