"""The base of the networks that find up first, and then read the picture along it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from ..nn import Direction, Linear, Vertical
from ..nn.vertical import Edges
from .base import Model, has_trained_gains
from .convolutions import Encoder
from .prediction import CLEAR_UP, Output, is_shown

_DECISIVE = 5  # sharpens the judge's softmax, so that a mixture of two axes is rare
_IN_DOUBT = 0.7  # its best probability at which it is not sure at all


class UpSteps(NamedTuple):
    """How a network came by its up."""

    rough: Float[Tensor, "batch 3"]
    edges: Edges
    candidates: Float[Tensor, "batch n 3"]
    """Both ends of the room's three axes; or, with no judge, the one fitted up."""
    chances: Float[Tensor, "batch n"]
    """The judge's probability for each."""
    up: Float[Tensor, "batch 3"]
    support: Float[Tensor, " batch"]
    """From 0 to 1: how well the edges fix that up."""

    @property
    def sureness(self) -> Float[Tensor, " batch"]:
        """From 0 to 1: how sure the judge is."""
        return ((self.chances.amax(dim=1) - _IN_DOUBT) / (1 - _IN_DOUBT)).clamp(min=0)


class UpFinder(nn.Module):
    """A rough up, at most 1 long."""

    def __init__(self, rank: int, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.encoder, self.vote = Encoder(rank, inputs, widths), Direction(1, widths[-1])

    def forward(self, x: Float[Tensor, "batch nodes inputs"]) -> Float[Tensor, "batch 3"]:
        return self.vote(self.encoder(x))


class UpJudge(nn.Module):
    """How upright a picture looks along each of some ups, as each node of rank 1 sees it.

    Upright convolutions learn this much faster than steered ones learn to point at up.
    """

    def __init__(self, rank: int, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.encoder = Encoder(rank, inputs, widths, upright=True)
        self.score = Linear(widths[-1], 1, bias=False, std=widths[-1] ** -0.5)

    def forward(
        self, x: Float[Tensor, "batch nodes inputs"], ups: Float[Tensor, "batch n 3"]
    ) -> Float[Tensor, "batch n 42"]:
        scores = self.score(self.encoder(x, ups.flatten(0, 1)))
        return scores[..., 0].unflatten(0, (-1, ups.shape[1])).to(ups.dtype)


class UpFirst(Model):
    """Four steps, each of which turns with the picture. A subclass writes the last.

        rough = finder(x)          a small network of steered convolutions
        axes = vertical(x, rough)  the room's three axes, from its straight edges, with nothing learned
        up = judge(x, ±axes)       the one of six along which the room looks most upright
        logits = read(x, up)

    In training `read` is given the true up, and the finder and the judge learn from their own losses.
    """

    trains_along_up = True
    finder: UpFinder | None
    vertical: Vertical | None
    judge: UpJudge | None

    def add_finder(self, widths: Sequence[int], judge_widths: Sequence[int]) -> None:
        """With no widths there is no such part. With no finder, `read` is given no up."""
        rank, inputs = self.config.rank, self.in_channels
        self.finder = UpFinder(rank, inputs, widths) if widths else None
        self.vertical = Vertical(rank) if widths else None
        self.judge = UpJudge(rank, inputs, judge_widths) if widths and judge_widths else None

    @abstractmethod
    def read(
        self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"] | None
    ) -> Float[Tensor, "batch *nodes outputs"]: ...

    def run(self, x: Float[Tensor, "batch nodes channels"], token_map: Tensor | None = None) -> Output:
        """The logits, and up with its confidence for a length."""
        rough = self._guess(x)
        if rough is None:
            return Output(self.read(x, None), None)
        if not self.trusts_up:  # what an untrained finder points at is not the vertical
            return Output(self.read(x, rough.detach()), rough)
        steps = self._settle(x, rough)
        up, confidence = steps.up, steps.sureness * steps.support
        # The last term is zero, and lets a loss on up reach the finder.
        return Output(self.read(x, up), up * confidence[:, None] + (rough - rough.detach()))

    def run_along(self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"]) -> Output:
        """The logits along `up`, or where that is zero along the rough up; and the rough up."""
        rough = self._guess(x)
        along = None if rough is None else up.where(up.any(dim=1, keepdim=True), rough.detach())
        return Output(self.read(x, along), rough)

    def rough_up(self, x: Float[Tensor, "batch nodes channels"]) -> Float[Tensor, "batch 3"] | None:
        """The judge's choice, or zero where it is in doubt."""
        rough = self._guess(x)
        if rough is None or self.judge is None:
            return rough
        steps = self._settle(x, rough)
        return steps.up * (steps.sureness >= CLEAR_UP)[:, None]

    @torch.no_grad()
    def up_steps(self, x: Float[Tensor, "batch nodes channels"]) -> UpSteps:
        """The first three steps, for what `prepare` gives."""
        if (rough := self._guess(x)) is None:
            raise ValueError(f"{self.config.name} was built with infer_up=False, so it finds no up")
        return self._settle(x, rough)

    def up_penalty(
        self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"]
    ) -> Tensor | None:
        """The judge's loss: it must prefer the true up to its opposite and to the room's level axes."""
        if self.judge is None or self.vertical is None:
            return None
        with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
            level = self.vertical.across(self.vertical.votes(self.vertical.edges(x, is_shown(x))), up)
        scores = self.judge(x, torch.cat([up[:, None], -up[:, None], level], dim=1))
        # Each node judges alone too, which makes many lessons of one room.
        return -scores.mean(dim=2).log_softmax(dim=1)[:, 0] - scores.log_softmax(dim=1)[:, 0].mean(dim=1)

    def _guess(self, x: Tensor) -> Tensor | None:
        self.check_input(x)
        return None if self.finder is None else self.finder(x.to(self.dtype))

    @torch.no_grad()
    def _settle(self, x: Tensor, rough: Tensor) -> UpSteps:
        vertical, x, rough = self.vertical, x.to(self.dtype), rough.to(self.dtype)
        assert vertical is not None
        with torch.autocast(x.device.type, enabled=False):
            edges = vertical.edges(x, is_shown(x))
            if self.judge is None:
                up, confidence = vertical.fit(edges, rough)
                return UpSteps(rough, edges, up[:, None], torch.ones_like(up[:, :1]), up, confidence)
            axes = vertical.room_axes(edges, rough)
            ups = torch.cat([axes, -axes], dim=1)
            scores = self.judge(x, ups).mean(dim=2)
            # The best one, but with no jump where two are as good.
            up = ((_DECISIVE * scores).softmax(dim=1)[..., None] * ups).sum(dim=1)
            support = vertical.sufficiency(edges, F.normalize(up, dim=1))
            return UpSteps(rough, edges, ups, scores.softmax(dim=1), up, support)

    def up_parameters(self) -> Iterator[nn.Parameter]:
        for part in self.finder, self.judge:
            yield from () if part is None else part.parameters()

    @property
    def keeps_its_up(self) -> bool:
        return self.finder is not None and has_trained_gains(self.finder)

    @property
    def sharpens_up_at(self) -> int:
        return self.config.rank if self.infers_up else 0
