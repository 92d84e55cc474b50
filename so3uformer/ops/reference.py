"""The operators in plain PyTorch: the definition that every kernel is tested against."""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

NORM_EPSILON = 1e-5


def content_logits(
    qkv: Float[Tensor, "batch nodes 3 heads d"],
    scale: Float[Tensor, " heads"],
    neighbours: Int[Tensor, "nodes K"],
) -> Float[Tensor, "batch heads nodes K"]:
    """τ·⟨q_i, k_j⟩ for unit queries and keys (Eqs. 2 and 3)."""
    q, k = F.normalize(qkv[:, :, 0], dim=-1), F.normalize(qkv[:, :, 1], dim=-1)
    return scale[:, None, None] * torch.einsum("bihd,bikhd->bhik", q, k[:, neighbours])


def steering_logits(
    direction: Float[Tensor, "batch nodes 2 heads"], offsets: Float[Tensor, "2 nodes K"]
) -> Float[Tensor, "batch heads nodes K"]:
    """⟨d_i, z_ij⟩: how far neighbour j lies along the direction in which a head looks."""
    return torch.einsum("bich,cik->bhik", direction, offsets)


def attention_weights(
    logits: Float[Tensor, "*batch nodes K"], neighbours: Int[Tensor, "nodes K"]
) -> Float[Tensor, "*batch nodes K"]:
    """The softmax of Eq. 6 over each neighbourhood. Padding (-1) gets no weight."""
    return logits.masked_fill(neighbours < 0, -torch.inf).softmax(dim=-1)


def neighbourhood_attention(
    qkv: Float[Tensor, "batch nodes 3 heads d"],
    scale: Float[Tensor, " heads"],
    bias: Float[Tensor, "heads nodes K"],
    neighbours: Int[Tensor, "nodes K"],
    direction: Float[Tensor, "batch nodes 2 heads"] | None = None,
    offsets: Float[Tensor, "2 nodes K"] | None = None,
) -> Float[Tensor, "batch nodes heads d"]:
    """Eqs. 5 and 6: y_i = Σ_j softmax_j(τ·⟨q_i, k_j⟩ + bias_ij + ⟨d_i, z_ij⟩)·v_j."""
    logits = content_logits(qkv, scale.to(qkv.dtype), neighbours) + bias
    if direction is not None and offsets is not None:
        logits = logits + steering_logits(direction, offsets)
    weights = attention_weights(logits, neighbours).to(qkv.dtype)
    return torch.einsum("bhik,bikhd->bihd", weights, qkv[:, :, 2][:, neighbours])


def resample(
    x: Float[Tensor, "batch inputs channels"],
    index: Int[Tensor, "outputs n"],
    weight: Float[Tensor, "outputs n"],
) -> Float[Tensor, "batch outputs channels"]:
    """y_i = Σ_n weight_in · x[index_in]. Padding (-1) has weight 0."""
    return (x[:, index] * weight[:, :, None]).sum(dim=2).to(x.dtype)


def layer_norm(
    x: Float[Tensor, "*rows width"], weight: Float[Tensor, " width"], bias: Float[Tensor, " width"]
) -> Float[Tensor, "*rows width"]:
    with torch.autocast(x.device.type, enabled=False):
        return F.layer_norm(x, weight.shape, weight.to(x.dtype), bias.to(x.dtype), NORM_EPSILON)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool, add: Tensor | None) -> Tensor:
    y = F.linear(x, weight, bias)
    y = F.gelu(y) if gelu else y
    return y if add is None else add + y
