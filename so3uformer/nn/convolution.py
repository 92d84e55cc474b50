"""Convolutions over each node's ring of neighbours, which need no tangent frame.

Both start from the jet: a quadratic fitted to the ring. For each channel it has a Laplacian, a gradient g¹
and a traceless Hessian g², the last two as complex numbers. Turning the frame by γ multiplies g^m by
e^(−imγ). They build on harmonic networks (Worrall et al.) and on differential operators on the icosphere
(Jiang et al.).
"""

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from .. import ops
from . import mesh
from .dense import Linear, SphereNorm
from .layer import Layer, Recomputable, along_the_curve, channels

_GAINS = (2, 1.5, 1.5, 1.5, 1.5)  # which bring the jet's five terms to about the size of the field
_FEWEST_MIXES = 16
_NEAR_POLE = 0.02  # the square of the sine below which uphill fades


class _JetConv(Layer, Recomputable):
    """A Linear over the field, its Laplacian and some more terms, then a norm over the sphere, then GELU."""

    out: Linear

    def __init__(self, rank: int, inputs: int, outputs: int, *tables: ops.Arrays) -> None:
        super().__init__(rank, *tables, inputs=inputs)
        self.width = min(inputs, channels("the number of output channels", outputs))
        self.mixes = max(outputs // 2, _FEWEST_MIXES)
        self.narrow = _linear(inputs, outputs) if inputs > outputs else nn.Identity()
        self.norm = SphereNorm(outputs)

    def finish(self, *parts: Tensor) -> Float[Tensor, "batch nodes outputs"]:
        """GELU(norm(W·[parts])), with no copy of the parts side by side."""
        first, second = map(
            ops.linear, parts, self.out.weight.split([part.shape[2] for part in parts], dim=1)
        )
        return self.norm(first + second, gelu=True)


class SteeredConv(_JetConv):
    """A convolution that the field itself steers. With a and b two learned real mixes of the channels' g^m,

        y = GELU(norm(W·[x, Δx, Re(conj(b¹)·a¹)/|b¹|, Re(conj(b²)·a²)/|b²|]))

    The frame's angle cancels in each product, so y keeps all 120 symmetries of the mesh.

    Args:
        mirror: If False it also takes the imaginary parts, and Im(conj(b¹)²·a²)/|b¹|², which a mirror
            negates. It then keeps the 60 rotations alone, and can tell b from d.

    >>> SteeredConv(2, inputs=1, outputs=16)(torch.rand(1, 162, 1)).shape
    torch.Size([1, 162, 16])
    """

    def __init__(self, rank: int, inputs: int, outputs: int, *, mirror: bool = True) -> None:
        super().__init__(rank, inputs, outputs)
        self.mirror = bool(mirror)
        self.laplacian, self.g1, self.g2 = (
            ops.SparseMap(_jet_rows(rank, *rows)) for rows in ((0, 1), (1, 3), (3, 5))
        )
        self.mix1, self.mix2 = (_linear(self.width, 2 * self.mixes) for _ in range(2))
        self.out = _linear(2 * self.width + (2 if mirror else 5) * self.mixes, outputs)

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch nodes inputs"]) -> Float[Tensor, "batch nodes outputs"]:
        x = self.narrow(x)
        a1_b1, a2_b2 = self.mix1(self.g1(x)), self.mix2(self.g2(x))  # two rows a node: real and imaginary
        products = ops.steered_products(a1_b1.unflatten(1, (-1, 2)), a2_b2.unflatten(1, (-1, 2)), self.mirror)
        return self.finish(torch.cat([x, self.laplacian(x)], dim=2), products)

    def extra_repr(self) -> str:
        return f"rank={self.rank}, mirror={self.mirror}"


class UprightConv(_JetConv):
    """A convolution along a given up, called as `layer(x, up)`. With u the unit uphill direction at a node,

        y = GELU(norm(W·[x, Δx, Re(conj(u)·g¹), Re(conj(u²)·g²), up·p, |V·Im(conj(u)·g¹)|]))

    u fades to 0 at the poles of up. If x and up turn together, y turns with them, under all 120 symmetries.

    >>> UprightConv(2, inputs=3, outputs=16)(torch.rand(1, 162, 3), torch.tensor([[0.0, 0, 1]])).shape
    torch.Size([1, 162, 16])
    """

    points: Float[Tensor, "nodes 3"]
    frames: Float[Tensor, "nodes 2 3"]
    ring: Int[Tensor, "nodes 7"]
    weights: Float[Tensor, "nodes 7 5"]
    returning: Float[Tensor, "nodes 7 5"]

    def __init__(self, rank: int, inputs: int, outputs: int) -> None:
        super().__init__(rank, inputs, outputs, mesh.surface(rank), _jet(rank))
        self.sideways = _linear(self.width, self.mixes)
        self.out = _linear(4 * self.width + 1 + self.mixes, outputs)

    @along_the_curve
    def forward(
        self, x: Float[Tensor, "batch nodes inputs"], up: Float[Tensor, "batch 3"]
    ) -> Float[Tensor, "batch nodes outputs"]:
        height, uphill = local_up(up, self.points, self.frames, x.shape[0])
        u = uphill * (uphill.square().sum(dim=2, keepdim=True) + _NEAR_POLE).rsqrt()
        terms, across = ops.upright_terms(self.narrow(x), u, self.ring, self.weights, self.returning)
        sideways = self.sideways(across).abs()
        return self.finish(terms, torch.cat([height[..., None].to(sideways.dtype), sideways], dim=2))


def local_up(
    up: Float[Tensor, "batch 3"],
    points: Float[Tensor, "nodes 3"],
    frames: Float[Tensor, "nodes 2 3"],
    batch: int,
) -> tuple[Float[Tensor, "batch nodes"], Float[Tensor, "batch nodes 2"]]:
    """Up as each node sees it: the node's height up·p, and up in its tangent frame."""
    if not isinstance(up, Tensor) or up.shape != (batch, 3):
        raise ValueError(
            f"up is a tensor of shape ({batch}, 3), one vector for each field, not {np.shape(up)}"
        )
    with torch.autocast(up.device.type, enabled=False):
        up = up.to(points.dtype)
        return up @ points.T, (up @ frames.view(-1, 3).T).unflatten(1, (-1, 2))


def _linear(inputs: int, outputs: int) -> Linear:
    return Linear(inputs, outputs, bias=False, std=inputs**-0.5)


@ops.shared
def _jet(rank: int) -> ops.Arrays:
    """Least squares from the rises over a ring to the coefficients of x² + y², x, y, x² − y² and 2xy."""
    x, y = mesh.offsets(rank, 1)
    design = np.stack([x * x + y * y, x, y, x * x - y * y, 2 * x * y], axis=-1)
    fit = np.linalg.solve(design.mT @ design, design.mT)
    fit[:, :, 0] -= fit.sum(axis=-1)
    ring, weights = mesh.neighbours(rank, 1), fit.mT * _GAINS
    return ops.Arrays(ring=ring, weights=weights, returning=ops.returning_weights(ring, weights))


@ops.shared
def _jet_rows(rank: int, start: int, stop: int) -> ops.Arrays:
    jet = _jet(rank)
    return mesh.stencil(jet["weights"][..., start:stop].mT, jet["ring"])
