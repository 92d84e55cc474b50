"""Time the two convolutions against torch-harmonics' `DiscreteContinuousConvS2`, per node: `make bench-peer`.

All take 64 channels to 64. The peer has five basis functions and its default reach, which on its grid takes
in many pixels near the poles. Ours read a ring of seven, and also pay for their norm, their GELU, and the way
into the curve's order and back.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from model import seconds
from torch_harmonics import DiscreteContinuousConvS2

import so3uformer as so3

CHANNELS = 64
ROUNDS = 5


def both_ways(layer: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor) -> list[Callable[[], object]]:
    """The forward pass alone, and with the backward pass."""
    d_y = torch.randn_like(layer(x.requires_grad_()))
    return [torch.no_grad()(lambda: layer(x)), lambda: layer(x).backward(d_y)]


def compare(rank: int, height: int, batch: int) -> None:
    grid, nodes = (height, 2 * height), len(so3.icosphere(rank))
    peer = DiscreteContinuousConvS2(CHANNELS, CHANNELS, grid, grid, kernel_shape=(3, 4))
    upright = partial(so3.nn.UprightConv(rank, CHANNELS, CHANNELS), up=torch.eye(3)[[2] * batch])
    calls = {
        "torch-harmonics": both_ways(peer, torch.randn(batch, CHANNELS, *grid)),
        "UprightConv": both_ways(upright, torch.randn(batch, nodes, CHANNELS)),
        "SteeredConv": both_ways(
            so3.nn.SteeredConv(rank, CHANNELS, CHANNELS), torch.randn(batch, nodes, CHANNELS)
        ),
    }
    # The layers take turns, so that the machine's drift falls on all alike.
    times = np.array(
        [[[seconds(call, 1) for call in pair] for pair in calls.values()] for _ in range(ROUNDS)]
    )
    per_node = times / np.array([2 * height**2, nodes, nodes])[:, None]
    print(f"batch {batch}: {2 * height**2} pixels with {peer.kernel_size} basis functions, {nodes} nodes")
    for name, (forward, both), ratios in zip(
        calls, np.median(times, 0), np.median(per_node[:, :1] / per_node, 0), strict=True
    ):
        faster = "per node {:.1f} and {:.1f} times faster".format(*ratios)
        print(f"  {name}: forward {forward * 1e3:.0f} ms, with backward {both * 1e3:.0f} ms; {faster}")


if __name__ == "__main__":
    compare(rank=4, height=36, batch=16)
    compare(rank=6, height=144, batch=1)
