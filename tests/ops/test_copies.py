"""Crowds of copies of one point, which the CPU searches once and thins out."""

import numpy as np
import oracle
import pytest
import torch
from clouds import batch_of, padded, rand, sphere

import torch_geodesic as tg
from torch_geodesic import Surface, euclidean

SELECTS = ["uniform", "nearest", "first"]


def surface_of(kind, pos, batch):
    if kind == "points":  # A copy has one edge, to the first.
        return Surface.from_points(pos, batch, k=10)
    edges = euclidean.knn_graph(pos, 5, batch)  # A copy has edges to several.
    if kind == "unjoined":
        edges = edges[:, (edges % 3 > 0).all(dim=0)]
    return Surface.from_edges(pos, edges, batch)


@pytest.fixture(params=["euclidean", "points", "edges", "unjoined"])
def case(request, device):
    """Points, their examples, a way to call an operator, and the true distances between them."""
    pos, batch = torch.cat([sphere(20, 1), padded()]).to(device), batch_of([20, 520]).to(device)
    truth = oracle.straight(pos, pos, batch, batch)
    if request.param == "euclidean":
        return (
            pos,
            batch,
            lambda name, *args, **more: getattr(euclidean, name)(*args, **more),
            truth,
        )
    surface = surface_of(request.param, pos, batch)

    def call(name, *args, **more):
        return getattr(tg, f"geodesic_{name}")(*args, surface=surface, **more)

    return pos, batch, call, oracle.shortest_paths(oracle.edge_matrix(surface))


def lowest_copies(pos):
    return (pos[:, None] == pos).all(dim=2).byte().argmax(dim=1).cpu().numpy()


@pytest.mark.parametrize("select", SELECTS)
@pytest.mark.parametrize(
    ("loop", "cap", "r"), [(0, 6, 0.5), (1, 6, 1.2), (1, 1, 0.1), (0, 300, 0.5)]
)
def test_radius_graph(case, select, loop, cap, r):
    pos, batch, call, truth = case
    args = pos, r, batch, bool(loop), cap, "target_to_source"
    found = call("radius_graph", *args, select=select, return_distance=True)
    if not loop:
        np.fill_diagonal(truth, np.inf)
    oracle.check_search(found, truth, r, cap, select, 1e-5)
    assert torch.equal(found[0], call("radius_graph", *args, select=select))
    if loop and select != "first":
        assert (found[0][0] == found[0][1]).sum() == len(pos)


@pytest.mark.parametrize("select", SELECTS)
@pytest.mark.parametrize("reverse", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_radius(case, select, reverse):
    pos, batch, call, truth = case
    # A side in another order is found by position, and so is on the lowest of coincident nodes.
    same, other = np.arange(540), np.r_[:20, 539:19:-1]
    rows = [other if flag else same for flag in reverse]
    nodes = [lowest_copies(pos)[other] if flag else same for flag in reverse]
    args = pos[rows[0]], pos[rows[1]], 0.5, batch, batch, 6
    found = call("radius", *args, select=select, return_distance=True)
    oracle.check_search(found, truth[nodes[1]][:, nodes[0]], 0.5, 6, select, 1e-5)


@pytest.mark.parametrize("loop", [False, True])
def test_knn_graph(case, loop):
    pos, batch, call, truth = case
    chords = oracle.straight(pos, pos, batch, batch)
    if not loop:
        np.fill_diagonal(truth, np.inf)
        np.fill_diagonal(chords, np.inf)
    found = call("knn_graph", pos, 8, batch, loop, "target_to_source", return_distance=True)
    oracle.check_knn(found, truth, chords, 8, 1e-5)


@pytest.mark.parametrize("select", SELECTS)
def test_copies_off_the_surface_get_what_one_gets_alone(device, ops, select):
    x, y = padded().to(device), (padded() * 0.9 + 0.01).to(device)
    pairs = ops.radius(x, y, 0.6, max_num_neighbors=5, select=select)
    for rows in torch.arange(len(y), device=device).split(60):
        part = ops.radius(x, y[rows], 0.6, max_num_neighbors=5, select=select)
        assert torch.equal(part[1], pairs[1, torch.isin(pairs[0], rows)])


def test_ties_among_copies_go_to_the_lower_rows(device, ops):
    x = torch.zeros(600, 3, device=device)
    expected = torch.tensor([[j for j in range(5) if j != i][:4] for i in range(600)])
    assert torch.equal(ops.knn_graph(x, 4)[0].view(600, 4).cpu(), expected)
    assert (ops.knn(x, x + 1, 4)[1].view(600, 4).cpu() == torch.arange(4)).all()
    assert ops.radius_graph(x, 0.0).size(1) == ops.knn_graph(x, 0).size(1) == 0


def test_a_capped_ball_draws_from_the_whole_crowd(device, ops):
    x = torch.zeros(600, 3, device=device)
    point = ops.radius_graph(x, 1.0, max_num_neighbors=40)[0].view(600, 40)
    assert 200 < point.float().mean() < 400


def test_interpolation(device, ops):
    pos, features = padded().to(device), rand(520, 2).to(device)
    whole = ops.knn_interpolate(features, pos + 0.01, pos)
    options = {} if ops is euclidean else {"surface": Surface.from_points(pos)}
    parts = [ops.knn_interpolate(features, pos + 0.01, part, **options) for part in pos.split(60)]
    torch.testing.assert_close(whole, torch.cat(parts))


@pytest.mark.parametrize("method", ["farthest", "kmeans++"])
def test_sampling_takes_every_position_before_a_copy(device, ops, method):
    pos = padded().to(device)
    options = {} if ops is euclidean else {"surface": Surface.from_points(pos, k=10)}
    for x in (pos, pos.flip(0)):
        index = ops.fps(x, ratio=1.0, method=method, seed=0, **options)
        assert len(x[index[:161]].unique(dim=0)) == 161
        assert len(index.unique()) == len(x)
        assert method == "kmeans++" or (index[161:].diff() > 0).all()
