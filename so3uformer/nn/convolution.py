"""Convolutions over each node's ring of neighbours, which need no tangent frame.

Both start from the jet: a quadratic fitted to the ring. For each channel it has a Laplacian, a gradient g¹
and a traceless Hessian g², the last two as complex numbers. Turning the frame by γ multiplies g^m by
e^(−imγ). They build on harmonic networks (Worrall et al.) and on differential operators on the icosphere
(Jiang et al.).
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from .. import ops
from . import mesh
from .dense import LayerNorm, Linear, SphereNorm
from .layer import Layer, Recomputable, along_the_curve, channels, check_up

_FEWEST_MIXES = 16


class SteeredConv(Layer, Recomputable):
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
        super().__init__(rank, inputs=inputs)
        self.mirror = bool(mirror)
        self.narrow, width = _narrowing(inputs, outputs)
        mixes = max(outputs // 2, _FEWEST_MIXES)
        self.laplacian, self.g1, self.g2 = map(ops.SparseMap, mesh.jet_parts(rank))
        self.mix1, self.mix2 = (_linear(width, 2 * mixes) for _ in range(2))
        self.out = _linear(2 * width + (2 if mirror else 5) * mixes, outputs)
        self.norm = SphereNorm(outputs)

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch nodes inputs"]) -> Float[Tensor, "batch nodes outputs"]:
        x = self.narrow(x)
        a1_b1, a2_b2 = self.mix1(self.g1(x)), self.mix2(self.g2(x))  # two rows a node: real and imaginary
        products = ops.steered_products(a1_b1.unflatten(1, (-1, 2)), a2_b2.unflatten(1, (-1, 2)), self.mirror)
        return self.norm(self.out(torch.cat([x, self.laplacian(x), products], dim=2)), gelu=True)

    def extra_repr(self) -> str:
        return f"rank={self.rank}, mirror={self.mirror}"


class UprightConv(Layer, Recomputable):
    """A convolution along a given up, called as `layer(x, up)`. With u the unit uphill direction at a node,

        y = GELU(norm(W·[x, Δx, Re(conj(u)·g¹), Re(conj(u²)·g²), |Im(conj(u)·g¹)|] + a·(up·p) + b))

    u fades to 0 at the poles of up, and the norm is over each node's channels. If x and up turn together, y
    turns with them, under all 120 symmetries: a mirror only negates the slope across u.

    >>> UprightConv(2, inputs=3, outputs=16)(torch.rand(1, 162, 3), torch.tensor([[0.0, 0, 1]])).shape
    torch.Size([1, 162, 16])
    """

    axes: Float[Tensor, "nodes 3 3"]
    ring: Int[Tensor, "nodes 7"]
    weights: Float[Tensor, "nodes 7 5"]
    returning: Float[Tensor, "nodes 7 5"]

    def __init__(self, rank: int, inputs: int, outputs: int) -> None:
        super().__init__(rank, mesh.axes(rank), mesh.jet(rank), mesh.returning_jet(rank), inputs=inputs)
        self.narrow, width = _narrowing(inputs, outputs)
        if outputs < 2:
            raise ValueError("an UprightConv needs 2 or more outputs, since it normalises over them")
        # The norm undoes the weights' size, so small ones only turn faster at a given learning rate.
        self.out = Linear(5 * width, outputs, bias=False, std=0.4 * (5 * width) ** -0.5)
        self.a_b = nn.Parameter(0.12 * torch.randn(outputs, 2))
        self.norm = LayerNorm(outputs)

    @along_the_curve
    def forward(
        self, x: Float[Tensor, "batch nodes inputs"], up: Float[Tensor, "batch 3"]
    ) -> Float[Tensor, "batch nodes outputs"]:
        check_up(up, x.shape[0])
        weight, jet = torch.cat([self.out.weight, self.a_b], dim=1), (self.ring, self.weights, self.returning)
        return self.norm(ops.upright_convolution(self.narrow(x), up, weight, self.axes, *jet), gelu=True)


def _narrowing(inputs: int, outputs: int) -> tuple[nn.Module, int]:
    """A jet of more channels than come out would be wasted. Returns the layer before it, and its width."""
    if inputs > channels("the number of output channels", outputs):
        return _linear(inputs, outputs), outputs
    return nn.Identity(), inputs


def _linear(inputs: int, outputs: int) -> Linear:
    return Linear(inputs, outputs, bias=False, std=inputs**-0.5)
