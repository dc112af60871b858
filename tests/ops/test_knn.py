import emulation
import numpy as np
import oracle
import pytest
import torch
from clouds import grid, rand, scenes, sphere
from hypothesis import given
from hypothesis import strategies as st

from torch_geodesic import Surface, euclidean, geodesic_knn, geodesic_knn_graph, geodesic_radius

ks = st.sampled_from([3, 1, 16, 70, 10**12, 0])


@given(scene=scenes(), k=ks)
def test_equals_dijkstra(device, scene, k):
    s = scene.to(device)
    surface = s.surface()
    found = geodesic_knn(s.x, s.y, k, s.batch_x, s.batch_y, surface=surface, return_distance=True)
    truth = oracle.geodesic(surface, s.x, s.y, s.batch_x, s.batch_y)
    chords = oracle.straight(s.x, s.y, s.batch_x, s.batch_y)
    oracle.check_knn(found, truth, chords, k, s.tolerance)


@given(scene=scenes(), k=ks, loop=st.booleans(), geodesic=st.booleans())
def test_graph_equals_the_oracle(device, scene, k, loop, geodesic):
    s = scene.to(device)
    args = s.x, k, s.batch_x, loop, "target_to_source"
    truth = chords = oracle.straight(s.x, s.x, s.batch_x, s.batch_x)
    if geodesic:
        found = geodesic_knn_graph(*args, surface=s.surface(), return_distance=True)
        truth = oracle.geodesic(s.surface(), s.x, s.x, s.batch_x, s.batch_x)
    else:
        found = euclidean.knn_graph(*args, return_distance=True)
    if not loop:
        np.fill_diagonal(truth, np.inf)
        np.fill_diagonal(chords, np.inf)
    oracle.check_knn(found, truth, chords, k, s.tolerance)


@given(scene=scenes(), k=ks)
def test_euclidean_equals_brute_force(device, scene, k):
    s = scene.to(device)
    found = euclidean.knn(s.x, s.y, k, s.batch_x, s.batch_y, return_distance=True)
    truth = oracle.straight(s.x, s.y, s.batch_x, s.batch_y)
    oracle.check_search(found, truth, np.inf, k, "nearest", s.tolerance)


@pytest.mark.parametrize("k", [2, 7, 30, 200])
def test_ties_go_to_the_lower_row(device, ops, k):
    x = grid(300, 1)[rand(300).argsort()].to(device)
    expected = (x[:, None, 0] - x[:, 0]).abs().argsort(dim=1, stable=True)[:, :k]
    assert torch.equal(ops.knn(x, x, k)[1].view(300, k), expected)


def test_equal_points_have_exactly_k_neighbours(device, ops):
    x = torch.ones(10, 3, device=device)
    neighbor, centre = ops.knn_graph(x, 5, loop=False)
    assert centre.bincount().tolist() == [5] * 10
    assert (neighbor != centre).all()
    neighbor, centre = ops.knn_graph(x, 5, loop=True)
    assert neighbor.view(10, 5)[:, 0].tolist() == list(range(10))


def test_five_hundred_neighbours(device):
    x = sphere(3000).to(device)
    surface, rows = Surface.from_points(x), torch.arange(20, device=device)
    found = geodesic_knn(x, x[rows], 500, surface=surface, return_distance=True)
    oracle.check_search(found, oracle.from_nodes(surface, rows), np.inf, 500, "nearest", 1e-5)


def test_unreachable_points_fill_up_knn_and_no_ball(device):
    x = torch.tensor([[0.0], [9], [2], [-2], [1]], device=device)
    surface = Surface.from_edges(x, torch.tensor([[0], [1]], device=device))
    options = {"surface": surface, "return_distance": True}
    pairs, distance = geodesic_knn(x, x[:1], 9, **options)
    assert pairs[1].tolist() == [0, 1, 4, 2, 3]
    assert distance.tolist() == [0, 9, np.inf, np.inf, np.inf]
    edges, _ = geodesic_knn_graph(x, 2, **options)
    assert edges[0].view(5, 2).tolist() == [[1, 4], [0, 2], [4, 0], [0, 4], [0, 2]]
    pairs, _ = geodesic_radius(x, x[:1], np.inf, select="nearest", **options)
    assert pairs[1].tolist() == [0, 1]


@pytest.mark.skipif(bool(emulation.LIBRARY), reason="only the CPU spreads from the few")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("few", "k"), [(9, 1), (40, 4), (3, 9), (18, 17)])
@pytest.mark.parametrize("shape", ["sphere", "lattice", "rounded lattice"])
def test_many_queries_to_a_few_points_get_the_answers_they_get_in_parts(shape, few, k, dtype):
    pos = sphere(6400) if shape == "sphere" else grid(80, 80) * (1 if shape == "lattice" else 0.1)
    pos = torch.cat([pos, sphere(30) - 20]).to(dtype)  # The second piece has none of the few.
    surface, x = Surface.from_points(pos, k=8), pos[:6400][rand(6400).argsort()[:few]]
    x[-1] = x[0]
    y = torch.cat([pos, pos[::5] + 0.02 * rand(1286, 3).to(dtype)])
    (pairs, distance), *parts = (
        geodesic_knn(x, queries, k, surface=surface, return_distance=True)
        for queries in (y, *y.chunk(2))
    )
    assert torch.equal(pairs[1], torch.cat([part[0][1] for part in parts]))
    assert torch.equal(distance, torch.cat([part[1] for part in parts]))
    assert torch.equal(geodesic_knn(x, y, k, surface=surface), pairs)
    nodes = torch.cdist(x, pos, compute_mode="donot_use_mm_for_euclid_dist").argmin(dim=1)
    truth = np.sort(oracle.from_nodes(surface, nodes).T)[:, :k]
    np.testing.assert_allclose(distance.view(len(y), -1)[: len(pos)], truth, rtol=1e-5)


def test_cosine(device):
    x, y = (rand(60, 4) - 0.5).to(device), (rand(9, 4, seed=1) - 0.5).to(device)
    x[0] = 0
    similarity = torch.cosine_similarity(y[:, None], x[None], dim=2)
    expected = similarity.argsort(dim=1, descending=True)[:, :40]
    assert torch.equal(euclidean.knn(x, y, 40, cosine=True)[1].view(9, 40), expected)
    with pytest.raises(ValueError, match="cosine"):
        geodesic_knn(x, y, 3, cosine=True)
    with pytest.raises(ValueError, match="cosine"):
        geodesic_knn_graph(x, 3, cosine=True)
