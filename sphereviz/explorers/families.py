"""The scales explorer's first page: which coarse node each fine node is pooled into."""

from functools import cache

import numpy as np

from so3uformer import geometry

from ..charts import Bars, Chart
from ..fields import Labels, Scalars
from ..frame import Globe, Panel
from ..marks import Arcs, Mark, Markers

_REACH = 12  # node spacings from the picked node within which links are drawn
_MIDPOINTS = {"midpoint": "Midpoint: dropped", "geodesic": "Midpoint: a tie", "symmetric": "Midpoint: shared"}


def families_page(rank: int, sampling: str, node: int) -> tuple[list[Panel], str]:
    """The panels and the message, with `node` of the fine `rank` picked."""
    fine = geometry.icosphere(rank)
    coarse, point = fine.coarser, fine.points[node]
    parents, children, counts = _links(rank, sampling)
    own_parents = parents[children == node]

    kinds = np.ones(len(fine), np.uint8)
    kinds[: len(coarse)] = 0
    kinds[children[np.isin(parents, own_parents)]] = 2
    names = "Coarse node", _MIDPOINTS[sampling], "Pooled with the picked node"
    near = geometry.geodesic_distance(fine.points, point) < _REACH * fine.spacing
    linked = near[children] & (children != parents)
    marks: list[Mark] = [
        Arcs(fine.points[children[linked]], fine.points[parents[linked]], width=2),
        Markers(coarse.points[near[: len(coarse)]], size=4),
        Markers(point, "yellow", size=9, hollow=True),
    ]
    if node >= len(coarse):
        ends = fine.midpoint_ends[node - len(coarse)]
        marks.append(Markers(fine.points[ends], "yellow", [str(end) for end in ends]))
    panels: list[Panel] = [
        Globe(
            Labels(kinds, names, ("blue", "#aab4c4", "orange")),
            f"Rank {rank}, close up: lines join children to parents",
            marks=marks,
            edges="cells",
            pick="node",
            view="globe",
            focus=point,
            zoom=1 / np.sin(min(5.5 * fine.spacing, np.pi / 2)),
            height=330,
            span=1.5,
        ),
        Globe(
            Scalars(counts, "children", (1, 7)),
            f"Rank {rank - 1}: family sizes",
            marks=[Markers(point, "yellow", size=6, hollow=True)],
            edges="cells",
            pick="node",
            height=300,
            span=1.2,
        ),
        _histogram(counts),
    ]
    return panels, _about(fine, node, sampling) + " " + _verdict(rank, sampling, counts)


@cache
def _links(rank: int, sampling: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pooling matrix's (parent, child) pairs, and each parent's children, a shared one as a half."""
    parents, children = geometry.SAMPLINGS[sampling].pool(rank).nonzero()
    return parents, children, np.bincount(parents, 1 / np.bincount(children)[children])


def _histogram(counts: np.ndarray) -> Chart:
    sizes = np.arange(1, 7.5, 0.5 if (counts % 1).any() else 1)
    return Chart(
        [Bars(sizes, (counts == sizes[:, None]).sum(axis=1))],
        "How many of each size",
        x_label="children (a shared one is ½)",
        y_label="coarse nodes",
        x_ticks=[(size, str(size)) for size in range(1, 8)],
        height=310,
    )


def _about(fine: geometry.Icosphere, node: int, sampling: str) -> str:
    if node < len(fine.coarser):
        return f"Node {node} is also a node of rank {fine.rank - 1}, and so its own parent."
    ends = fine.midpoint_ends[node - len(fine.coarser)]
    first, second = np.degrees(geometry.geodesic_distance(fine.points[ends], fine.points[node]))
    fate = {
        "midpoint": "The baseline drops it",
        "geodesic": f"Eq. 14 is a tie, here given to the lower number, {fine.parents[node]}",
        "symmetric": "It gives half to each",
    }
    return (
        f"Node {node} is {first:.4f}° from node {ends[0]} and {second:.4f}° from node {ends[1]}. "
        f"{fate[sampling]}."
    )


def _verdict(rank: int, sampling: str, counts: np.ndarray) -> str:
    error = _symmetry_error(rank, sampling)
    if sampling == "midpoint":
        return "That keeps the mesh's symmetry, but three quarters of the nodes are never read."
    if sampling == "symmetric":
        return f"With no tie to break, pooling commutes with the mesh's symmetries: the error is {error:.0e}."
    return (
        f"So families run from {counts.min():.0f} to {counts.max():.0f}, and follow the numbering, not the "
        f"geometry. On noise, pooling misses even an exact symmetry of the mesh by {error:.0%}."
    )


@cache
def _symmetry_error(rank: int, sampling: str) -> float:
    sphere = geometry.icosphere(rank)
    noise = np.random.default_rng(0).normal(size=len(sphere))
    return geometry.equivariance_error(
        geometry.SAMPLINGS[sampling].pool(rank).dot, noise, sphere.symmetries[1]
    ).error
