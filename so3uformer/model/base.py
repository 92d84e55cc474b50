"""What every network shares: prediction, a new class list, and what is known of its training."""

import copy
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor, nn

from .prediction import Prediction, predict


class Output(NamedTuple):
    logits: Float[Tensor, "batch nodes classes"]
    up: Float[Tensor, "batch 3"] | None
    """At most 1 long, and short where the picture has no clear up. None unless the model infers it."""


class Model(nn.Module, ABC):
    """A network from the nodes of one icosphere to class logits. Its last layer is `head`."""

    config: Any
    head: Any
    origin = "as given"
    """Which weights these are, in words, for a report."""
    trusts_up = True
    """False once it has been trained with no true up, after which its guess is not reported."""
    left_run: tuple[str, str] | None = None
    """The run folder that last trained this object, and the checksum of the weights that it left."""

    @abstractmethod
    def run(self, x: Float[Tensor, "batch nodes 3"], token_map: Any = None) -> Output:
        """The logits and the inferred up, from normalised colours."""

    def predict(self, rgb: Any) -> Prediction:
        """Labels, logits and up for colours in [0, 1] of shape (batch, nodes, 3) or (nodes, 3)."""
        return predict(self, self.run, rgb)

    def up_parameters(self) -> Iterator[nn.Parameter]:
        """Those on which the inferred up depends."""
        return iter(())

    @property
    def is_trained(self) -> bool:
        """Whether the weights have been trained, by whatever loop: a norm's gains start at exactly 1."""
        norms = (m for m in self.modules() if isinstance(m, nn.LayerNorm | nn.GroupNorm))
        return any(bool((norm.weight != 1).any()) for norm in norms if norm.weight is not None)

    @property
    def has_new_classes(self) -> bool:
        """Whether `with_classes` has added a class that has not been trained since."""
        return not self.head.weight.flatten(1).any(dim=1).all()

    def with_classes(self, classes: Sequence[str], ignore_index: int | None = None) -> Self:
        """A copy for another class list. A class keeps its weights if its name matches, whatever the case.

        The head can be trained, and any other parameter stays frozen if it was.
        """
        config = dataclasses.replace(self.config, classes=classes, ignore_index=ignore_index)
        old = list(enumerate(self.config.classes))
        rows = {name.casefold(): row for row, name in old} | {name: row for row, name in old}
        # A new class starts at zero, so that the same call again gives the same weights, and can resume.
        sources = [rows.get(name, rows.get(name.casefold(), len(old))) for name in config.classes]
        model = copy.deepcopy(self)
        for name, tensor in self.head.named_parameters():
            padded = torch.cat([tensor, torch.zeros_like(tensor[:1])])
            setattr(model.head, name, nn.Parameter(padded[sources].detach()))
        for part in model.modules():
            if isinstance(part, Model) and part.config == self.config:
                part.config = config
        return model
