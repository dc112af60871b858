import numpy as np
import oracle
import pytest
import torch
from clouds import grid, rand, scenes, sphere
from hypothesis import given
from hypothesis import strategies as st

from torch_geodesic import Surface, euclidean, geodesic_knn, geodesic_knn_graph

ks = st.sampled_from([3, 1, 16, 70, 10**12, 0])


@given(scene=scenes(), k=ks)
def test_equals_dijkstra(device, scene, k):
    s = scene.to(device)
    surface = s.surface()
    found = geodesic_knn(s.x, s.y, k, s.batch_x, s.batch_y, surface=surface, return_distance=True)
    truth = oracle.geodesic(surface, s.x, s.y, s.batch_x, s.batch_y)
    oracle.check_search(found, truth, np.inf, k, "nearest", s.tolerance)


@given(scene=scenes(), k=ks, loop=st.booleans(), geodesic=st.booleans())
def test_graph_equals_the_oracle(device, scene, k, loop, geodesic):
    s = scene.to(device)
    args = s.x, k, s.batch_x, loop, "target_to_source"
    if geodesic:
        found = geodesic_knn_graph(*args, surface=s.surface(), return_distance=True)
        truth = oracle.geodesic(s.surface(), s.x, s.x, s.batch_x, s.batch_x)
    else:
        found = euclidean.knn_graph(*args, return_distance=True)
        truth = oracle.straight(s.x, s.x, s.batch_x, s.batch_x)
    if not loop:
        np.fill_diagonal(truth, np.inf)
    oracle.check_search(found, truth, np.inf, k, "nearest", s.tolerance)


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
