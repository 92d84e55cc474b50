"""What every layer shares: a rank, a checked input, and a faster order of the nodes inside.

A layer works with the nodes along a space-filling curve, on which neighbours are close in memory. It puts its
input in that order and its output back, unless it is called with `curve=True`, as layers call each other.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from .. import geometry, limits, ops
from . import mesh


class Recomputable:
    """A part of a network that can do without its activations."""

    recompute = False
    """Compute them again in the backward pass, instead of keeping them."""

    def run_or_recompute(self, forward: Callable[..., Tensor], *inputs: Any, **named: Any) -> Tensor:
        if self.recompute and torch.is_grad_enabled():
            return checkpoint(forward, *inputs, use_reentrant=False, preserve_rng_state=False, **named)
        return forward(*inputs, **named)


class Layer(ops.Tables):
    """The base of the layers: a module whose input is a field, (batch, nodes, channels), at `rank`."""

    input_order: Tensor
    input_position: Tensor
    input_ones: Tensor
    output_order: Tensor
    output_position: Tensor
    output_ones: Tensor

    def __init__(
        self, rank: int, *tables: ops.Arrays, inputs: int | None = None, step: int | None = 0
    ) -> None:
        """`inputs` is the number of channels, if fixed. The output is `step` ranks up, or no field."""
        super().__init__(mesh.curve(rank, "input"), mesh.curve(rank + (step or 0), "output"), *tables)
        self.rank, self.nodes, self.gives_field = int(rank), geometry.node_count(rank), step is not None
        self.inputs = None if inputs is None else channels("the number of input channels", inputs)

    def to_curve(self, x: Float[Tensor, "batch nodes *channels"]) -> Float[Tensor, "batch nodes *channels"]:
        """A field at the rank of the input or of the output, from the mesh's order into the curve's."""
        if x.shape[1] == self.nodes:
            return _permute(x, self.input_order, self.input_position, self.input_ones)
        return _permute(x, self.output_order, self.output_position, self.output_ones)

    def to_mesh(self, y: Float[Tensor, "batch nodes *channels"]) -> Float[Tensor, "batch nodes *channels"]:
        """The reverse of `to_curve`."""
        if y.shape[1] == self.nodes:
            return _permute(y, self.input_position, self.input_order, self.input_ones)
        return _permute(y, self.output_position, self.output_order, self.output_ones)

    def check(self, x: Tensor) -> None:
        """The kernels check no bounds, so a wrong shape must stop here."""
        fits = isinstance(x, Tensor) and x.ndim == 3 and x.shape[1] == self.nodes and x.is_floating_point()
        if not fits or self.inputs not in (None, x.shape[2]):
            found = f"{x.dtype} of shape {tuple(x.shape)}" if isinstance(x, Tensor) else type(x).__name__
            raise ValueError(
                f"{type(self).__name__} at rank {self.rank} takes a float tensor of shape (batch, "
                f"{self.nodes}, "
                f"{self.inputs or 'channels'}), not {found}"
            )

    def extra_repr(self) -> str:
        return f"rank={self.rank}"


def along_the_curve(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For a layer's `forward` that is written for the curve's order: have it take and give the mesh's."""

    @wraps(forward)
    def in_either_order(layer: Layer, x: Tensor, *more: Any, curve: bool = False, **named: Any) -> Tensor:
        layer.check(x)
        if not curve:
            x, more = layer.to_curve(x), tuple(_reordered(layer, value) for value in more)
            named = {name: _reordered(layer, value) for name, value in named.items()}
        if isinstance(layer, Recomputable):
            y = layer.run_or_recompute(forward, layer, x, *more, **named)
        else:
            y = forward(layer, x, *more, **named)
        return layer.to_mesh(y) if layer.gives_field and not curve else y

    return in_either_order


def channels(name: str, count: int) -> int:
    return limits.whole_number(name, count, 1, 4 * limits.WIDTH)


def check_up(up: Any, batch: int) -> None:
    if not isinstance(up, Tensor) or up.shape != (batch, 3):
        found = tuple(up.shape) if isinstance(up, Tensor) else type(up).__name__
        raise ValueError(f"up is a tensor of shape ({batch}, 3), one vector for each field, not {found}")


def _reordered(layer: Layer, value: Any) -> Any:
    return layer.to_curve(value) if isinstance(value, Tensor) and value.ndim >= 3 else value


def _permute(x: Tensor, index: Tensor, inverse: Tensor, ones: Tensor) -> Tensor:
    if x.shape[1] != len(index):
        raise ValueError(f"expected a field of {len(index)} nodes, not of shape {tuple(x.shape)}")
    return ops.resample(x.flatten(2), index, ones, inverse, ones).view(x.shape)
