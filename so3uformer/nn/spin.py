"""Convolutions that carry directions from layer to layer, and not only numbers.

A feature of spin m is a complex number at each node, which turning the node's frame by γ multiplies by
e^(−imγ): spin 1 is an arrow, and spin 2 a line with no head. A spin field of width C is a field of 5·C
channels: C scalars, then the real and the imaginary parts of C arrows, and of C lines. Only these layers can
read it. They build on gauge-equivariant mesh CNNs (de Haan et al.) and spin-weighted spherical CNNs (Esteves
et al.).
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import geometry, limits, ops
from .dense import LayerNorm, Linear
from .layer import Layer, Recomputable, along_the_curve, channels
from .spin_tables import DIRECTIONS, ROWS, SPINS, Window, directions, terms

_SAME_RANK, _DOWN = (Window(1, 0.55),), (Window(2, 0.9),)
_TWO_SCALES = Window(2, 0.7), Window(3, 1.3)
_SOFT = 1e-3  # keeps the gradient of a size finite at 0


class _SpinLayer(Layer, Recomputable):
    def __init__(
        self,
        rank: int,
        inputs: int,
        outputs: int,
        step: int,
        windows: tuple[Window, ...],
        rows: int,
        mirror: bool,
    ) -> None:
        rank = limits.whole_number("the rank of a spin layer", rank, 1 - step, limits.MODEL_RANK)
        super().__init__(rank, inputs=rows * channels("the input width", inputs), step=step)
        self.width, self.outputs, self.mirror = (
            int(inputs),
            channels("the output width", outputs),
            bool(mirror),
        )
        maps = [ops.SparseMap(terms(rank, step, windows, spin, rows == 1, self.mirror)) for spin in SPINS]
        self.terms, self.output_nodes = nn.ModuleList(maps), geometry.node_count(rank + step)
        counts = [len(one.index) // self.output_nodes * inputs for one in maps]
        self.mixes = nn.ModuleList(
            Linear(count // (2 if spin and mirror else 1), outputs, bias=False, std=0.4 * count**-0.5)
            for spin, count in zip(SPINS, counts, strict=True)
        )
        # Where a picture is blank the norm would otherwise divide by nothing.
        self.bias = nn.Parameter(0.05 * torch.randn(outputs))
        self.to_directions, self.to_spins = (ops.SparseMap(directions(rank + step, b)) for b in (False, True))
        self.norm = LayerNorm(outputs)

    @along_the_curve
    def forward(self, x: Float[Tensor, "batch nodes inputs"]) -> Float[Tensor, "batch nodes 5*outputs"]:
        rows = x.reshape(x.shape[0], -1, self.width)
        mixed = [
            ops.linear(
                self._by_node(found(rows)), self._real_matrix(spin, mix.weight), None if spin else self.bias
            )
            for spin, found, mix in zip(SPINS, self.terms, self._mixes, strict=True)
        ]
        y = self._by_node(self.to_directions(self._by_row(torch.cat(mixed, dim=2))))
        y = ops.layer_norm(y, *(p.repeat(DIRECTIONS) for p in (self.norm.weight, self.norm.bias)), gelu=True)
        return self._by_node(self.to_spins(self._by_row(y)))

    def _real_matrix(self, spin: int, weight: Tensor) -> Tensor:
        """Multiplication by a + ib, on real parts followed by imaginary ones. A mirror allows no b."""
        if not spin:
            return weight
        a, b = (weight, torch.zeros_like(weight)) if self.mirror else weight.chunk(2, dim=1)
        return torch.cat([torch.cat([a, -b], dim=1), torch.cat([b, a], dim=1)])

    @property
    def _mixes(self) -> list[Linear]:
        return [mix for mix in self.mixes if isinstance(mix, Linear)]

    def _by_node(self, rows: Tensor) -> Tensor:
        return rows.reshape(rows.shape[0], self.output_nodes, -1)

    def _by_row(self, y: Tensor) -> Tensor:
        return y.reshape(y.shape[0], -1, self.outputs)

    def extra_repr(self) -> str:
        return f"rank={self.rank}, {self.width} -> {self.outputs}, mirror={self.mirror}"


class SpinConv(_SpinLayer):
    """From a spin field of width `inputs` to one of width `outputs`, one rank lower if `down`.

        1. Carry each neighbour's features into the node's frame, and fit a quadratic to them. Its value and
           Laplacian keep the spin, its gradient changes it by 1, and its Hessian by 2.
        2. Mix the terms of each spin with complex weights. That commutes with turning the frame.
        3. Read the five rows as a function of direction, y(α) = y₀ + Re(y₁·e^(−iα)) + Re(y₂·e^(−2iα)).
           Apply norm and GELU in ten directions, and keep the first five Fourier terms again.

    Args:
        mirror: If True the weights are real, and it keeps all 120 symmetries of the mesh. If False it keeps
            the 60 rotations alone, and can tell b from d.

    >>> SpinConv(2, inputs=4, outputs=8, down=True)(torch.rand(1, 162, 5 * 4)).shape
    torch.Size([1, 42, 40])
    """

    def __init__(
        self, rank: int, inputs: int, outputs: int, *, down: bool = False, mirror: bool = True
    ) -> None:
        super().__init__(rank, inputs, outputs, -bool(down), _DOWN if down else _SAME_RANK, ROWS, mirror)


class SpinStem(_SpinLayer):
    """A `SpinConv` from an ordinary field to a spin field one rank lower, with fits at two scales.

    >>> SpinStem(3, inputs=1, outputs=8)(torch.rand(1, 642, 1)).shape
    torch.Size([1, 162, 40])
    """

    def __init__(self, rank: int, inputs: int, outputs: int, *, mirror: bool = True) -> None:
        super().__init__(rank, inputs, outputs, -1, _TWO_SCALES, 1, mirror)


class SpinSizes(nn.Module):
    """From a spin field to an ordinary one, by dropping the directions: [y₀, |y₁|, |y₂|].

    >>> SpinSizes()(torch.rand(1, 162, 5 * 8)).shape
    torch.Size([1, 162, 24])
    """

    def forward(self, x: Float[Tensor, "batch nodes 5*width"]) -> Float[Tensor, "batch nodes 3*width"]:
        if x.shape[-1] % ROWS:
            raise ValueError(f"a spin field has 5·width channels, not {x.shape[-1]}")
        scalars, *parts = x.chunk(ROWS, dim=-1)
        sizes = ((a.square() + b.square() + _SOFT).sqrt() for a, b in (parts[:2], parts[2:]))
        return torch.cat([scalars, *sizes], dim=-1)
