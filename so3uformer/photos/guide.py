"""A first, cheap estimate of up that owes nothing to the backbone."""

from jaxtyping import Float
from torch import Tensor, nn

from ..integrity import checksum
from ..models.files import bundled_names, load
from ..nn import Pool


class Guide(nn.Module):
    """A bundled network's up, for a picture of that network's rank or a finer one.

    The network is neither trained nor saved with this module. A file records its name and its checksum.
    """

    def __init__(self, name: str, rank: int) -> None:
        super().__init__()
        if name not in bundled_names() or name == "photo":
            raise ValueError(f"its guide is {name!r}, which is not bundled; upgrade so3uformer to read it.")
        network = load(name)
        if not network.infers_up or network.config.rank > rank:
            raise ValueError(f"A photo model's guide must infer up, at rank {rank} or lower.")
        self.name, self.checksum = name, checksum(network.state_dict())
        self.pool = nn.Sequential(*map(Pool, range(rank, network.config.rank, -1)))
        self._network = (network,)  # in a tuple, a module is not registered

    def forward(self, x: Float[Tensor, "batch nodes 3"]) -> Float[Tensor, "batch 3"]:
        (network,) = self._network
        if (network.device, network.dtype) != (x.device, x.dtype):
            network.to(x)
        up = network.rough_up(self.pool(x))
        assert up is not None
        return up
