"""The contract of a model."""

import copy
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from ..geometry import node_count
from ..geometry.arrays import as_numpy, require_finite
from ..hooks import without_compile_marks
from ..modes import evaluating
from ..nn.layer import Recomputable
from ..tasks.base import Task
from ..tasks.labels import Labelling, SemanticSegmentation
from .prediction import CLEAR_UP, Output, Prediction, normalise, unit_ups
from .settings import Settings

_NORMS = (nn.LayerNorm, nn.GroupNorm, nn.BatchNorm1d, nn.BatchNorm2d)


class Model(nn.Module, ABC):
    """A network that reads a field on one icosphere, for one task.

    It is what `train`, `evaluate`, `segment`, `save` and the explorers take. `build` and `load` give one, and
    `SphereModel` makes one of any module. A subclass has a `config`, and writes `run`.
    """

    kind: ClassVar[str]
    """Its name in a weight file."""
    config_type: ClassVar[type[Settings]]
    is_ours: ClassVar[bool] = True
    """Whether its config can build it again, and it uses every parameter and never branches on its data."""
    stands_alone: ClassVar[bool] = True
    """Whether `answer` is tensor operations on its own weights, and so can be exported."""
    waits_for_the_cpu: ClassVar[bool] = False
    """Whether a pass computes on the CPU from its tensors' values, so that a CUDA graph cannot replay it."""
    trains_along_up: ClassVar[bool] = False
    """Whether training calls `run_along` with the true up, instead of `run`."""

    config: Settings
    origin = "as given"
    """Which weights these are, in words, for a report."""
    trusts_up = True
    """False once it has been trained with no true up, after which its guess is not reported."""
    was_trained = False
    """Whether `train` is known to have changed these weights."""
    left_run: tuple[str, str] | None = None
    """The run folder that last trained this object, and the checksum of the weights that it left."""

    @abstractmethod
    def run(
        self, x: Float[Tensor, "batch nodes channels"], token_map: Int[Tensor, " tokens"] | None = None
    ) -> Output:
        """The outputs and the inferred up, from what `prepare` gives.

        Only a model with a `consistency_weight` is given a `token_map`, the idx_proj of Eq. 18.
        """

    def run_along(self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"]) -> Output:
        """`run` for pictures whose unit up is known. A model that has no use for one ignores it."""
        return self.run(x)

    def up_penalty(
        self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"]
    ) -> Tensor | None:
        """For each picture, what training is to add to the loss on up, if anything."""
        return None

    def rough_up(self, x: Float[Tensor, "batch nodes channels"]) -> Float[Tensor, "batch 3"] | None:
        """The network's own guess at up, at most 1 long, by the least work that gives it."""
        return self.infer(x).up

    def forward(self, x: Float[Tensor, "batch nodes channels"]) -> Float[Tensor, "batch *nodes outputs"]:
        """The outputs of `run`. A NumPy batch gives a NumPy result."""
        if isinstance(x, np.ndarray):
            with torch.no_grad():
                return self(torch.tensor(x.copy(), device=self.device)).cpu().numpy()
        return self.run(x).logits

    def predict(self, x: Any, up: Any = None) -> Prediction:
        """The answer, in eval mode, for (batch, nodes, channels) or (nodes, channels) as a dataset has them.

        Colours are in [0, 1]. `up`, (3,) or (batch, 3), is a known up, which then replaces the inferred one.
        """
        given = x.detach() if isinstance(x, Tensor) else torch.tensor(np.ascontiguousarray(as_numpy(x)))
        self._check_values(given)
        with torch.no_grad() if self.is_ours and not self.training else evaluating(self):
            fields = (given[None] if given.ndim == 2 else given).to(self._weight)
            batch = self.answer(fields, None if up is None else unit_ups(up, len(fields)).to(fields))

        def like_input(result: Tensor | None) -> Any:
            if result is None:
                return None
            result = (result[0] if given.ndim == 2 else result).to(given.device)
            return result if isinstance(x, Tensor) else result.numpy()

        return Prediction(*map(like_input, batch))

    def answer(
        self, x: Float[Tensor, "batch nodes channels"], up: Float[Tensor, "batch 3"] | None = None
    ) -> Prediction:
        """`predict` as tensor operations alone, which can be exported."""
        logits, found = self.infer(self.prepare(x)) if up is None else self.run_along(self.prepare(x), up)
        logits = logits.to(torch.promote_types(x.dtype, torch.float32))
        if up is None and found is not None and self.trusts_up:
            up = F.normalize(found, dim=1) * (found.norm(dim=1, keepdim=True) >= CLEAR_UP)
        return Prediction(self.task.decide(logits), logits, up)

    def infer(self, x: Float[Tensor, "batch nodes channels"]) -> Output:
        """`run`, or what a model does instead when it is not being trained."""
        return self.run(x)

    def prepare[Array: (np.ndarray, Tensor)](self, x: Array) -> Array:
        """From a dataset's values to the network's input: three channels are normalised as colours."""
        return normalise(x) if self.in_channels == 3 else x

    def from_colours(self, rgb: Float[np.ndarray, "nodes 3"]) -> Float[np.ndarray, "nodes channels"]:
        """A picture as this model reads it: in colour, or in grey if it takes one channel."""
        if self.in_channels not in (1, 3):
            raise ValueError(
                f"{self.config.name} takes {self.in_channels} channels, so it cannot read a picture"
            )
        return rgb if self.in_channels == 3 else rgb.mean(axis=-1, keepdims=True)

    @property
    def task(self) -> Task:
        return self.config.task or SemanticSegmentation(self.config.classes, self.config.ignore_index)

    @property
    def in_channels(self) -> int:
        return 3

    @property
    def infers_up(self) -> bool:
        """Whether `predict` gives an up."""
        return self.trusts_up and any(True for _ in self.up_parameters())

    @property
    def device(self) -> torch.device:
        return self._weight.device

    @property
    def dtype(self) -> torch.dtype:
        return self._weight.dtype

    @property
    def checkpoint_blocks(self) -> bool:
        """Recompute each block in the backward pass, instead of keeping its activations. It can be set."""
        return any(part.recompute for part in self.modules() if isinstance(part, Recomputable))

    @checkpoint_blocks.setter
    def checkpoint_blocks(self, recompute: bool) -> None:
        blocks = [part for part in self.modules() if isinstance(part, Recomputable)]
        if recompute and not blocks:
            raise ValueError(
                f"checkpoint_blocks needs blocks or convolutions of so3.nn, and {self.config.name} has none"
            )
        for block in blocks:
            block.recompute = recompute

    @property
    def last_layer(self) -> nn.Module | None:
        """The layer with a row of weights for each output, if it is known."""
        return dict(self.named_children()).get("head")

    def up_parameters(self) -> Iterator[nn.Parameter]:
        """Those on which the inferred up depends."""
        return iter(())

    @property
    def is_trained(self) -> bool:
        """Whether the weights have been trained, by whatever loop."""
        return self.was_trained or has_trained_gains(self)

    @property
    def sharpens_up_at(self) -> int:
        """The rank at which `predict` fits its up to the picture's edges, or 0 if it does not."""
        return 0

    @property
    def keeps_its_up(self) -> bool:
        """Whether it has learned up in a part that training without a true up leaves alone."""
        return False

    @property
    def has_new_classes(self) -> bool:
        """Whether `with_classes` has added a class that has not been trained since."""
        return (
            self.last_layer is not None and not next(self.last_layer.parameters()).flatten(1).any(dim=1).all()
        )

    def with_classes(self, classes: Sequence[str], ignore_index: int | None = None) -> Self:
        """A copy for another class list. A class keeps its weights if its name matches, whatever the case.

        The head can be trained, and any other parameter stays frozen if it was.
        """
        if not isinstance(task := self.task, Labelling) or self.last_layer is None:
            raise ValueError(
                "with_classes is for a model from so3.build or so3.load whose answers are classes"
            )
        config = dataclasses.replace(
            self.config, task=dataclasses.replace(task, classes=classes, ignore_index=ignore_index)
        )
        old = list(enumerate(task.classes))
        rows = {name.casefold(): row for row, name in old} | {name: row for row, name in old}
        # A new class starts at zero, so that the same call again gives the same weights, and can resume.
        sources = [rows.get(name, rows.get(name.casefold(), len(old))) for name in config.classes]
        model = copy.deepcopy(self)
        for name, tensor in self.last_layer.named_parameters():
            padded = torch.cat([tensor, torch.zeros_like(tensor[:1])])
            setattr(model.last_layer, name, nn.Parameter(padded[sources].detach()))
        for part in model.modules():
            if isinstance(part, Model) and part.config == self.config:
                part.config = config
        return model

    def check_input(self, x: Tensor) -> None:
        """Refuse anything but a batch of float fields with this model's rank and channels."""
        shape = node_count(self.config.rank), self.in_channels
        if x.ndim != 3 or x.shape[1:] != shape:
            raise ValueError(
                f"This model takes (batch, {shape[0]}, {shape[1]}), rank {self.config.rank}, not "
                f"{tuple(x.shape)}."
            )
        if not x.is_floating_point():
            raise ValueError(f"This model takes floats, not {x.dtype}.")

    def notes(self) -> dict[str, str]:
        """What a weight file says of the model, beside its config and its tensors."""
        return ({} if self.trusts_up else {"up": "untrained"}) | (
            {"trained": "yes"} if self.was_trained else {}
        )

    @classmethod
    def restore(cls, config: Any, notes: Mapping[str, str], module: nn.Module | None) -> Self:
        """The model that a file describes, before it is given its weights."""
        if module is not None:
            raise ValueError("it holds a whole network of ours, so it takes no module=.")
        return cls(config)

    def blueprint(self) -> nn.Module:
        """New layers as `restore` would build them, to compare these with."""
        return type(self)(self.config)

    @property
    def _weight(self) -> Tensor:
        """A tensor of the model's dtype, on its device."""
        return next(
            (x for x in chain(self.parameters(), self.buffers()) if x.is_floating_point()), torch.empty(0)
        )

    def _check_values(self, x: Tensor) -> None:
        if not x.is_floating_point():
            raise ValueError(
                f"Inputs must be floats, and colours in [0, 1], not {x.dtype}: divide 8-bit values by 255."
            )
        if not x.is_cpu or not x.numel():  # a look at a GPU's values would stall it
            return
        if not (self.is_ours and self.config.task is None and self.in_channels == 3):
            return require_finite(x, "the input")
        low, high = map(float, x.aminmax())
        if not -1 <= low <= high <= 2:  # room for a filter's overshoot or added noise
            raise ValueError(
                f"Colours must be in [0, 1], not normalised or NaN: got {low:.3g} to {high:.3g}."
            )


def has_trained_gains(module: nn.Module) -> bool:
    """A norm's gains start at exactly 1, and only a gradient moves them."""
    gains = (part.weight for part in module.modules() if isinstance(part, _NORMS))
    return any(bool((gain != 1).any() & gain.any()) for gain in gains if gain is not None)


def as_model(model: object) -> Model:
    """The model itself, or the one inside what `torch.compile` or DistributedDataParallel returned."""
    inner = model
    while isinstance(inner, nn.Module) and not isinstance(inner, Model):
        children = list(inner.named_children())
        is_wrapper = isinstance(inner, nn.parallel.DistributedDataParallel | nn.DataParallel)
        if len(children) != 1 or not (is_wrapper or not without_compile_marks(children[0][0])):
            break
        inner = children[0][1]
    if not isinstance(inner, Model):
        raise ValueError(
            f"expected a model from so3.build or so3.load, not {type(model).__name__}; "
            "so3.SphereModel makes one of any module"
        )
    return inner
