import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import cKDTree

from so3uformer import geometry as g


@pytest.mark.parametrize("rank", range(7))
def test_nodes_and_faces_are_in_trimesh_order(rank):
    sphere, mesh = g.icosphere(rank), trimesh.creation.icosphere(rank)
    assert len(sphere) == 10 * 4**rank + 2
    np.testing.assert_allclose(sphere.points, mesh.vertices, rtol=0, atol=1e-15)
    np.testing.assert_array_equal(sphere.faces, mesh.faces)
    np.testing.assert_array_equal(sphere.edges, mesh.edges_unique)


@pytest.mark.parametrize("rank", [0, 1, 4])
def test_area_weights_are_a_third_of_the_touching_triangles(rank):
    mesh = trimesh.creation.icosphere(rank)
    areas = mesh.faces_sparse @ mesh.area_faces / 3
    np.testing.assert_allclose(g.icosphere(rank).area_weights, areas / areas.mean(), rtol=1e-12)


def test_area_weights_span_the_published_range():
    weights = g.icosphere(6).area_weights
    assert (weights.min().round(4), weights.max().round(4)) == (0.7731, 1.2059)


@pytest.mark.parametrize("rank", [0, 1, 3])
@pytest.mark.parametrize("rings", [0, 1, 2, 3, 4])
def test_neighbours_are_the_nodes_within_so_many_edges_ring_by_ring(rank, rings):
    sphere = g.icosphere(rank)
    graph = coo_array((np.ones(len(sphere.edges)), sphere.edges.T.astype(np.int32)), (len(sphere),) * 2)
    steps = shortest_path(graph.tocsr(), directed=False, unweighted=True)
    table = sphere.neighbours(rings)
    assert table.dtype == np.int32
    for row, distance in zip(table, steps, strict=True):
        expected = np.argsort(distance, kind="stable")[: (distance <= rings).sum()]
        assert row.tolist() == [*expected, *[-1] * (len(row) - len(expected))]


def test_the_neighbour_relation_is_symmetric():
    table = g.icosphere(4).neighbours(2)
    pairs = {(i, j) for i, row in enumerate(table.tolist()) for j in row if j >= 0}
    assert table.shape[1] == 19
    assert pairs == {(j, i) for i, j in pairs}


def test_parents_are_the_lower_of_the_nearest_coarse_nodes():
    fine, coarse = g.icosphere(3), g.icosphere(2)
    similarity = fine.points @ coarse.points.T
    tied = similarity > similarity.max(axis=1, keepdims=True) - 1e-12
    np.testing.assert_array_equal(fine.parents, tied.argmax(axis=1))
    np.testing.assert_array_equal(np.nonzero(tied[len(coarse) :])[1].reshape(-1, 2), fine.midpoint_ends)


def test_the_symmetries_are_a_group_of_120_that_permutes_the_nodes():
    sphere = g.icosphere(3)
    group = sphere.symmetries
    np.testing.assert_array_equal(group[0], np.eye(3))
    np.testing.assert_allclose(np.linalg.det(group), [1] * 60 + [-1] * 60)
    products = (group[:, None] @ group).reshape(-1, 9)
    gaps, members = cKDTree(group.reshape(-1, 9)).query(products)
    assert gaps.max() < 1e-14
    assert len(set(members)) == 120
    for matrix in group:
        index = g.rotation_map(3, matrix)
        np.testing.assert_allclose(sphere.points[index] @ matrix.T, sphere.points, rtol=0, atol=1e-14)
        np.testing.assert_allclose(sphere.area_weights[index], sphere.area_weights, rtol=1e-12)


def awkward_directions(sphere):
    """Random directions of any length, and ones on nodes, on edges and a hair off them."""
    rng = np.random.default_rng(sphere.rank)
    nodes = sphere.points[:3000]
    a, b = sphere.points[sphere.edges[-3000:].T]
    exact = np.concatenate([nodes, a + b, 3 * a + b, np.eye(3), -np.eye(3)])
    scattered = rng.normal(size=(20000, 3)) * 10 ** rng.uniform(-6, 6, size=(20000, 1))
    return np.concatenate([exact, exact + 1e-16 * rng.normal(size=exact.shape), scattered])


@pytest.mark.parametrize("rank", [0, 1, 2, 5, 7])
def test_nearest_is_as_near_as_a_tree_search(rank):
    sphere = g.icosphere(rank)
    directions = awkward_directions(sphere)
    unit = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    found = np.linalg.norm(sphere.points[sphere.nearest(directions)] - unit, axis=1)
    np.testing.assert_allclose(found, cKDTree(sphere.points).query(unit)[0], rtol=0, atol=1e-12)


@pytest.mark.parametrize("rank", [0, 3, 6])
def test_barycentric_weights_rebuild_the_direction_from_one_face(rank):
    sphere = g.icosphere(rank)
    directions = awkward_directions(sphere)
    nodes, weights = sphere.barycentric(directions)
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert set(map(tuple, nodes.tolist())) <= set(map(tuple, sphere.faces.tolist()))
    rebuilt = (weights[..., None] * sphere.points[nodes]).sum(axis=1)
    assert g.geodesic_distance(rebuilt, directions).max() < 1e-13


def test_queries_keep_their_shape_and_kind():
    sphere = g.icosphere(2)
    assert sphere.nearest(sphere.points[5].tolist()) == 5
    assert sphere.nearest(np.ones((0, 3))).shape == (0,)
    found = sphere.nearest(torch.tensor(sphere.points[:6], dtype=torch.float32).reshape(2, 3, 3))
    assert torch.equal(found, torch.arange(6).reshape(2, 3))


@pytest.mark.parametrize("direction", [[0, 0, 0], [np.nan, 0, 1], [np.inf, 0, 0], [1, 0]])
def test_a_bad_direction_is_refused(direction):
    with pytest.raises(ValueError, match="direction"):
        g.icosphere(1).nearest(direction)


@pytest.mark.parametrize("rank", [-1, 10, 10**9, 2.5, "3", None])
def test_a_bad_rank_is_refused_with_the_limit(rank):
    with pytest.raises(ValueError, match="0 to 9"):
        g.icosphere(rank)


def test_rank_of_inverts_node_count_and_names_the_valid_lengths():
    assert [g.rank_of(g.node_count(rank)) for rank in range(10)] == list(range(10))
    with pytest.raises(ValueError, match=r"100 nodes.*12, 42, 162"):
        g.rank_of(100)


def test_geometry_is_shared_and_cannot_be_spoilt():
    sphere = g.icosphere(np.int64(2))
    assert pickle.loads(pickle.dumps(sphere)) is sphere is g.icosphere(2)
    arrays = (
        sphere.shared_points,
        sphere.faces,
        sphere.edges,
        sphere.area_weights,
        sphere.parents,
        sphere.symmetries,
    )
    for array in (*arrays, sphere.neighbours(), g.tangent_offsets(sphere), g.chart_offsets(sphere)):
        assert not array.flags.writeable


def test_the_path_of_a_segmentation_avoids_the_slow_imports():
    script = """
import sys, numpy as np
from so3uformer import geometry as g
g.tangent_angles(g.icosphere(2)), g.geodesic_lift(2)
assert "numba" not in sys.modules
g.to_equirect(g.rotate_nodes(g.to_sphere(np.ones((64, 128, 3)), 2), np.eye(3)), 8)
print({"torch", "trimesh", "scipy.spatial"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
