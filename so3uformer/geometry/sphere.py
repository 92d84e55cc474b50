"""The icosphere: nodes, triangles, area weights and neighbourhoods."""

from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int

from .. import limits
from . import icosahedron
from .arrays import Field, like, read_only

if TYPE_CHECKING:  # it brings numba, which is slow to import
    from .locate import SearchTables

MAX_RANK = 9
NODE_COUNTS = tuple(10 * 4**rank + 2 for rank in range(MAX_RANK + 1))


def node_count(rank: int) -> int:
    """L = 10·4^rank + 2."""
    if not isinstance(rank, Integral) or not 0 <= rank <= MAX_RANK:
        raise ValueError(f"the rank must be a whole number from 0 to {MAX_RANK}, not {rank!r}")
    return NODE_COUNTS[rank]


def rank_of(length: int) -> int:
    """The rank of the icosphere that has `length` nodes."""
    if length not in NODE_COUNTS:
        raise ValueError(
            f"no icosphere has {length} nodes: ranks 0 to {MAX_RANK} have {', '.join(map(str, NODE_COUNTS))}"
        )
    return NODE_COUNTS.index(length)


def neighbourhood_size(rings: int) -> int:
    """K: a node and the 6, 12, 18, ... nodes of its rings."""
    return 1 + 3 * rings * (rings + 1)


def icosphere(rank: int) -> "Icosphere":
    """The icosahedron with every triangle split in four, `rank` times over. One object per rank is shared."""
    node_count(rank)
    return _shared(int(rank))


@cache
def _shared(rank: int) -> "Icosphere":
    return Icosphere(rank)


@dataclass(frozen=True)
class Icosphere:
    """A mesh of the unit sphere, from `icosphere(rank)`. Its arrays are computed once, and shared read-only.

    The nodes of the rank below come first, in their own order. Every later node is the midpoint of one of
    that rank's edges.
    """

    rank: int

    def __len__(self) -> int:
        return node_count(self.rank)

    def __reduce__(self) -> tuple[Any, ...]:
        return icosphere, (self.rank,)

    @property
    def spacing(self) -> float:
        """√(4π/L), in radians: the side of a square with the mean area of a node."""
        return (4 * np.pi / len(self)) ** 0.5

    @property
    def coarser(self) -> "Icosphere":
        """The icosphere one rank below."""
        if self.rank == 0:
            raise ValueError("rank 0 is the icosahedron: there is no coarser rank")
        return icosphere(self.rank - 1)

    @property
    def points(self) -> Float[np.ndarray, "L 3"]:
        """The nodes, as unit vectors with z up. Each use makes a copy, which is yours to change."""
        return self.shared_points.copy()  # SciPy's rotations refuse an array that is read-only

    @cached_property
    def shared_points(self) -> Float[np.ndarray, "L 3"]:
        """`points` with no copy, read-only."""
        if self.rank == 0:
            return icosahedron.CORNERS
        coarse = self.coarser.shared_points
        first, second = coarse.take(self.midpoint_ends.T, axis=0)
        midpoints = first + second
        midpoints /= np.sqrt(np.einsum("ij,ij->i", midpoints, midpoints))[:, None]
        return read_only(np.concatenate([coarse, midpoints]))

    @cached_property
    def faces(self) -> Int[np.ndarray, "F 3"]:
        """Triangles, anticlockwise from outside. Face f of the rank below becomes faces 4f to 4f + 3."""
        if self.rank == 0:
            return icosahedron.FACES
        coarse = self.coarser
        start, end = coarse.faces, coarse.faces[:, [1, 2, 0]]
        order = np.argsort(np.maximum(start, end) << 32 | np.minimum(start, end), axis=None)
        midpoints = np.empty_like(order)
        midpoints[order] = len(coarse) + np.arange(len(order)) // 2  # each edge is a side of two faces
        (a, b, c), (ab, bc, ca) = start.T, midpoints.reshape(-1, 3).T
        return read_only(np.stack([a, ab, ca, ab, b, bc, ca, bc, c, ab, bc, ca], axis=1).reshape(-1, 3))

    @cached_property
    def edges(self) -> Int[np.ndarray, "E 2"]:
        """Every edge once, as (lower, higher) node, sorted by the higher and then the lower."""
        start, end = self.faces, self.faces[:, [1, 2, 0]]
        keys = np.sort((end << 32 | start)[start < end])
        return read_only(np.stack([keys & 0xFFFFFFFF, keys >> 32], axis=1))

    @property
    def midpoint_ends(self) -> Int[np.ndarray, "L-Lc 2"]:
        """For each node that is new at this rank, the (lower, higher) coarse nodes that it lies between."""
        return self.coarser.edges

    @cached_property
    def parents(self) -> Int[np.ndarray, " L"]:
        """Eq. 14: the nearest node of the rank below. For a midpoint that is a tie; the lower index wins."""
        return read_only(np.concatenate([np.arange(len(self.coarser)), self.midpoint_ends[:, 0]]))

    @cached_property
    def area_weights(self) -> Float[np.ndarray, " L"]:
        """ω of Eq. 1: a third of the flat area of each triangle that touches the node, over the mean."""
        # The 20 faces of the icosahedron are subdivided alike, so one of them gives every area.
        a, b, c = self.shared_points[self.faces[: 4**self.rank].T]
        face_areas = np.tile(np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2, 20)
        areas = np.bincount(self.faces.ravel(), np.repeat(face_areas / 3, 3))
        return read_only(areas / areas.mean())

    @cached_property
    def curve_order(self) -> Int[np.ndarray, " L"]:
        """The nodes along a Morton curve, on which those that are close on the sphere are mostly close."""
        cells = ((self.shared_points + 1) * 511.5).astype(np.int32)
        spread = sum((np.arange(1024) >> bit & 1) << 3 * bit for bit in range(10))
        return read_only(np.argsort(np.take(spread, cells) @ [1, 2, 4], kind="stable"))

    @cached_property
    def curve_position(self) -> Int[np.ndarray, " L"]:
        """Where each node is in `curve_order`."""
        return read_only(np.argsort(self.curve_order))

    @cached_property
    def search_tables(self) -> "SearchTables":
        """What `locate` needs to find a direction on this mesh."""
        from .locate import SearchTables

        ranks = [icosphere(rank) for rank in range(self.rank + 1)]
        corners = np.concatenate([each.shared_points[each.faces[: 4**each.rank]] for each in ranks])
        return SearchTables(self.rank, np.linalg.norm(corners + corners[:, [1, 2, 0]], axis=-1), self.faces)

    @property
    def symmetries(self) -> Float[np.ndarray, "120 3 3"]:
        """The matrices that take nodes to nodes: the identity, 59 more rotations, then 60 mirrors."""
        return icosahedron.symmetries()

    def neighbours(self, rings: int = 2) -> Int[np.ndarray, "L K"]:
        """N(i): the nodes within `rings` edges of each node, as int32. j is in N(i) whenever i is in N(j).

        The node itself comes first, then each ring in order of index, then -1 as padding. K is 7, 19, 37, ...
        for 1, 2, 3, ... rings, or less on a mesh too coarse to fill them.
        """
        rings = limits.whole_number("the number of rings", rings, 0, limits.RINGS)
        if len(self) * neighbourhood_size(rings) > limits.NEIGHBOURS:
            raise ValueError(
                f"{rings} rings at rank {self.rank} are over the limit of {limits.NEIGHBOURS:,} neighbours"
            )
        return _neighbours(self, rings)

    def nearest(self, directions: Float[Field, "*shape 3"]) -> Int[Field, " *shape"]:
        """The node nearest to each direction, exactly. Directions need not be of unit length."""
        from .locate import nearest_nodes

        return like(nearest_nodes(self.search_tables, directions), directions)

    def barycentric(
        self, directions: Float[Field, "*shape 3"]
    ) -> tuple[Int[Field, "*shape 3"], Float[Field, "*shape 3"]]:
        """The corners of the triangle that each direction passes through, and their weights (sum 1)."""
        from .locate import barycentric_weights

        nodes, weights = barycentric_weights(self.search_tables, directions)
        return like(nodes, directions), like(weights, directions)


@cache
def _neighbours(sphere: Icosphere, rings: int) -> Int[np.ndarray, "L K"]:
    from scipy import sparse

    count = len(sphere)
    sides = sphere.faces.astype(np.int32).ravel(), sphere.faces[:, [1, 2, 0]].astype(np.int32).ravel()
    adjacent = sparse.csr_array((np.ones(len(sides[0]), bool), sides), shape=(count, count))
    within = ring = sparse.eye_array(count, dtype=bool, format="csr")
    by_ring = [ring]
    for _ in range(rings):
        ring = (ring @ adjacent).sorted_indices() > within
        within = within + ring
        by_ring.append(ring)
    members = sparse.hstack(by_ring, format="csr")
    sizes = np.diff(members.indptr)
    table = np.full((count, sizes.max()), -1, np.int32)
    table[np.arange(sizes.max()) < sizes[:, None]] = members.indices % count
    return read_only(table)
