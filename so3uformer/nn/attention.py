"""The paper's attention, and the transformer block round it."""

import math
from typing import Any, Literal

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from .. import limits, ops
from . import mesh
from .bias import ChartBias, GaugeBias, PositionBias
from .dense import LayerNorm, Linear
from .layer import Layer, Recomputable, along_the_curve

_BIASES = {"gauge": GaugeBias, "chart": ChartBias}


class Attention(Layer):
    """Cosine attention over the nodes within `rings` edges, at twice the width of the field (Eqs. 2 to 6).

        q_i, k_j, v_j = W_q·x_i, W_k·x_j, W_v·x_j, with q and k scaled to length 1      (Eq. 2)
        logit_ij = τ·⟨q_i, k_j⟩ + b_ij + log ω_j                                        (Eqs. 3 to 5)
        y_i = W_o·Σ_j softmax_j(logit_ij)·v_j                                           (Eq. 6)

    Args:
        bias: b_ij. "gauge" is Eq. 13, "chart" is SphereUFormer's, and None is none. Or any module that,
            called with nothing, gives (heads, nodes, K) for the edges of `icosphere(rank).neighbours(rings)`.
            It is the attribute `bias`, which can be replaced.
        quadrature: Whether to add log ω_j.
        latitude: Give the queries and keys SphereUFormer's code of latitude, which ties them to gravity.
        directed: Take a second argument, (batch, nodes, 2, heads): where each head looks, as east and north.

    >>> layer = Attention(2, width=16, heads=2)
    >>> layer(torch.rand(1, 162, 16)).shape
    torch.Size([1, 162, 16])
    >>> layer.bias = GaugeBias(2, heads=2, order=4, pooled=4)
    """

    neighbours: Int[Tensor, "nodes K"]
    slots: Int[Tensor, "nodes K"]
    log_area: Float[Tensor, "nodes K"]
    offsets: Float[Tensor, "2 nodes K"]
    latitude_code: Float[Tensor, "nodes 32"]

    def __init__(
        self,
        rank: int,
        width: int,
        heads: int,
        *,
        rings: int = 2,
        bias: Literal["gauge", "chart"] | nn.Module | None = "gauge",
        quadrature: bool = True,
        latitude: bool = False,
        directed: bool = False,
    ) -> None:
        tables = [mesh.neighbourhoods(rank, limits.whole_number("rings", rings, 1, limits.RINGS), quadrature)]
        tables += [mesh.latitude_code(rank)] if latitude else []
        tables += [mesh.tangent_offsets(rank, rings)] if directed else []
        super().__init__(rank, *tables, inputs=width)
        if 2 * width % limits.whole_number("heads", heads, 1, 2 * width):
            raise ValueError(
                f"the number of heads must divide twice the width, and {heads} does not divide {2 * width}"
            )
        if not (bias is None or isinstance(bias, nn.Module) or bias in _BIASES):
            raise ValueError(f"bias is 'gauge', 'chart', a module or None, not {bias!r}")
        self.heads, self.rings, self.quadrature, self.directed = int(heads), int(rings), quadrature, directed
        self.qkv = Linear(width, 6 * width)
        self.out = Linear(2 * width, width)
        self.log_scale = nn.Parameter(torch.full((heads,), math.log(10)))
        self.bias = _BIASES[bias](rank, heads, rings=rings) if isinstance(bias, str) else bias
        self.latitude = Linear(mesh.LATITUDE_FEATURES, 4 * width, bias=False) if latitude else None

    @along_the_curve
    def forward(
        self,
        x: Float[Tensor, "batch nodes width"],
        direction: Float[Tensor, "batch nodes 2 heads"] | None = None,
    ) -> Float[Tensor, "batch nodes width"]:
        offsets = self.offsets if self.directed and direction is not None else None
        y = ops.neighbourhood_attention(
            self.project(x), self.scale(), self.edge_bias(), self.neighbours, self.slots, direction, offsets
        )
        return self.out(y.flatten(2))

    def project(self, x: Float[Tensor, "batch nodes width"]) -> Float[Tensor, "batch nodes 3 heads d"]:
        """Queries, keys and values in one product. The latitude encoding reaches only the first two."""
        if self.latitude is None:
            return self.qkv(x).unflatten(2, (3, self.heads, -1))
        x = torch.cat([x, self.latitude_code.to(x.dtype).expand(x.shape[0], -1, -1)], dim=2)
        weight = torch.cat(
            [self.qkv.weight, F.pad(self.latitude.weight, (0, 0, 0, len(self.qkv.weight) // 3))], dim=1
        )
        return ops.linear(x, weight, self.qkv.bias).unflatten(2, (3, self.heads, -1))

    def scale(self) -> Float[Tensor, " heads"]:
        """τ of Eq. 4."""
        return self.log_scale.clamp(max=math.log(100)).exp()

    def edge_bias(self) -> Float[Tensor, "heads nodes K"]:
        """b_ij + log ω_j, in the curve's order."""
        shape = (self.heads, *self.neighbours.shape)
        if self.bias is None:
            return self.log_area.expand(shape)
        is_ours = isinstance(self.bias, PositionBias) and type(self.bias).forward is PositionBias.forward
        if is_ours and (self.bias.rank, self.bias.rings) == (self.rank, self.rings):
            return self.bias(self.log_area).expand(shape)
        bias = self.bias()
        if bias.shape not in (shape, (1, *shape[1:]), shape[1:]):
            raise ValueError(
                f"this layer's bias must give (heads, nodes, K) = {shape}, not {tuple(bias.shape)}"
            )
        return bias.expand(shape).index_select(1, self.input_order[:, 0]) + self.log_area

    def extra_repr(self) -> str:
        return f"rank={self.rank}, heads={self.heads}, rings={self.rings}, quadrature={self.quadrature}"


class Block(Layer, Recomputable):
    """The paper's transformer block. `options` are those of `Attention`.

        x ← x + attention(norm(x))
        x ← x + mlp(norm(x))

    >>> Block(2, width=16, heads=2, bias=None)(torch.rand(1, 162, 16)).shape
    torch.Size([1, 162, 16])
    """

    def __init__(self, rank: int, width: int, heads: int, **options: Any) -> None:
        super().__init__(rank, inputs=width)
        self.norm1 = LayerNorm(width)
        self.attention = Attention(rank, width, heads, **options)
        self.norm2 = LayerNorm(width)
        self.expand = Linear(width, 4 * width)
        self.contract = Linear(4 * width, width)

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch nodes width"]) -> Float[Tensor, "batch nodes width"]:
        x = x + self.attention(self.norm1(x), curve=True)
        return x + self.mlp(self.norm2(x))

    def mlp(self, x: Float[Tensor, "batch nodes width"]) -> Float[Tensor, "batch nodes width"]:
        return self.contract(self.expand(x, gelu=True))
