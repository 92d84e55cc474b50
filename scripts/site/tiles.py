"""Layers arranged for ONNX Runtime, which is quick at matrix products and slow at gathering.

Nodes that follow each other on the curve share most of their neighbours. So a tile of them gathers those
once, attends to all of them, and masks the ones that are out of a node's reach.
"""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

import so3uformer as so3
from so3uformer.ops import SparseMap, reference

TILE, SOURCES = 8, 48
"""The most nodes in a tile, and the most neighbours that they have between them."""
_OUT_OF_REACH = -1e4


def _tiles(neighbours: Int[np.ndarray, "nodes K"]) -> tuple[list[list[int]], list[list[int]]]:
    """The nodes of each tile, and its sources."""
    tiles: list[list[int]] = [[]]
    unions: list[set[int]] = [set()]
    for node, row in enumerate(neighbours.tolist()):
        reach = set(row) - {-1}
        if len(tiles[-1]) == TILE or len(unions[-1] | reach) > SOURCES:
            tiles.append([])
            unions.append(set())
        tiles[-1].append(node)
        unions[-1] |= reach
    return tiles, list(map(sorted, unions))


class TiledAttention(nn.Module):
    """The same function as `attention`, for one field in the curve's order."""

    members: Int[Tensor, " tiles*TILE"]
    places: Int[Tensor, " nodes"]
    sources: Int[Tensor, " tiles*SOURCES"]
    edges: Int[Tensor, "tiles*TILE SOURCES"]

    def __init__(self, attention: so3.nn.Attention) -> None:
        super().__init__()
        self.attention, neighbours = attention, attention.neighbours.numpy()
        tiles, unions = _tiles(neighbours)
        members = np.array([tile + tile[-1:] * (TILE - len(tile)) for tile in tiles])
        sources = np.array([union + [-2] * (SOURCES - len(union)) for union in unions])
        is_edge = neighbours[members][:, :, None, :] == sources[:, None, :, None]
        edges = np.where(is_edge.any(axis=3), is_edge.argmax(axis=3), neighbours.shape[1])
        places = np.unique(members, return_index=True)[1]
        for name, table in {"members": members, "places": places, "sources": sources.clip(min=0)}.items():
            self.register_buffer(name, torch.tensor(table.ravel(), dtype=torch.int32))
        self.register_buffer("edges", torch.tensor(edges, dtype=torch.uint8).flatten(0, 1))

    def forward(
        self,
        x: Float[Tensor, "1 nodes width"],
        direction: Float[Tensor, "1 nodes 2 heads"] | None = None,
        curve: bool = True,
    ) -> Float[Tensor, "1 nodes width"]:
        attention = self.attention
        q, k, v = attention.project(x)[0].permute(1, 2, 0, 3).unbind()
        q, k = q * (_inverse_length(q) * attention.scale()[:, None, None]), k * _inverse_length(k)
        k, v = (one.index_select(1, self.sources).unflatten(1, (-1, SOURCES)) for one in (k, v))
        logits = self._tiled(q) @ k.mT + self._spread(attention.edge_bias(), _OUT_OF_REACH)
        if direction is not None:
            parts, offsets = direction[0].permute(1, 2, 0), self._spread(attention.offsets, 0)
            for axis in range(2):
                logits = logits + self._tiled(parts[axis, ..., None]) * offsets[axis]
        y = (logits.softmax(dim=3) @ v).flatten(1, 2).index_select(1, self.places)
        return attention.out(y.transpose(0, 1).flatten(1)[None])

    def _tiled(self, x: Float[Tensor, "n nodes d"]) -> Float[Tensor, "n tiles TILE d"]:
        return x.index_select(1, self.members).unflatten(1, (-1, TILE))

    def _spread(self, table: Float[Tensor, "n nodes K"], elsewhere: float) -> Float[Tensor, "n tiles TILE _"]:
        """The runtime computes this once, when it loads the graph."""
        padded = F.pad(table.index_select(1, self.members), (0, 1), value=elsewhere)
        return padded.gather(2, self.edges.long().expand(len(table), -1, -1)).unflatten(1, (-1, TILE))


def _inverse_length(x: Tensor) -> Tensor:
    return (x * x).sum(dim=-1, keepdim=True).clamp(min=1e-24).rsqrt()


class GroupedMap(nn.Module):
    """A `SparseMap` as small matrix products. Consecutive rows that read the same nodes gather them once."""

    index: Int[Tensor, "groups K"]
    weight: Float[Tensor, "groups rows K"]

    def __init__(self, sparse: SparseMap) -> None:
        super().__init__()
        index, rows = sparse.index, int((sparse.index != sparse.index[0]).any(dim=1).int().argmax())
        rows = rows if index[::rows].repeat_interleave(rows, dim=0).equal(index) else 1
        self.register_buffer("index", index[::rows].clone())
        self.register_buffer("weight", sparse.weight.unflatten(0, (-1, rows)).clone())

    def forward(self, x: Float[Tensor, "1 inputs channels"]) -> Float[Tensor, "1 outputs channels"]:
        return (self.weight @ reference.gather(x[0], self.index)).flatten(0, 1)[None]


def with_tiles(model: so3.Model) -> so3.Model:
    model = copy.deepcopy(model)
    for parent in list(model.modules()):
        for name, part in list(parent.named_children()):
            if isinstance(part, so3.nn.Attention | SparseMap):
                parent.add_module(
                    name, GroupedMap(part) if isinstance(part, SparseMap) else TiledAttention(part)
                )
    return model
