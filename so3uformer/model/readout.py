"""Look inside a network: features, each term of the attention logits, and receptive fields."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from ..ops import reference
from .block import Attention
from .level import Level
from .network import SO3UFormer


class AttentionTerms(NamedTuple):
    """Eq. 5 term by term, as NumPy arrays in mesh order. Padding has -inf as its logit and 0 elsewhere."""

    rank: int
    neighbours: Int[np.ndarray, "nodes K"]
    content: Float[np.ndarray, "nodes heads K"]
    """τ·⟨q_i, k_j⟩"""
    bias: Float[np.ndarray, "nodes heads K"]
    log_area: Float[np.ndarray, "nodes heads K"]
    steering: Float[np.ndarray, "nodes heads K"]
    """⟨d_i, z_ij⟩, with the part that comes from the inferred up."""
    logits: Float[np.ndarray, "nodes heads K"]
    weights: Float[np.ndarray, "nodes heads K"]


@dataclass(frozen=True)
class Trace:
    """What one panorama did inside a network."""

    features: dict[str, Float[np.ndarray, "_ _"]]
    """Each stage's output, (nodes, width) in mesh order: "encoder0", ..., "bottleneck", ..., "decoder0"."""
    _calls: dict[str, tuple[Attention, Tensor, Level, Tensor | None]] = field(repr=False)

    @property
    def blocks(self) -> list[str]:
        """Names such as "encoder0.0", in the order in which the blocks run."""
        return list(self._calls)

    @torch.no_grad()
    def attention(self, block: str | int) -> AttentionTerms:
        """The attention of one block, chosen by its name or its position in `blocks`."""
        if block not in (*self.blocks, *range(-len(self.blocks), len(self.blocks))):
            raise ValueError(f"Unknown block {block!r}. Choose from: {', '.join(self.blocks)}.")
        layer, x, level, direction = self._calls[block if isinstance(block, str) else self.blocks[block]]
        real = level.neighbours >= 0
        content = reference.content_logits(layer.project(x, level), layer.scale(), level.neighbours)[0]
        steering = (
            0 * content if direction is None else reference.steering_logits(direction, level.offsets)[0]
        )
        terms = [
            content,
            layer.edge_bias(level) - level.log_area,
            level.log_area.expand_as(content),
            steering,
        ]
        logits = torch.stack(terms).sum(dim=0).masked_fill(~real, -torch.inf)
        tables = [
            *(term * real for term in terms),
            logits,
            reference.attention_weights(logits, level.neighbours),
        ]
        neighbours = _in_mesh_order(level.order[level.neighbours].where(real, -1), level)
        return AttentionTerms(
            level.rank, neighbours, *(_in_mesh_order(t.transpose(0, 1), level) for t in tables)
        )


@torch.no_grad()
def trace(model: SO3UFormer, x: Float[Tensor | np.ndarray, "nodes 3"]) -> Trace:
    """Run one normalised panorama, and keep what is needed to read out any block, node and head."""
    result = Trace({}, {})
    stages: dict[Any, str] = {stage: f"encoder{s}" for s, stage in enumerate(model.encoder)}
    stages |= {model.encoder[-1]: "bottleneck"} | {
        stage: f"decoder{s}" for s, stage in enumerate(model.decoder)
    }
    layers = {
        block.attention: f"{name}.{n}"
        for stage, name in stages.items()
        for n, block in enumerate(stage.blocks)
    }

    def keep(module: Any, args: tuple[Any, ...], output: Tensor) -> None:
        if module in stages:
            result.features[stages[module]] = _in_mesh_order(output[0], args[1])
        else:
            result._calls[layers[module]] = (module, *args[:3])

    hooks = [module.register_forward_hook(keep) for module in (*stages, *layers)]
    try:
        model(_as_batch(model, x))
    finally:
        for hook in hooks:
            hook.remove()
    return result


@torch.enable_grad()
def receptive_field(
    model: SO3UFormer, x: Float[Tensor | np.ndarray, "nodes 3"], node: int
) -> Float[np.ndarray, " nodes"]:
    """How strongly each input node moves the largest logit at `node`: the length of its gradient.

    Influence by way of the inferred up is left out, as it is in training.
    """
    batch = _as_batch(model, x).requires_grad_()
    (gradient,) = torch.autograd.grad(model(batch)[0, node].max(), batch)
    return gradient[0].norm(dim=1).cpu().numpy()


def _as_batch(model: SO3UFormer, x: Tensor | np.ndarray) -> Tensor:
    tensor = x.detach() if isinstance(x, Tensor) else torch.tensor(x)
    return tensor.to(model.head.weight)[None]


def _in_mesh_order(x: Tensor, level: Level) -> np.ndarray:
    return x[level.position].cpu().numpy()
