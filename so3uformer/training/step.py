"""One optimiser step, which never waits for the GPU and can be replayed as a CUDA graph."""

import gc
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from jaxtyping import Float32
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ..classes import UNLABELLED
from ..model.prediction import normalise
from .batches import Batch
from .config import TrainConfig
from .devices import Team, autocast
from .losses import consistency_loss, iou_loss, segmentation_loss, soft_overlaps, up_loss
from .optimisers import Optimiser

TERMS = ("loss", "segmentation", "consistency", "up", "iou", "gradient_norm")
"""What a step returns, in order."""

_EAGER_STEPS = 3  # before a capture: they compile kernels, and allocate workspaces and the optimiser's state


class _Forward(nn.Module):
    """`model.run` as a `forward`, which is the only method that DDP and `torch.compile` wrap."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, rgb: Tensor, token_map: Tensor | None) -> tuple[Tensor, Tensor | None]:
        output = self.model.run(normalise(rgb), token_map)
        return output.logits, output.up


class TrainingStep:
    """Forward, backward, clipping and update, for a model that is already on its device.

    A step whose gradient is not finite leaves the weights and the optimiser as they were. With
    `config.cuda_graph`, the fourth call on a GPU captures the step, and batches must keep their shape.
    """

    def __init__(self, model: Any, config: TrainConfig | None = None, team: Team | None = None) -> None:
        self.config = config = config or TrainConfig()
        self.team = team or Team()
        self.consistency_weight: float = model.config.consistency_weight
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        if not self.parameters:
            raise ValueError("the model has no parameter that requires a gradient")
        self.device = self.parameters[0].device
        graphed = self.device.type == "cuda" and config.cuda_graph and self.team.size == 1
        self.optimiser = Optimiser(model, config, capturable=graphed)
        self._model = model

        forward: Any = _Forward(model)
        self._unsynchronised: Any = nullcontext
        if self.team.size > 1:
            # The consistency pass does not reach the parameters that infer up.
            unused = bool(self.consistency_weight) and getattr(model.config, "infer_up", False)
            forward = DistributedDataParallel(forward, find_unused_parameters=unused)
            self._unsynchronised = forward.no_sync
        prepare: Any = torch.compile if config.compile else lambda function: function
        self._forward = prepare(forward)
        self._segmentation_loss = prepare(segmentation_loss)
        self._consistency_loss = prepare(consistency_loss)
        self._soft_overlaps = prepare(soft_overlaps)
        self._autocast = autocast(config.precision, self.device)

        self._stream = torch.cuda.Stream(self.device) if graphed else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._eager_steps = 0

    def __call__(self, batch: Batch, learning_rate: float | None = None) -> Float32[Tensor, " terms"]:
        """Take a step, and return its `TERMS` on the device."""
        if learning_rate is not None:
            self.optimiser.learning_rate.fill_(learning_rate)
        with torch.enable_grad():
            return self._step(batch) if self._stream is None else self._replay(batch, self._stream)

    def _step(self, batch: Batch) -> Tensor:
        self._model.zero_grad()
        segmentation, consistency, up, iou = terms = self.team.sum(self._backpropagate(batch))
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients)
        if self.config.clip:
            nn.utils.clip_grads_with_norm_(self.parameters, self.config.clip, norm)
        self.optimiser.step(skip=~norm.isfinite())
        loss = segmentation + self.consistency_weight * consistency  # Eq. 20
        loss = loss + self.config.up_weight * up + self.config.iou_weight * iou
        return torch.cat([loss[None], terms, norm[None].float()])

    def _backpropagate(self, batch: Batch) -> Tensor:
        """Accumulate the gradient of Eq. 20; return this process's share of its terms."""
        counts = torch.stack([(batch.labels != UNLABELLED).sum(), batch.up.any(-1).sum()])
        labelled, known_up = self.team.sum(counts)
        panoramas = self.config.batch_size if self.team.size > 1 else len(batch.rgb)
        scale = self.team.size  # DDP averages the processes' gradients, and these are shares of a sum
        terms = torch.zeros(4, device=self.device)
        parts = list(zip(*(field.tensor_split(self.config.accumulate) for field in batch[:3]), strict=True))
        # IoU is a ratio of sums over the whole batch, so parts that come one by one need a look ahead.
        overlaps = self._look_ahead(parts) if self.config.iou_weight and len(parts) > 1 else None

        for index, (rgb, labels, up) in enumerate(parts):
            last = index == len(parts) - 1
            with self._synchronised(last and not self.consistency_weight):
                with self._autocast:
                    logits, inferred = self._forward(rgb, None)
                loss = self._segmentation_loss(logits, labels, labelled)
                terms[0].add_(loss.detach())
                if inferred is not None:
                    up_term = up_loss(inferred, up, known_up)
                    terms[2].add_(up_term.detach())
                    loss = loss + self.config.up_weight * up_term
                if self.config.iou_weight:
                    own = self._soft_overlaps(logits, labels)
                    whole = self.team.sum(own.detach().clone()) if overlaps is None else overlaps
                    # The whole's value, with this part's gradient.
                    iou_term = iou_loss(whole + (own - own.detach()))
                    terms[3].add_(iou_term.detach() / (scale * len(parts)))
                    loss = loss + self.config.iou_weight * iou_term
                (scale * loss).backward()

            # Its target is detached, so this pass can wait until the first has freed its activations.
            if self.consistency_weight:
                with self._synchronised(last):
                    with self._autocast:
                        rotated, _ = self._forward(rgb, batch.token_map)
                    loss = self._consistency_loss(rotated, logits.detach(), batch.node_map, panoramas)
                    terms[1].add_(loss.detach())
                    (scale * self.consistency_weight * loss).backward()
        return terms

    @torch.no_grad()
    def _look_ahead(self, parts: list[tuple[Tensor, ...]]) -> Tensor:
        overlaps = []
        for rgb, labels, _ in parts:
            with self._autocast:
                logits = self._model.run(normalise(rgb)).logits
            overlaps.append(self._soft_overlaps(logits, labels))
        return self.team.sum(torch.stack(overlaps).sum(0))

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
