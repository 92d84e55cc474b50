"""One optimiser step, which never waits for the GPU and can be replayed as a CUDA graph."""

import gc
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from jaxtyping import Float32
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from .. import hooks
from ..models.base import Model
from ..models.prediction import Output
from ..tasks.kinds import BUILT_IN
from ..tasks.losses import Sums, quotient
from .batches import Batch
from .config import TrainConfig
from .devices import Team, autocast
from .objective import Objective
from .optimisers import Optimiser

_EAGER_STEPS = 3  # before a capture: they compile kernels, and allocate workspaces and the optimiser's state


class _Forward(nn.Module):
    """`model.run` as a `forward`, which is the only method that DDP and `torch.compile` wrap."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, x: Tensor, up: Tensor, token_map: Tensor | None
    ) -> tuple[Tensor, Tensor | None, Tensor | None]:
        model, x = self.model, self.model.prepare(x)
        output = model.run_along(x, up) if model.trains_along_up else model.run(x, token_map)
        return output.logits, output.up, model.up_penalty(x, up)


class TrainingStep:
    """Forward, backward, clipping and update, for a model that is already on its device.

    A step whose gradient is not finite leaves the weights and the optimiser as they were. With
    `config.cuda_graph`, the fourth call on a GPU captures the step, and batches must keep their shape.
    """

    def __init__(self, model: Model, config: TrainConfig | None = None, team: Team | None = None) -> None:
        self.config = config = config or TrainConfig()
        self.team = team or Team()
        self.objective = Objective(model, model.task, config)
        self.names = ("loss", *self.objective.weights, "gradient_norm")
        """What a step returns, in order."""
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        if not self.parameters:
            raise ValueError("the model has no parameter that requires a gradient")
        self.device = self.parameters[0].device
        # A user's module or loss may branch on its data, which a replay would silently leave out.
        is_known = model.is_ours and type(model.task) in BUILT_IN.values()
        graphed = self.device.type == "cuda" and config.cuda_graph and self.team.size == 1 and is_known
        graphed = graphed and not model.waits_for_the_cpu and hooks.fused_steps_can_skip()
        self.optimiser = Optimiser(model, config, capturable=graphed)
        self._model, self._has_second_pass = model, bool(self.objective.weights["consistency"])
        self._needs_answers_ahead = False

        forward: Any = _Forward(model)
        self._unsynchronised: Any = nullcontext
        if self.team.size > 1:
            # The consistency pass does not reach the parameters that infer up.
            forward = DistributedDataParallel(
                forward,
                find_unused_parameters=not is_known
                or (self._has_second_pass and any(True for _ in model.up_parameters())),
            )
            self._unsynchronised = forward.no_sync
        self._forward = torch.compile(forward) if config.compile else forward
        self._autocast = autocast(config.precision, self.device)

        self._stream = torch.cuda.Stream(self.device) if graphed else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._eager_steps = 0

    def __call__(self, batch: Batch, learning_rate: float | None = None) -> Float32[Tensor, " names"]:
        """Take a step, and return the values of its `names` on the device."""
        if learning_rate is not None:
            self.optimiser.learning_rate.fill_(learning_rate)
        with torch.enable_grad():
            return self._step(batch) if self._stream is None else self._replay(batch, self._stream)

    def _step(self, batch: Batch) -> Tensor:
        self._model.zero_grad()
        terms = self._backpropagate(batch)
        norm = nn.utils.get_total_norm([p.grad for p in self.parameters if p.grad is not None])
        if self.config.clip:
            nn.utils.clip_grads_with_norm_(self.parameters, self.config.clip, norm)
        self.optimiser.step(skip=~norm.isfinite())
        values = terms | {"loss": self.objective.total(terms), "gradient_norm": norm}
        return torch.stack([values.get(name, norm.new_zeros(())).float() for name in self.names])

    def _backpropagate(self, batch: Batch) -> dict[str, Tensor]:
        """Accumulate the gradient of the whole batch's loss, a part at a time, and return its terms."""
        parts = batch.split(self.config.accumulate)
        whole = self._look_ahead(parts) if len(parts) > 1 else None
        seen = []
        for part in parts:
            with self._synchronised(part is parts[-1] and not self._has_second_pass):
                output, penalty = self._run(part, None)
                sums = self._descend(self.objective.supervised(output, part, penalty), whole)
            # Its target is detached, so this pass can wait until the first has freed its activations.
            if self._has_second_pass:
                with self._synchronised(part is parts[-1]):
                    sums |= self._descend(
                        self.objective.consistency(self._run(part, part.token_map)[0], output, part), whole
                    )
            seen.append(sums)
        return {
            name: term.value() for name, term in (seen[0] if whole is None else self._add_up(seen)).items()
        }

    def _run(self, part: Batch, token_map: Tensor | None) -> tuple[Output, Tensor | None]:
        with self._autocast:
            logits, up, penalty = self._forward(part.x, part.up, token_map)
        return Output(logits, up), penalty

    def _descend(self, own: dict[str, Sums], whole: dict[str, Sums] | None) -> dict[str, Sums]:
        """Backpropagate this part's share. Returns the whole's sums if it had to find them, or its own."""
        known = whole or self._add_up([own])
        # Each term has the whole's value, with this part's gradient.
        terms = {
            name: term.finish(known[name].values + (term.values - term.values.detach()))
            for name, term in own.items()
        }
        # DDP takes a mean, and these are shares of a sum.
        (self.team.size * self.objective.total(terms)).backward()
        return (
            known
            if whole is None
            else {name: Sums(term.values.detach(), term.finish) for name, term in own.items()}
        )

    def _add_up(self, parts: list[dict[str, Sums]]) -> dict[str, Sums]:
        """Over the parts, and over the processes."""
        return {
            name: Sums(
                self.team.sum(torch.stack([part[name].values.detach() for part in parts]).sum(0)), term.finish
            )
            for name, term in parts[0].items()
        }

    @torch.no_grad()
    def _look_ahead(self, parts: list[Batch]) -> dict[str, Sums]:
        """The sums of the whole batch. A mean's gradient needs only its count, which needs no network."""
        found, task = [], self._model.task
        for part in parts:
            shape = (*part.x.shape[: 1 + task.per_node], task.outputs)
            output = Output(part.x.new_zeros(shape), torch.zeros_like(part.up))
            if self._needs_answers_ahead:
                with self._autocast:
                    output = output._replace(logits=_Forward(self._model)(part.x, part.up, None)[0])
            second = self.objective.consistency(output, output, part) if self._has_second_pass else {}
            found.append(self.objective.supervised(output, part) | second)
        if not self._needs_answers_ahead and any(term.finish is not quotient for term in found[0].values()):
            self._needs_answers_ahead = True
            return self._look_ahead(parts)
        return self._add_up(found)

    def _synchronised(self, exchange_gradients: bool) -> AbstractContextManager[None]:
        return nullcontext() if exchange_gradients else self._unsynchronised()

    def _replay(self, batch: Batch, stream: torch.cuda.Stream) -> Tensor:
        if self._eager_steps < _EAGER_STEPS:
            self._eager_steps += 1
            # On the stream of the capture, which autograd and cuBLAS remember.
            torch.cuda.synchronize(self.device)
            with torch.cuda.stream(stream), warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*capturable=True")  # it is about to be captured
                terms = self._step(batch)
            torch.cuda.synchronize(self.device)
            return terms.clone()

        if self._graph is None:
            self._inputs = Batch._make(None if field is None else field.clone() for field in batch)
            self._model.zero_grad()
            gc.collect()  # an earlier run's graph must not be freed during the capture
            graph = torch.cuda.CUDAGraph()
            # A DataLoader's thread may pin memory meanwhile, which the default mode takes for an error.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._terms = self._step(self._inputs)
            self._graph = graph
        for static, field in zip(self._inputs, batch, strict=True):
            if static is not None and field is not None:
                static.copy_(field)
        self._graph.replay()
        return self._terms.clone()
