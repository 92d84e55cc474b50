"""The fixed geometry that layers read, with the nodes in `Icosphere.curve_order`."""

from functools import cache

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array

from .. import geometry, ops

LATITUDE_FEATURES = 32
_JET_GAINS = (2, 1.5, 1.5, 1.5, 1.5)  # which bring its five terms to about the size of the field


def frames(rank: int) -> Float[np.ndarray, "nodes 2 3"]:
    """A tangent frame for each node, in the mesh's order. No layer's output depends on the choice."""
    return geometry.tangent_frames(geometry.icosphere(rank).shared_points)


def offsets(rank: int, rings: int) -> Float[np.ndarray, "2 nodes K"]:
    """z_ij in those frames."""
    sphere = geometry.icosphere(rank)
    return geometry.tangent_offsets(sphere, rings, frames(rank))[sphere.curve_order].transpose(2, 0, 1)


@cache
def neighbours(rank: int, rings: int) -> Int[np.ndarray, "nodes K"]:
    """N(i), with the columns of `Icosphere.neighbours`."""
    sphere = geometry.icosphere(rank)
    return np.append(sphere.curve_position, -1).astype(np.int32)[sphere.neighbours(rings)[sphere.curve_order]]


@ops.shared
def curve(rank: int, side: str) -> ops.Arrays:
    """The permutation between the two orders, under names that start with `side`."""
    sphere = geometry.icosphere(rank)
    tables = {"order": sphere.curve_order, "position": sphere.curve_position, "ones": np.ones(len(sphere))}
    return ops.Arrays({f"{side}_{name}": table[:, None] for name, table in tables.items()})


@ops.shared
def surface(rank: int) -> ops.Arrays:
    sphere = geometry.icosphere(rank)
    order = sphere.curve_order
    return ops.Arrays(
        points=sphere.shared_points[order], area=sphere.area_weights[order], frames=frames(rank)[order]
    )


@ops.shared
def axes(rank: int) -> ops.Arrays:
    """Each node's two tangents, and then its position."""
    tables = surface(rank)
    return ops.Arrays(axes=np.concatenate([tables["frames"], tables["points"][:, None]], axis=1))


@ops.shared
def jet(rank: int) -> ops.Arrays:
    """Least squares from the rises over a ring to the coefficients of x² + y², x, y, x² − y² and 2xy."""
    x, y = offsets(rank, 1)
    design = np.stack([x * x + y * y, x, y, x * x - y * y, 2 * x * y], axis=-1)
    fit = np.linalg.solve(design.mT @ design, design.mT)
    fit[:, :, 0] -= fit.sum(axis=-1)
    return ops.Arrays(ring=neighbours(rank, 1), weights=fit.mT * _JET_GAINS)


@ops.shared
def returning_jet(rank: int) -> ops.Arrays:
    tables = jet(rank)
    return ops.Arrays(returning=ops.returning_weights(tables["ring"], tables["weights"]))


def jet_parts(rank: int, count: int = 3) -> list[ops.Arrays]:
    """The jet as up to three sparse maps: Δ, and then g¹ and g² with two rows a node."""
    _held = jet(rank)  # so that it is solved once
    return [_jet_rows(rank, *rows) for rows in ((0, 1), (1, 3), (3, 5))[:count]]


@ops.shared
def _jet_rows(rank: int, start: int, stop: int) -> ops.Arrays:
    tables = jet(rank)
    return stencil(tables["weights"][..., start:stop].mT, tables["ring"])


@ops.shared
def neighbourhoods(rank: int, rings: int, quadrature: bool) -> ops.Arrays:
    sphere, table = geometry.icosphere(rank), neighbours(rank, rings)
    log_area = np.log(sphere.area_weights[sphere.curve_order])[table] * quadrature
    return ops.Arrays(neighbours=table, slots=_slots(rank, rings), log_area=log_area)


@cache
def _slots(rank: int, rings: int) -> Int[np.ndarray, "nodes K"]:
    return ops.return_slots(neighbours(rank, rings))


@ops.shared
def tangent_offsets(rank: int, rings: int) -> ops.Arrays:
    return ops.Arrays(offsets=offsets(rank, rings))


@ops.shared
def latitude_code(rank: int) -> ops.Arrays:
    """SphereUFormer's absolute position: sines and cosines of the angle from the north pole."""
    sphere = geometry.icosphere(rank)
    u = 2 * geometry.spherical_angles(sphere.shared_points[sphere.curve_order])[0] / np.pi - 1
    phases = np.pi * u[:, None] * np.geomspace(1, 10, LATITUDE_FEATURES // 2)
    return ops.Arrays(latitude_code=np.concatenate([np.sin(phases), np.cos(phases)], axis=1))


def stencil(weights: Float[np.ndarray, "nodes terms K"], table: Int[np.ndarray, "nodes K"]) -> ops.Arrays:
    """The sparse map that gives each node `terms` weighted sums over its neighbours, in as many rows."""
    columns = np.repeat(table, weights.shape[1], axis=0)
    real = columns >= 0
    starts = np.append(0, np.cumsum(real.sum(axis=1)))
    return ops.sparse_tables(
        csr_array((weights.reshape(real.shape)[real], columns[real], starts), (len(real), len(table)))
    )


def along_curves(matrix: csr_array) -> ops.Arrays:
    """A sparse map between two ranks, from the mesh's order into the curve's on both sides."""
    rows, columns = (geometry.icosphere(geometry.rank_of(length)).curve_order for length in matrix.shape)
    return ops.sparse_tables(matrix[rows][:, columns])
