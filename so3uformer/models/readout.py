"""Look inside a network: features, each term of the attention logits, and receptive fields."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from ..geometry import icosphere
from ..geometry.arrays import as_numpy
from ..modes import evaluating
from ..nn import Attention, Layer
from ..ops import reference
from .base import Model, as_model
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
    """Each stage's output, (nodes, width) in mesh order: "encoder0", ..., "bottleneck", ..., "decoder0".
    In a module of your own, each outermost layer of `so3.nn` that gives a field, under its name."""
    _calls: dict[str, tuple[Attention, Tensor, Tensor | None]] = field(repr=False)

    @property
    def blocks(self) -> list[str]:
        """The names of the attention layers, such as "encoder0.0", in the order in which they run."""
        return list(self._calls)

    @property
    def ranks(self) -> dict[str, int]:
        """The rank of each of `blocks`."""
        return {name: layer.rank for name, (layer, *_) in self._calls.items()}

    @torch.no_grad()
    def attention(self, block: str | int) -> AttentionTerms:
        """The attention of one block, chosen by its name or its position in `blocks`."""
        if block not in (*self.blocks, *range(-len(self.blocks), len(self.blocks))):
            raise ValueError(f"Unknown block {block!r}. Choose from: {', '.join(self.blocks)}.")
        layer, x, direction = self._calls[block if isinstance(block, str) else self.blocks[block]]
        real = layer.neighbours >= 0
        content = reference.content_logits(layer.project(x), layer.scale(), layer.neighbours)[0]
        steering = (
            0 * content if direction is None else reference.steering_logits(direction, layer.offsets)[0]
        )
        terms = [content, layer.edge_bias() - layer.log_area, layer.log_area.expand_as(content), steering]
        logits = torch.stack(terms).sum(dim=0).masked_fill(~real, -torch.inf)
        tables = [
            *(term.where(real, 0) for term in terms),
            logits,
            reference.attention_weights(logits, layer.neighbours),
        ]
        in_mesh_order = (table.transpose(0, 1)[layer.input_position[:, 0]].cpu().numpy() for table in tables)
        return AttentionTerms(
            layer.rank, icosphere(layer.rank).neighbours(layer.rings).copy(), *in_mesh_order
        )


def trace(model: Model, x: Float[Tensor | np.ndarray, "nodes channels"]) -> Trace:
    """Run one input of `model(...)`, such as normalised colours, to read out any block, node and head."""
    model, result = as_model(model), Trace({}, {})
    stages, layers = _names(model)

    def keep(layer: Any, args: tuple[Any, ...], named: dict[str, Any], output: Tensor) -> None:
        along_curve = named.get("curve", False)
        if layer in stages:
            result.features[stages[layer]] = as_numpy((layer.to_mesh(output) if along_curve else output)[0])
        if layer in layers:
            inputs = {"direction": None} | dict(zip(("x", "direction"), args, strict=False)) | named
            x, direction = (
                v if v is None or along_curve else layer.to_curve(v)
                for v in (inputs["x"], inputs["direction"])
            )
            assert x is not None
            result._calls[layers[layer]] = layer, x, direction

    with ExitStack() as stack, evaluating(model):
        for layer in {*stages, *layers}:
            stack.enter_context(layer.register_forward_hook(keep, with_kwargs=True))
        model.run(_as_batch(model, x))
    return result


def receptive_field(
    model: Model, x: Float[Tensor | np.ndarray, "nodes channels"], node: int
) -> Float[np.ndarray, " nodes"]:
    """How strongly each input node moves the largest logit at `node`: the length of its gradient.

    For a task on the whole sphere, `node` does not matter. Influence by way of the inferred up is left out,
    as it is in training.
    """
    model = as_model(model)
    with evaluating(model), torch.enable_grad():
        batch = _as_batch(model, x).requires_grad_()
        logits = model.run(batch).logits[0]
        (gradient,) = torch.autograd.grad((logits[node] if model.task.per_node else logits).max(), batch)
    return gradient[0].norm(dim=1).cpu().numpy()


def _names(model: Model) -> tuple[dict[nn.Module, str], dict[nn.Module, str]]:
    """Of the layers whose outputs are kept, and of the attention layers."""
    if isinstance(model, SO3UFormer):
        stages = {stage: f"encoder{s}" for s, stage in enumerate(model.encoder)} | {
            model.encoder[-1]: "bottleneck"
        }
        stages |= {stage: f"decoder{s}" for s, stage in enumerate(model.decoder)}
        named = [
            (f"{name}.{path.removeprefix('blocks.')}", part)
            for stage, name in stages.items()
            for path, part in stage.named_modules()
        ]
    else:
        named = [
            (path.removeprefix("module."), part)
            for path, part in model.named_modules()
            if isinstance(part, Layer)
        ]
        outermost = (
            (path, part)
            for path, part in named
            if not any(path.startswith(f"{other}.") for other, _ in named)
        )
        stages = {part: path for path, part in outermost if part.gives_field}
    return stages, {
        part: path.removesuffix(".attention") for path, part in named if isinstance(part, Attention)
    }


def _as_batch(model: Model, x: Tensor | np.ndarray) -> Tensor:
    return (x.detach() if isinstance(x, Tensor) else torch.tensor(x)).to(model.device, model.dtype)[None]
