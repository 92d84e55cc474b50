"""The distance to the first surface along each node's ray."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from .losses import Loss, Sums
from .regression import Regression

_TYPICAL = 2.0  # metres, at an output of 0
_LARGEST_OUTPUT = 6.0  # 800 m: beyond it a wild step would overflow
_BEND = 0.2  # of a panorama's largest error, where BerHu turns from linear to square
_CLOSE = 1.25


@dataclass(frozen=True)
class Depth(Regression):
    """Metres at each node, trained by the BerHu loss. The network's one output is log(depth / 2 m).

    It is scored over all nodes with a depth: MAE and RMSE in metres, the mean relative error MRE, and delta1,
    the percentage that is right within a factor of 1.25. A target of NaN, infinity or 0 is none. `Rooms` and
    `Stanford2D3D` give this task their depths in place of their labels.
    """

    outputs: int = field(default=1, init=False)

    metric = "MAE"

    def targets(self, y: Tensor, nodes: int) -> Float[Tensor, "batch nodes 1"]:
        y = super().targets(y, nodes)
        return y.where((y > 0) & y.isfinite(), torch.nan)

    def losses(self) -> Mapping[str, Loss]:
        return {"berhu": lambda outputs, targets: berhu(self.decide(outputs), targets)}

    def decide(self, outputs: Tensor) -> Float[Tensor, "batch nodes 1"]:
        exact = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        return _TYPICAL * exact.clamp(max=_LARGEST_OUTPUT).exp()

    def tally(self, answers: Tensor, targets: Tensor, areas: Tensor) -> Float[Tensor, "5"]:
        ratio = answers.double() / targets
        relative, close = (ratio - 1).abs().nansum(), (ratio.log().abs() < np.log(_CLOSE)).sum()
        return torch.cat([super().tally(answers, targets, areas), torch.stack([relative, close])])

    def scores(self, tally: np.ndarray) -> dict[str, float]:
        usual, (relative, close) = super().scores(tally), tally[3:] / (tally[2] or np.nan)
        return {
            "MAE": usual["MAE"],
            "MRE": float(relative),
            "RMSE": usual["RMSE"],
            "delta1": 100 * float(close),
        }


def berhu(depths: Float[Tensor, "batch nodes 1"], targets: Float[Tensor, "batch nodes 1"]) -> Sums:
    """The reverse Huber loss (Laina et al. 2016): |e| up to c, and (e² + c²)/2c beyond.

    Each panorama has its own c, so the loss does not depend on how a batch is split.
    """
    known = ~targets.isnan()
    errors = (depths - targets.nan_to_num()).abs() * known
    bend = (_BEND * errors.detach().amax(dim=1, keepdim=True)).clamp(min=1e-6)
    return Sums.mean((errors + (errors - bend).clamp(min=0).square() / (2 * bend)).sum(), known.sum())
