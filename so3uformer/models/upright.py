"""The network that finds up first, and then convolves along it."""

from jaxtyping import Float
from torch import Tensor, nn

from ..nn import AreaMean, GuidedLift, Lift, Linear, Pool
from .convolutions import Convolutions
from .up_first import UpFirst
from .upright_config import UprightConfig, upright_preset


class UprightNet(UpFirst):
    """A U-Net of upright convolutions. With its up finder, it keeps the mesh's 120 symmetries."""

    kind = "upright"
    config_type = UprightConfig
    config: UprightConfig

    def __init__(self, config: UprightConfig | None = None) -> None:
        super().__init__()
        self.config = config = config or upright_preset("tiny", {})
        rank, upright = config.rank, config.infer_up
        widths = (config.widths[0] if config.depths[0] else config.in_channels, *config.widths[1:])
        inputs, self.last = (config.in_channels, *widths), 0 if config.decoder_depths[0] else 1

        self.add_finder(config.finder_widths if upright else (), config.judge_widths)
        self.pool = nn.ModuleList(Pool(rank - s) for s in range(len(widths) - 1))
        self.encoder = nn.ModuleList(
            Convolutions(rank - s, inputs[s], widths[s], depth, upright)
            for s, depth in enumerate(config.depths)
        )
        self.decoder = nn.ModuleList(
            _Rise(rank - s, widths[s + 1], widths[s], depth, upright)
            for s, depth in enumerate(config.decoder_depths)
            if depth
        )
        # Wild first answers do a softmax no harm, unlike a square or an exponential.
        spread = widths[self.last] ** -0.5 * (1 if config.classes else 0.1)
        self.head = Linear(widths[self.last], self.task.outputs, std=spread)
        self.to_nodes = GuidedLift(rank - 1, widths[0]) if self.last and self.task.per_node else None
        self.mean = None if self.task.per_node else AreaMean(rank - self.last)

    def read(
        self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"] | None
    ) -> Float[Tensor, "batch *nodes outputs"]:
        *skips, x = self._encode(x, up)
        for rise, skip in reversed(list(zip(self.decoder, skips[self.last :], strict=True))):
            x = rise(x, skip, up)
        if self.mean is not None:
            return self.head(self.mean(x, curve=True))
        logits = self.head(x) if self.to_nodes is None else self.to_nodes(self.head(x), skips[0], curve=True)
        return self._pools[0].to_mesh(logits)

    def encode(
        self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"] | None
    ) -> list[Float[Tensor, "batch _ _"]]:
        """The encoder alone, with gradients: each stage's features in the mesh's order, finest first."""
        self.check_input(x)
        pools = self._pools
        return [pool.to_mesh(y) for pool, y in zip([pools[0], *pools], self._encode(x, up), strict=True)]

    def _encode(self, x: Tensor, up: Tensor | None) -> list[Tensor]:
        """Inside the network the nodes stay in the curve's order."""
        x, features = self._pools[0].to_curve(x.to(self.dtype)), []
        for s, stage in enumerate(self.encoder):
            features.append(x := stage(self.pool[s - 1](x, curve=True) if s else x, up))
        return features

    @property
    def _pools(self) -> list[Pool]:
        return [pool for pool in self.pool if isinstance(pool, Pool)]

    @property
    def in_channels(self) -> int:
        return self.config.in_channels


class _Rise(nn.Module):
    """A stage of the decoder: convolutions(skip + lift(W·x))."""

    def __init__(self, rank: int, inputs: int, width: int, depth: int, upright: bool) -> None:
        super().__init__()
        self.narrow, self.lift = Linear(inputs, width, bias=False, std=inputs**-0.5), Lift(rank - 1)
        self.convolutions = Convolutions(rank, width, width, depth, upright)

    def forward(self, x: Tensor, skip: Tensor, up: Tensor | None) -> Tensor:
        return self.convolutions(skip + self.lift(self.narrow(x), curve=True), up)
