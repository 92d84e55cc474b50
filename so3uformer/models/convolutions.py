"""Stacks of convolutions, which the upright network and its up finder are made of."""

from collections.abc import Sequence

from jaxtyping import Float
from torch import Tensor, nn

from ..nn import Pool, SteeredConv, UprightConv
from ..nn.layer import Layer, along_the_curve


class Convolutions(nn.ModuleList):
    """x ← x + convolution(x), `depth` times, in the curve's order. A change of width has no residual."""

    def __init__(self, rank: int, inputs: int, width: int, depth: int, upright: bool) -> None:
        kind = UprightConv if upright else SteeredConv
        super().__init__(kind(rank, width if n else inputs, width) for n in range(depth))

    def forward(self, x: Tensor, up: Tensor | None = None) -> Tensor:
        for convolution in self:
            y = convolution(x, curve=True) if up is None else convolution(x, up, curve=True)
            x = x + y if x.shape[2] == y.shape[2] else y
        return x


class Encoder(Layer):
    """From a field at `rank` to features at rank 1, through one stage for each width.

    If it is `upright` it is called with some ups for each picture, and gives features for each of them.
    """

    def __init__(self, rank: int, inputs: int, widths: Sequence[int], upright: bool = False) -> None:
        super().__init__(rank, inputs=inputs, step=1 - rank)
        top = len(widths)
        self.shrink = nn.ModuleList(Pool(r) for r in range(rank, top, -1))
        self.pool = nn.ModuleList(Pool(r) for r in range(top, 1, -1))
        self.stages = nn.ModuleList(
            Convolutions(top - s, before, width, 2 if s else 1, upright)
            for s, (before, width) in enumerate(zip((inputs, *widths), widths, strict=False))
        )

    @along_the_curve
    def forward(
        self, x: Float[Tensor, "batch nodes inputs"], ups: Float[Tensor, "batch*n 3"] | None = None
    ) -> Float[Tensor, "batch*n 42 width"]:
        for pool in self.shrink:
            x = pool(x, curve=True)
        if ups is not None:
            x = x[:, None].expand(-1, ups.shape[0] // x.shape[0], -1, -1).flatten(0, 1)
        for s, stage in enumerate(self.stages):
            x = stage(self.pool[s - 1](x, curve=True) if s else x, ups)
        return x
