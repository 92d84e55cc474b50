"""Time one attention layer against torch-harmonics, per edge: `make bench-peer`.

Both layers have 64 channels in one head, and project queries, keys, values and the output.
"""

import torch
from model import seconds
from torch_harmonics import NeighborhoodAttentionS2

import so3uformer as so3
from so3uformer import ops
from so3uformer.nn import Linear


class Layer(torch.nn.Module):
    """The peer's sizes on our operators. The network's own layer is twice as wide inside."""

    def __init__(self) -> None:
        super().__init__()
        self.level, self.qkv, self.out = so3.nn.Attention(6, 32, 1), Linear(64, 3 * 64), Linear(64, 64)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        level, qkv = self.level, self.qkv(x).unflatten(2, (3, 1, 64))
        y = ops.neighbourhood_attention(
            qkv, torch.ones(1), level.log_area[None], level.neighbours, level.slots
        )
        return self.out(y.flatten(2))


def report(name: str, layer: torch.nn.Module, x: torch.Tensor, edges: int) -> torch.Tensor:
    with torch.no_grad():
        forward = seconds(lambda: layer(x))
    y = layer(x.requires_grad_())
    d_y = torch.randn_like(y)
    backward = seconds(lambda: y.backward(d_y, retain_graph=True))
    print(
        f"{name}: {edges / 1e6:.2f} M edges, forward {forward * 1e3:.1f} ms, backward {backward * 1e3:.1f} ms"
    )
    return torch.tensor([forward, backward]) / edges


if __name__ == "__main__":
    peer = NeighborhoodAttentionS2(64, (180, 360), (180, 360), theta_cutoff=0.017)
    theirs = report("torch-harmonics", peer, torch.randn(1, 64, 180, 360), 360 * len(peer.psi_col_idx))

    layer = Layer()
    edges = int((layer.level.neighbours >= 0).sum())
    ours = report("so3uformer", layer, torch.randn(1, layer.level.nodes, 64), edges)
    print("per edge, {:.1f} times faster forward and {:.1f} times backward".format(*theirs / ours))
