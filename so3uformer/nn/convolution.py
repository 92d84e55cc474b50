"""Convolutions over each node's ring of neighbours, which need no tangent frame.

Both start from the jet: a quadratic fitted to the ring. For each channel it has a Laplacian, a gradient g¹
and a traceless Hessian g², the last two as complex numbers. Turning the frame by γ multiplies g^m by
e^(−imγ). They build on harmonic networks (Worrall et al.) and on differential operators on the icosphere
(Jiang et al.).
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from .. import ops
from . import mesh
from .dense import Linear, SphereNorm
from .layer import Layer, Recomputable, along_the_curve, channels

_GAINS = (2, 1.5, 1.5, 1.5, 1.5)  # which bring the jet's five terms to about the size of the field
_FEWEST_MIXES = 16
_FLAT = 1e-3  # ε: the square of the slope below which a field has no direction
_NEAR_POLE = 0.02  # the square of the sine below which uphill fades


class Complex(NamedTuple):
    """Two real tensors, since bfloat16 and ONNX have no complex numbers."""

    re: Tensor
    im: Tensor

    def mixed(self, linear: nn.Module) -> "Complex":
        return Complex(linear(self.re), linear(self.im))

    def against(self, other: "Complex") -> Tensor:
        """Re(conj(other)·self)"""
        return other.re * self.re + other.im * self.im

    def across(self, other: "Complex") -> Tensor:
        """Im(conj(other)·self), which a mirror negates."""
        return other.re * self.im - other.im * self.re

    def squared(self) -> "Complex":
        return Complex(self.re * self.re - self.im * self.im, 2 * self.re * self.im)

    def unit(self, epsilon: float) -> "Complex":
        """z/√(|z|² + ε)"""
        inverse = (self.against(self) + epsilon).rsqrt()
        return Complex(self.re * inverse, self.im * inverse)


class _JetConv(Layer, Recomputable):
    """A Linear over the field, its Laplacian and some more terms, then a norm over the sphere, then GELU."""

    def __init__(self, rank: int, inputs: int, outputs: int, *tables: ops.Arrays) -> None:
        super().__init__(rank, *tables, inputs=inputs)
        self.width = min(inputs, channels("the number of output channels", outputs))
        self.mixes = max(outputs // 2, _FEWEST_MIXES)
        self.narrow = _linear(inputs, outputs) if inputs > outputs else nn.Identity()
        self.fit = ops.SparseMap(_jet(rank))
        self.norm = SphereNorm(outputs)

    def jet(self, x: Float[Tensor, "batch nodes inputs"]) -> tuple[Tensor, Tensor, Complex, Complex]:
        """The field, narrowed to at most the outputs' width, with its Laplacian, g¹ and g²."""
        x = self.narrow(x)
        laplacian, *parts = self.fit(x).unflatten(1, (-1, len(_GAINS))).unbind(2)
        return x, laplacian, Complex(*parts[:2]), Complex(*parts[2:])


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
        self.a1, self.b1, self.a2, self.b2 = (_linear(self.width, self.mixes) for _ in range(4))
        self.out = _linear(2 * self.width + (2 if mirror else 5) * self.mixes, outputs)

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch nodes inputs"]) -> Float[Tensor, "batch nodes outputs"]:
        x, laplacian, g1, g2 = self.jet(x)
        a1, b1 = g1.mixed(self.a1), g1.mixed(self.b1).unit(_FLAT)
        a2, b2 = g2.mixed(self.a2), g2.mixed(self.b2).unit(_FLAT)
        terms = [x, laplacian, a1.against(b1), a2.against(b2)]
        if not self.mirror:
            terms += [a1.across(b1), a2.across(b2), a2.across(b1.squared())]
        return F.gelu(self.norm(self.out(torch.cat(terms, dim=2))))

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

    def __init__(self, rank: int, inputs: int, outputs: int) -> None:
        super().__init__(rank, inputs, outputs, mesh.surface(rank))
        self.sideways = _linear(self.width, self.mixes)
        self.out = _linear(4 * self.width + 1 + self.mixes, outputs)

    @along_the_curve
    def forward(
        self, x: Float[Tensor, "batch nodes inputs"], up: Float[Tensor, "batch 3"]
    ) -> Float[Tensor, "batch nodes outputs"]:
        x, laplacian, g1, g2 = self.jet(x)
        height, uphill = local_up(up, self.points, self.frames, x.shape[0])
        u = Complex(*(part.to(x.dtype) for part in Complex(*uphill.split(1, dim=2)).unit(_NEAR_POLE)))
        terms = [x, laplacian, g1.against(u), g2.against(u.squared()), height[..., None].to(x.dtype)]
        terms.append(self.sideways(g1.across(u)).abs())
        return F.gelu(self.norm(self.out(torch.cat(terms, dim=2))))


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
    return mesh.stencil(fit * np.array(_GAINS)[:, None], mesh.neighbours(rank, 1))
