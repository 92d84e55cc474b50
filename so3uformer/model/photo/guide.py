"""A first, cheap estimate of up that owes nothing to the backbone."""

from collections.abc import Callable
from typing import Self

from jaxtyping import Float
from torch import Tensor, nn

from ... import geometry, ops
from ..network import SO3UFormer


class Guide(nn.Module):
    """A trained steered network's up, for a picture of that network's rank or a finer one.

    The network follows this module's device, but is neither trained nor saved with it.
    """

    def __init__(self, network: SO3UFormer, rank: int) -> None:
        super().__init__()
        if not network.config.infer_up or network.config.rank > rank:
            raise ValueError(f"A photo model's guide must infer up, at rank {rank} or lower.")
        ranks = range(rank, network.config.rank, -1)
        self.pool = nn.Sequential(*(ops.SparseMap(geometry.symmetric_pool(fine)) for fine in ranks))
        self._network = (network,)  # in a tuple, a module is not registered

    def forward(self, x: Float[Tensor, "batch nodes 3"]) -> Float[Tensor, "batch 3"]:
        up = self._network[0].run(self.pool(x)).up
        assert up is not None
        return up

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._network[0]._apply(fn)
        return super()._apply(fn, recurse)
