"""Direction, taken from the picture instead of from the coordinates."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import geometry, ops
from ..nn import Block, Linear, mesh
from ..nn.layer import along_the_curve

SCALARS = 8
PRODUCTS = 16


class SteeredBlock(Block):
    """A block whose heads each look in a direction: one that the features give, or uphill, or their sum."""

    def __init__(
        self, rank: int, width: int, heads: int, *, steering: bool, sees_up: bool, **options: Any
    ) -> None:
        super().__init__(rank, width, heads, directed=True, **options)
        self.steering = Steering(rank, width, heads, self.attention.rings) if steering else None
        # Heads start out looking in different directions, from downhill to uphill.
        self.uphill = nn.Parameter(torch.linspace(-1, 1, heads)) if sees_up else None

    @along_the_curve
    def forward(
        self, x: Float[Tensor, "batch nodes width"], uphill: Float[Tensor, "batch nodes 2"] | None = None
    ) -> Float[Tensor, "batch nodes width"]:
        normed, direction = self.norm1(x), None
        if self.steering is not None:
            products, direction = self.steering(normed)
            x = x + products
        if self.uphill is not None and uphill is not None:
            towards_up = uphill[..., None] * self.uphill
            direction = towards_up if direction is None else direction + towards_up
        x = x + self.attention(normed, direction, curve=True)
        return x + self.mlp(self.norm2(x))


class Steering(nn.Module):
    """Turns the angular moments g¹ and g² of a few learned scalars into terms that need no frame.

    Turning a node's frame by γ multiplies g^m by e^(-imγ), and so it does any real, bias-free mix of them.
    That cancels in Re(conj(A·g^m)·(B·g^m)), and in a head's logit Re(conj(d)·z_ij) with d a mix of g¹.
    """

    def __init__(self, rank: int, width: int, heads: int, rings: int) -> None:
        super().__init__()
        self._moments = ops.SparseMap(_moments(rank, rings))
        # The products are quadratic, so with the usual small weights they would hardly start to learn.
        self.scalars = Linear(width, SCALARS, bias=False, std=width**-0.5)
        self.factors = nn.Parameter(torch.randn(2, 2, PRODUCTS, SCALARS) * SCALARS**-0.5)
        self.direction = nn.Parameter(torch.randn(heads, SCALARS) * SCALARS**-0.5)
        self.out = Linear(2 * PRODUCTS, width, bias=False)

    def forward(
        self, x: Float[Tensor, "batch nodes width"]
    ) -> tuple[Float[Tensor, "batch nodes width"], Float[Tensor, "batch nodes 2 heads"]]:
        """The invariant products and each head's direction, for a field in the curve's order."""
        g = self._moments(self.scalars(x)).view(*x.shape[:2], 2, 2 * SCALARS)  # (real, imaginary) × (g¹, g²)
        left, right = (ops.linear(g, torch.block_diag(*factor)) for factor in self.factors)
        # Repeating the weights adds each product's real·real and imaginary·imaginary halves.
        products = ops.linear((left * right).flatten(2), self.out.weight.repeat(1, 2))
        return products, ops.linear(g, nn.functional.pad(self.direction, (0, SCALARS)))


@ops.shared
def _moments(rank: int, rings: int) -> ops.Arrays:
    """g_i^m = Σ_j w_ij (z_ij^m - Σ_k w_ik z_ik^m) s_j, with w_ij ∝ ω_j exp(-|z_ij|²/2).

    Each node has four rows: the real parts for m = 1 and 2, then the imaginary parts.
    """
    sphere, neighbours = geometry.icosphere(rank), mesh.neighbours(rank, rings)
    x, y = mesh.tangent_offsets(rank, rings)["offsets"]
    w = sphere.area_weights[sphere.curve_order][neighbours] * np.exp(-(x * x + y * y) / 2) * (neighbours >= 0)
    w = (w / w.sum(axis=1, keepdims=True))[:, None]
    powers = np.stack([x, x * x - y * y, y, 2 * x * y], axis=1)
    return mesh.stencil(w * (powers - (w * powers).sum(axis=2, keepdims=True)), neighbours)
