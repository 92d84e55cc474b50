"""Pooling and lifting between two ranks, each as a sparse (nodes out, nodes in) matrix whose rows sum to 1.

`rank` is always the finer of the two. Apply a matrix to a NumPy field of shape (L, C) with `matrix @ x`.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from .sphere import icosphere
from .tangent import geodesic_distance


def keep_coarse(rank: int) -> csr_array:
    """The baseline's pooling: keep the nodes of the rank below and drop the other three quarters."""
    fine = icosphere(rank)
    kept = np.arange(len(fine.coarser))
    return _weighted_means(kept, kept, np.ones(len(kept)), (len(kept), len(fine)))


def area_pool(rank: int) -> csr_array:
    """Eq. 15: each coarse node takes the mean of its children, weighted by their ω."""
    fine = icosphere(rank)
    children = np.arange(len(fine))
    return _weighted_means(fine.parents, children, fine.area_weights, (len(fine.coarser), len(fine)))


def symmetric_pool(rank: int) -> csr_array:
    """Eq. 15 with no tie to break: a midpoint gives half of its ω to each end of its edge."""
    fine = icosphere(rank)
    children, parents = _both_parents(rank)
    halves = fine.area_weights[children] / 2
    return _weighted_means(parents, children, halves, (len(fine.coarser), len(fine)))


def midpoint_lift(rank: int) -> csr_array:
    """Copy the coarse nodes, and give each midpoint the mean of its edge's two ends."""
    fine = icosphere(rank)
    children, parents = _both_parents(rank)
    return _weighted_means(children, parents, np.ones(len(children)), (len(fine), len(fine.coarser)))


def geodesic_lift(rank: int, sigma: float = 0.4) -> csr_array:
    """Eq. 16: a mean over the parent and its 1-ring, weighted by exp(-δ²/2σ²), with σ in radians."""
    fine = icosphere(rank)
    candidates = fine.coarser.neighbours(1)[fine.parents]
    kernel = geodesic_kernel(geodesic_distance(fine.points[:, None], fine.points[candidates]), sigma)
    real = candidates >= 0
    return _weighted_means(
        np.nonzero(real)[0], candidates[real], kernel[real], (len(fine), len(fine.coarser))
    )


def geodesic_kernel(distances: Float[np.ndarray, "*batch n"], sigma: float) -> Float[np.ndarray, "*batch n"]:
    """exp(-δ²/2σ²) of Eq. 16, over its value at the first δ, the least, so that no small σ underflows all."""
    if not sigma > 0:
        raise ValueError(f"sigma must be a positive angle in radians, not {sigma}")
    return np.exp(-(distances**2 - distances[..., :1] ** 2).clip(min=0) / (2 * sigma**2))


class Sampling(NamedTuple):
    """One design for moving between ranks."""

    stem: Callable[[int], csr_array]
    """From the input to the tokens."""
    pool: Callable[[int], csr_array]
    lift: Callable[[int, float], csr_array]
    """It is given σ too."""
    local_bins: bool = False
    """Whether the bins of the position bias span a neighbourhood, rather than 0 to π."""


SamplingName = Literal["midpoint", "geodesic", "symmetric"]
SAMPLINGS = {
    "midpoint": Sampling(keep_coarse, keep_coarse, lambda rank, _: midpoint_lift(rank)),  # SphereUFormer's
    "geodesic": Sampling(keep_coarse, area_pool, geodesic_lift),  # the paper's
    "symmetric": Sampling(
        symmetric_pool, symmetric_pool, lambda rank, _: midpoint_lift(rank), local_bins=True
    ),
}


def sampling_named(name: str) -> Sampling:
    if name not in SAMPLINGS:
        raise ValueError(f"sampling is one of {', '.join(SAMPLINGS)}, not {name!r}")
    return SAMPLINGS[name]


def _both_parents(rank: int) -> tuple[Int[np.ndarray, " 2*L"], Int[np.ndarray, " 2*L"]]:
    """Two (child, parent) pairs for every fine node. A node of the coarse rank is its own parent twice."""
    fine = icosphere(rank)
    parents = np.concatenate([np.arange(len(fine.coarser)).repeat(2), fine.midpoint_ends.ravel()])
    return np.arange(len(fine)).repeat(2), parents


def _weighted_means(
    rows: Int[np.ndarray, " n"],
    columns: Int[np.ndarray, " n"],
    weights: Float[np.ndarray, " n"],
    shape: tuple[int, int],
) -> csr_array:
    shares = weights / np.bincount(rows, weights)[rows]
    return csr_array((shares, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)
