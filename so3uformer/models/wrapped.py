"""Any torch module as a model."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from .. import limits
from ..geometry import node_count
from ..modes import evaluating
from ..nn import Layer
from ..tasks.base import Task
from ..tasks.labels import SemanticSegmentation
from .base import Model
from .prediction import Output
from .settings import Settings

_MOST_TRIED = 128  # input channels


@dataclass(frozen=True)
class WrappedConfig(Settings):
    """What is known of a user's module."""

    name: str
    rank: int
    task: Task | None
    classes: tuple[str, ...] = ()
    ignore_index: int | None = None
    consistency_weight: float = dataclasses.field(default=0.0, init=False)


class SphereModel(Model):
    """Makes a model of any module, so that it can be trained, scored, saved, exported and explored.

    Args:
        module: From (batch, nodes, channels), just as the dataset gives them, to (batch, nodes, outputs), or
            to (batch, outputs) for a task on the whole sphere. It may return a pair, with its guess at up
            second.
        rank: The icosphere that it reads.
        task: Such as `Classification(["cap", "belt"])`.
        in_channels: By default, the number that the module turns out to accept.
        name: For reports and titles; by default the module's class.

    >>> import so3uformer as so3
    >>> module = nn.Sequential(so3.nn.SteeredConv(2, 1, 8), so3.nn.AreaMean(2), nn.Linear(8, 2))
    >>> model = SphereModel(module, rank=2, task=so3.Classification(["cap", "belt"]))
    >>> model.predict(torch.rand(5, 162, 1)).labels.shape
    torch.Size([5])
    """

    kind = "module"
    config_type = WrappedConfig
    is_ours = False
    config: WrappedConfig

    def __init__(
        self,
        module: nn.Module,
        rank: int,
        task: Task,
        *,
        in_channels: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise ValueError(f"a SphereModel wraps a torch.nn.Module, not {type(module).__name__}")
        if task is None:
            raise ValueError("a SphereModel needs a task, such as so3.Regression(1)")
        node_count(rank)
        self.module, self.config = module, WrappedConfig(name or type(module).__name__, rank, task)
        self._stated_channels = in_channels and limits.whole_number(
            "in_channels", in_channels, 1, limits.WIDTH
        )

    def run(self, x: Float[Tensor, "batch nodes channels"], token_map: Tensor | None = None) -> Output:
        if x.ndim != 3 or x.shape[1] != (nodes := node_count(self.config.rank)):
            raise ValueError(
                f"This model takes (batch, {nodes}, channels), rank {self.config.rank}, not {tuple(x.shape)}."
            )
        result = (self.module.run if isinstance(self.module, Model) else self.module)(x.to(self.dtype))
        outputs, up = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        shape = (x.shape[0], *[nodes] * self.task.per_node, self.task.outputs)
        if isinstance(outputs, Tensor) and outputs.ndim == len(shape) - 1 and shape[-1] == 1:
            outputs = outputs[..., None]
        if not isinstance(outputs, Tensor) or outputs.shape != shape:
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            raise ValueError(
                f"for {type(self.task).__name__} the module must give a tensor of shape {shape}, not {found}"
            )
        if up is not None and (not isinstance(up, Tensor) or up.shape != (x.shape[0], 3)):
            raise ValueError("the second of a module's two results is its up, of shape (batch, 3)")
        return Output(outputs, up)

    def prepare[Array: (np.ndarray, Tensor)](self, x: Array) -> Array:
        return self.module.prepare(x) if isinstance(self.module, Model) else x

    def check_input(self, x: Tensor) -> None:
        """Run the module, which alone knows what it takes, and name a misfit before any training."""
        try:
            with evaluating(self):
                self.run(x.to(self.device))
        except RuntimeError as error:
            raise ValueError(
                f"{self.config.name} cannot take inputs of shape {tuple(x.shape)}: {error}"
            ) from error

    @cached_property
    def in_channels(self) -> int:
        stated = [part.inputs for part in self.modules() if isinstance(part, Layer) and part.inputs][:1]
        failure = None
        for count in (
            [self._stated_channels] if self._stated_channels else [3, *stated, *range(1, _MOST_TRIED + 1)]
        ):
            try:
                self.check_input(torch.zeros(1, node_count(self.config.rank), count))
            except (ValueError, IndexError, AssertionError) as error:
                failure = failure or error
            else:
                return count
        raise ValueError(
            f"{self.config.name} runs on no number of channels that was tried; give in_channels. ({failure})"
        )

    @cached_property
    def _gives_up(self) -> bool:
        with evaluating(self):
            return (
                self.run(self._weight.new_zeros(1, node_count(self.config.rank), self.in_channels)).up
                is not None
            )

    @property
    def infers_up(self) -> bool:
        return self.trusts_up and self._gives_up

    def up_parameters(self) -> Iterator[nn.Parameter]:
        return self.parameters()

    def notes(self) -> dict[str, str]:
        return super().notes() | (
            {"in_channels": str(self._stated_channels)} if self._stated_channels else {}
        )

    @classmethod
    def restore(cls, config: WrappedConfig, notes: Mapping[str, str], module: nn.Module | None) -> Self:
        if module is None:
            raise ValueError(
                f"it holds the weights of your own {config.name}, and no code: pass one to load as module=."
            )
        inner = copy.deepcopy(module.module if isinstance(module, SphereModel) else module)
        task = config.task or SemanticSegmentation(config.classes, config.ignore_index)
        return cls(
            inner, config.rank, task, in_channels=int(notes.get("in_channels", 0)) or None, name=config.name
        )
