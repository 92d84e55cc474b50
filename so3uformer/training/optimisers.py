"""AdamW, and Muon for the weight matrices. Neither waits for the GPU, so both can be captured in a graph.

Muon is by Jordan et al. (2024). Its step is scaled to the size of AdamW's as in Liu et al. (2025), so that
the two share one learning rate. `torch.optim.Muon` takes one matrix at a time, and cannot skip a step.
"""

from itertools import groupby
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from .. import hooks
from .config import TrainConfig

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_ADAMW_RMS = 0.2
_THINNEST = 16  # thinner matrices are stems and gates, which AdamW suits better


def orthogonalise(matrices: Float[Tensor, "count short long"]) -> Float[Tensor, "count short long"]:
    """Move each singular value but 0 to about 1, by iterating X ← aX + (bA + cA²)X with A = XXᵀ."""
    a, b, c = _QUINTIC
    x = nn.functional.normalize(matrices, dim=(1, 2))
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon:
    """Nesterov momentum, orthogonalised. A convolution's kernel counts as more inputs.

    Matrices of one shape go through each operation as a stack. With `pad`, so do all with the same shorter
    side, filled up with zeros: the result is the same, for more arithmetic in far fewer GPU kernels.
    """

    def __init__(self, matrices: list[Tensor], weight_decay: float, pad: bool) -> None:
        self.matrices, self.weight_decay = matrices, weight_decay
        self.sizes = [matrix.numel() for matrix in matrices]
        total, device = sum(self.sizes), matrices[0].device
        self.momentum = matrices[0].new_zeros(total + 1)  # all matrices in a row, then a zero to pad with

        groups: dict[tuple[int, int], list[Tensor]] = {}
        scales = []
        for matrix, places in zip(matrices, torch.arange(total).split(self.sizes), strict=True):
            places = places.view(len(matrix), -1)
            short, long = sorted(places.shape)
            groups.setdefault((short, 0 if pad else long), []).append(
                places.T if len(places) == long else places
            )
            scales.append(torch.full((short * long,), _ADAMW_RMS * long**0.5))
        stacks = [pad_sequence([places.T for places in group], True, total).mT for group in groups.values()]
        stacked = torch.cat([stack.flatten() for stack in stacks])
        unstack = torch.empty(total + 1, dtype=torch.int64).scatter_(0, stacked, torch.arange(len(stacked)))
        self._shapes = [stack.shape for stack in stacks]
        self._stack, self._unstack = (index.int().to(device) for index in (stacked, unstack[:total]))
        self._scale = torch.cat(scales).to(device)

    @torch.no_grad()
    def step(self, learning_rate: Float[Tensor, ""], skip: Bool[Tensor, ""]) -> None:
        """Update the matrices from their gradients, unless `skip`."""
        gradients = [(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in self.matrices]
        gradient = torch.where(skip, self.momentum, torch.cat([*gradients, self.momentum[-1:]]))
        learning_rate = learning_rate * ~skip
        self.momentum.lerp_(gradient, 1 - _MOMENTUM)
        stacked = gradient.lerp_(self.momentum, _MOMENTUM).index_select(0, self._stack)

        stacks = zip(stacked.split([shape.numel() for shape in self._shapes]), self._shapes, strict=True)
        stacked = torch.cat([orthogonalise(stack.view(shape)).flatten() for stack, shape in stacks])
        update = (self._scale * learning_rate).mul_(stacked.index_select(0, self._unstack))
        changes = [part.view_as(p) for part, p in zip(update.split(self.sizes), self.matrices, strict=True)]
        hooks.scale_and_subtract(self.matrices, 1 - learning_rate * self.weight_decay, changes)


class Optimiser:
    """The optimiser of a config, over the parameters of a model that require a gradient."""

    def __init__(self, model: nn.Module, config: TrainConfig, capturable: bool) -> None:
        matrices: list[Tensor] = []
        weights: list[Tensor] = []
        others: list[Tensor] = []
        for name, p in model.named_parameters():
            if not p.requires_grad:
                continue
            if not name.endswith("weight") or p.ndim < 2:
                others.append(p)
            elif (
                config.optimiser == "muon" and min(p.shape[:2]) >= _THINNEST and "head" not in name.split(".")
            ):
                matrices.append(p)
            else:
                weights.append(p)
        device = (matrices + weights + others)[0].device
        self.learning_rate = torch.tensor(config.learning_rate, dtype=torch.float32, device=device)
        self.muon = Muon(matrices, config.weight_decay, pad=device.type == "cuda") if matrices else None
        self._head_factor = (config.head_learning_rate or config.learning_rate) / config.learning_rate
        self._head_rate = self.learning_rate.clone()
        head = {
            p for name, p in model.named_parameters() if "head" in name.split(".") and self._head_factor != 1
        }
        groups = [
            {
                "params": list(part),
                "weight_decay": decay,
                "lr": self._head_rate if in_head else self.learning_rate,
            }
            for parameters, decay in ((weights, config.weight_decay), (others, 0.0))
            for in_head, part in groupby(
                parameters, head.__contains__
            )  # a checkpoint knows them by their order
        ]
        self._rates = [group["lr"] for group in groups]
        self.adamw: Any = torch.optim.AdamW(
            groups or [{"params": []}],
            lr=self.learning_rate,
            betas=(0.9, config.beta2),
            fused=True,
            capturable=capturable,
        )

    def step(self, skip: Bool[Tensor, ""]) -> None:
        """Update the parameters at `self.learning_rate`. With `skip`, change nothing."""
        torch.mul(self.learning_rate, self._head_factor, out=self._head_rate)
        hooks.step_unless(self.adamw, skip)
        if self.muon:
            self.muon.step(self.learning_rate, skip)

    def state(self) -> dict[str, Any]:
        """The moments, for a checkpoint."""
        return {"adamw": self.adamw.state_dict()["state"], "muon": self.muon and self.muon.momentum}

    def load(self, state: dict[str, Any]) -> None:
        """Restore a `state` from any device, before the first step."""
        if not self._fits(state):  # the fused step checks no bounds
            raise ValueError("its optimiser is for other parameters; freeze the ones that the run froze")
        self.adamw.load_state_dict(self.adamw.state_dict() | {"state": state["adamw"]})
        for group, rate in zip(self.adamw.param_groups, self._rates, strict=False):
            group["lr"] = rate  # loading has made a copy of it
        if self.muon:
            self.muon.momentum.copy_(state["muon"])

    def _fits(self, state: dict[str, Any]) -> bool:
        shapes = dict(enumerate(p.shape for group in self.adamw.param_groups for p in group["params"]))
        momentum = None if state["muon"] is None else state["muon"].shape
        return momentum == (self.muon and self.muon.momentum.shape) and all(
            moments["exp_avg"].shape == moments["exp_avg_sq"].shape == shapes.get(index)
            for index, moments in state["adamw"].items()
        )
