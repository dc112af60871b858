import numpy as np
import oracle
import pytest
import torch
from clouds import batch_of, caps, grid, radii, rand, scenes, selects, sphere
from hypothesis import given
from hypothesis import strategies as st

from torch_geodesic import Surface, euclidean, geodesic_radius, geodesic_radius_graph


@given(scene=scenes(), r=radii, cap=caps, select=selects)
def test_equals_dijkstra(device, scene, r, cap, select):
    s = scene.to(device)
    surface = s.surface()
    args = s.x, s.y, r, s.batch_x, s.batch_y, cap
    found = geodesic_radius(*args, surface=surface, select=select, return_distance=True)
    truth = oracle.geodesic(surface, s.x, s.y, s.batch_x, s.batch_y)
    oracle.check_search(found, truth, r, cap, select, s.tolerance)
    assert torch.equal(found[0], geodesic_radius(*args, surface=surface, select=select))


@given(scene=scenes(), r=radii, cap=caps, select=selects, loop=st.booleans())
def test_graph_equals_dijkstra(device, scene, r, cap, select, loop):
    s = scene.to(device)
    surface = s.surface()
    options = {"surface": surface, "select": select, "return_distance": True}
    edges, distance = geodesic_radius_graph(s.x, r, s.batch_x, loop, cap, **options)
    truth = oracle.geodesic(surface, s.x, s.x, s.batch_x, s.batch_x)
    if not loop:
        np.fill_diagonal(truth, np.inf)
    oracle.check_search((edges.flip(0), distance), truth, r, cap, select, s.tolerance)
    other, _ = geodesic_radius_graph(s.x, r, s.batch_x, loop, cap, "target_to_source", **options)
    assert torch.equal(other, edges.flip(0))


@given(scene=scenes(), r=radii, cap=caps, select=selects)
def test_euclidean_equals_brute_force(device, scene, r, cap, select):
    s = scene.to(device)
    args = s.x, s.y, r, s.batch_x, s.batch_y, cap
    found = euclidean.radius(*args, select=select, return_distance=True)
    truth = oracle.straight(s.x, s.y, s.batch_x, s.batch_y)
    oracle.check_search(found, truth, r, cap, select, s.tolerance)


@given(scene=scenes())
def test_bare_call_uses_the_default_surface(device, scene):
    s = scene.to(device)
    args = s.x, s.y, 0.4, s.batch_x, s.batch_y, 8
    surface = Surface.from_points(s.x, s.batch_x)
    assert torch.equal(geodesic_radius(*args), geodesic_radius(*args, surface=surface))


def test_ball_is_open(device, ops):
    x = grid(10, 1).to(device)
    assert ops.radius(x, x[:1], 3.0)[1].tolist() == [0, 1, 2]
    assert ops.radius(x, x[:1], 1e-60)[1].tolist() == [0]


def test_complete_graph_gives_the_euclidean_answer(device):
    x, y = rand(11, 3).to(device), rand(40, 3, seed=1).to(device)
    complete = Surface.from_points(x, k=10)
    for cap in (3, 32):
        pairs = geodesic_radius(x, y, 0.7, max_num_neighbors=cap, surface=complete)
        assert torch.equal(pairs, euclidean.radius(x, y, 0.7, max_num_neighbors=cap))


def test_close_sheets_share_no_ball(device):
    x = torch.cat([grid(24, 24, 0, 0.2), grid(24, 24, 4, 0.2, seed=1)]).to(device)
    upper = x[:, 2] > 2
    query, point = geodesic_radius(x, x, 8.0, max_num_neighbors=None)
    assert len(query) > 50 * len(x)
    assert torch.equal(upper[query], upper[point])
    query, point = euclidean.radius(x, x, 8.0, max_num_neighbors=None)
    assert not torch.equal(upper[query], upper[point])


def test_capped_ball_is_spread_whatever_the_storage_order(device, ops):
    x = rand(512, 2) * 2 - 1
    x = x[x[:, 0].argsort()].to(device)
    kept = x[ops.radius(x, x.new_zeros(1, 2), 0.9)[1]]
    assert len(kept) == 32
    quadrants = (2 * (kept[:, 0] > 0) + (kept[:, 1] > 0)).bincount(minlength=4)
    assert quadrants.min() >= 3
    assert kept.norm(dim=1).max() > 0.7


def test_uniform_keeps_the_own_point_and_favours_no_other(device, ops):
    x = sphere(400).to(device)
    query, point = ops.radius(x, x, 10.0, max_num_neighbors=41)
    assert (query == point).sum() == 400
    # Each point is kept by each other query with probability 40 / 399: variance 36.
    assert 27 < point.bincount().double().var() < 45
    member = torch.zeros(400, 400, device=device).index_put_((query, point), x.new_ones(()))
    assert (member @ member.T).fill_diagonal_(0).max() < 18


def test_answers_do_not_depend_on_company(device, ops):
    x, other = sphere(300).to(device), 1e6 * sphere(77, seed=1).to(device)
    y = torch.cat([x[::5], 1.05 * x[1::9]])
    alone = ops.radius(x, y, 0.8, max_num_neighbors=9)
    batches = batch_of([77, 300]).to(device), batch_of([3, len(y)]).to(device)
    both = ops.radius(torch.cat([other, x]), torch.cat([other[:3], y]), 0.8, *batches, 9)
    assert torch.equal(both[:, both[0] >= 3] - both.new_tensor([[3], [77]]), alone)
    for row in (4, len(y) - 1):
        single = ops.radius(x, y[row : row + 1], 0.8, max_num_neighbors=9)
        assert torch.equal(single[1], alone[1, alone[0] == row])


def test_ball_of_a_hundred_thousand_nodes(device):
    x = sphere(100_000).to(device)
    pairs, distance = geodesic_radius(x, x[:2], 10.0, max_num_neighbors=None, return_distance=True)
    assert torch.equal(pairs[1], torch.arange(100_000, device=device).repeat(2))
    arcs = (x[:2] @ x.T).clamp(-1, 1).acos().flatten()
    assert 1.0 < distance.sum() / arcs.sum() < 1.06


@pytest.mark.parametrize("select", ["uniform", "nearest"])
def test_large_and_small_examples_in_one_batch(device, select):
    x = torch.cat([sphere(300), sphere(20_000), sphere(50), sphere(17_000)]).to(device)
    batch = batch_of([300, 20_000, 50, 17_000]).to(device)
    surface = Surface.from_points(x, batch)
    rows = torch.arange(0, len(x), 199, device=device)
    args = x, x[rows], 0.15, batch, batch[rows], 40
    found = geodesic_radius(*args, surface=surface, select=select, return_distance=True)
    oracle.check_search(found, oracle.from_nodes(surface, rows), 0.15, 40, select, 1e-5)


def test_row_is_node_when_the_points_are_the_surface(device):
    # Nodes 1 and 2 coincide but are not joined, like the two sides of a seam.
    pos = torch.tensor([[0.0], [1.0], [1.0], [2.0]], device=device)
    surface = Surface.from_edges(pos, torch.tensor([[0, 2], [1, 3]], device=device))
    assert geodesic_radius_graph(pos, 9, surface=surface).tolist() == [[1, 0, 3, 2], [0, 1, 2, 3]]
    assert geodesic_radius(pos, pos[2:3], 9, surface=surface)[1].tolist() == [0, 1]
    assert geodesic_radius(pos[2:], pos[:1], 9, surface=surface)[1].tolist() == [0]
