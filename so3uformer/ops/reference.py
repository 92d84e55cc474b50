"""The operators in plain PyTorch: the definition that every kernel is tested against."""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

NORM_EPSILON = 1e-5
FLAT = 1e-3
"""ε of `steered_products`: the square of the slope below which a field has no direction."""
NEAR_POLE = 0.02
"""ε of `local_up`: the square of the sine below which uphill fades."""


def gather(
    x: Float[Tensor, "*batch nodes channels"], index: Int[Tensor, "rows K"]
) -> Float[Tensor, "*batch rows K channels"]:
    """The values at the nodes that `index` names, and those of node 0 for its padding (-1)."""
    return x.index_select(-2, index.clamp(min=0).flatten()).unflatten(-2, index.shape)


def content_logits(
    qkv: Float[Tensor, "batch nodes 3 heads d"],
    scale: Float[Tensor, " heads"],
    neighbours: Int[Tensor, "nodes K"],
) -> Float[Tensor, "batch heads nodes K"]:
    """τ·⟨q_i, k_j⟩ for unit queries and keys (Eqs. 2 and 3)."""
    q, k = F.normalize(qkv[:, :, 0], dim=-1), F.normalize(qkv[:, :, 1], dim=-1)
    return (
        scale[:, None, None] * (gather(k.transpose(1, 2), neighbours) @ q.transpose(1, 2)[..., None])[..., 0]
    )


def steering_logits(
    direction: Float[Tensor, "batch nodes 2 heads"], offsets: Float[Tensor, "2 nodes K"]
) -> Float[Tensor, "batch heads nodes K"]:
    """⟨d_i, z_ij⟩: how far neighbour j lies along the direction in which a head looks."""
    return (direction.permute(0, 3, 2, 1)[..., None] * offsets).sum(dim=2)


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
    return (weights[..., None, :] @ gather(qkv[:, :, 2].transpose(1, 2), neighbours))[..., 0, :].transpose(
        1, 2
    )


def resample(
    x: Float[Tensor, "batch inputs channels"],
    index: Int[Tensor, "outputs n"],
    weight: Float[Tensor, "outputs n"],
) -> Float[Tensor, "batch outputs channels"]:
    """y_i = Σ_n weight_in · x[index_in]. Padding (-1) has weight 0."""
    return (gather(x, index) * weight[:, :, None]).sum(dim=2).to(x.dtype)


def layer_norm(
    x: Float[Tensor, "*rows width"], weight: Float[Tensor, " width"], bias: Float[Tensor, " width"]
) -> Float[Tensor, "*rows width"]:
    with torch.autocast(x.device.type, enabled=False):
        return F.layer_norm(x, weight.shape, weight.to(x.dtype), bias.to(x.dtype), NORM_EPSILON)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, gelu: bool) -> Tensor:
    y = F.linear(x, weight, bias)
    return F.gelu(y) if gelu else y


def local_up(
    up: Float[Tensor, "batch 3"], axes: Float[Tensor, "nodes 3 3"]
) -> Float[Tensor, "batch nodes 3"]:
    """Up as each node sees it: the unit uphill u in its tangent frame, and its height up·p.

    `axes` holds each node's two tangents, and then its position p.
    """
    with torch.autocast(up.device.type, enabled=False):
        uphill, height = (up @ axes.flatten(0, 1).T).unflatten(1, (-1, 3)).split([2, 1], dim=2)
    return torch.cat([uphill * (uphill.square().sum(dim=2, keepdim=True) + NEAR_POLE).rsqrt(), height], dim=2)


def upright_convolution(
    x: Float[Tensor, "batch nodes channels"],
    up: Float[Tensor, "batch 3"],
    weight: Float[Tensor, "outputs 5*channels+2"],
    axes: Float[Tensor, "nodes 3 3"],
    neighbours: Int[Tensor, "nodes K"],
    jet: Float[Tensor, "nodes K 5"],
) -> Float[Tensor, "batch nodes outputs"]:
    """W·[x, Δx, Re(conj(u)·g¹), Re(conj(u²)·g²), |Im(conj(u)·g¹)|, up·p, 1].

    `jet` gives Δx and the real and imaginary parts of g¹ and g² from the neighbours, and is 0 for padding.
    """
    laplacian, gx, gy, hx, hy = (jet.mT.to(x.dtype) @ gather(x, neighbours)).unbind(2)
    ux, uy, height = local_up(up, axes).to(x.dtype).split(1, dim=2)
    along, across, bend = ux * gx + uy * gy, ux * gy - uy * gx, (ux * ux - uy * uy) * hx + 2 * ux * uy * hy
    terms = torch.cat([x, laplacian, along, bend, across.abs(), height, torch.ones_like(height)], dim=2)
    return F.linear(terms, weight.to(x.dtype))


def steered_products(
    first: Float[Tensor, "*rows 2 2*mixes"], second: Float[Tensor, "*rows 2 2*mixes"], mirror: bool
) -> Float[Tensor, "*rows _"]:
    """Re(conj(b)·a)/√(|b|² + ε) for two pairs of complex mixes, each given as (real, imaginary) × (a, b).

    Without `mirror`, also both imaginary parts, and Im(conj(b₁)²·a₂)/(|b₁|² + ε).
    """
    pairs = []
    for mixes in first, second:
        (ax, bx), (ay, by) = (part.chunk(2, dim=-1) for part in mixes.unbind(-2))
        inverse = (bx * bx + by * by + FLAT).rsqrt()
        pairs.append((ax, ay, bx * inverse, by * inverse))
    terms = [bx * ax + by * ay for ax, ay, bx, by in pairs]
    if not mirror:
        (_, _, cx, cy), (ax, ay, _, _) = pairs
        terms += [bx * ay - by * ax for ax, ay, bx, by in pairs] + [
            (cx * cx - cy * cy) * ay - 2 * cx * cy * ax
        ]
    return torch.cat(terms, dim=-1)
