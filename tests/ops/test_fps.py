import numpy as np
import oracle
import pytest
import torch
from clouds import batch_of, grid, rand, scenes, sphere
from hypothesis import given
from hypothesis import strategies as st

from torch_geodesic import Surface, euclidean, geodesic_distance, geodesic_fps

METHODS = ["farthest", "kmeans++"]


@given(scene=scenes(400), ratio=st.sampled_from([0.25, 1.0]), geodesic=st.booleans())
def test_always_takes_the_farthest(device, scene, ratio, geodesic):
    s = scene.to(device)
    if geodesic:
        index = geodesic_fps(s.x, s.batch_x, ratio, surface=s.surface(), seed=1)
        truth = oracle.geodesic(s.surface(), s.x, s.x, s.batch_x, s.batch_x)
        is_stray = oracle.strays(s.surface(), s.x, s.batch_x)
    else:
        index = euclidean.fps(s.x, s.batch_x, ratio, seed=1)
        truth, is_stray = oracle.straight(s.x, s.x, s.batch_x, s.batch_x), None
    assert torch.equal(s.batch_x[index].bincount(), (s.batch_x.bincount() * ratio).ceil().long())
    oracle.check_farthest(index, truth, s.batch_x, s.tolerance, is_stray)


def test_large_cloud(device):
    x = sphere(70_000).to(device)
    surface, batch = Surface.from_points(x), torch.zeros(len(x))
    index = geodesic_fps(x, surface=surface, num_samples=20, seed=0)
    truth = dict(zip(index.tolist(), oracle.from_nodes(surface, index), strict=True))
    oracle.check_farthest(index, truth, batch, 1e-5)
    index = euclidean.fps(x, num_samples=100, seed=0)
    rows = oracle.straight(x, x[index], batch, batch[:100])
    oracle.check_farthest(index, dict(zip(index.tolist(), rows, strict=True)), batch, 1e-5)


def test_ties_go_to_the_lower_row(device, ops):
    x = grid(600, 1)[rand(600).argsort()].to(device)
    gap, expected = torch.full((600,), torch.inf, device=device), [0]
    for _ in range(299):
        gap = gap.minimum((x[:, 0] - x[expected[-1], 0]).abs())
        expected.append(int((gap == gap.max()).nonzero()[0]))
    assert ops.fps(x, random_start=False).tolist() == expected


@pytest.mark.parametrize("method", METHODS)
def test_repeated_points_give_distinct_rows(device, ops, method):
    x = torch.tensor([[0.0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 0, 0]], device=device)
    index = ops.fps(x, ratio=1.0, method=method)
    assert sorted(index.tolist()) == [0, 1, 2, 3]
    assert x[index[0], 0] != x[index[1], 0]


@pytest.mark.parametrize(
    ("n", "ratio", "count"),
    [
        (732, 100 / 732, 100),
        (100, 0.3, 30),
        (100, 0.07, 7),
        (10, 0.25, 3),
        (10, 1e-9, 1),
        (100_000, 0.3, 30_000),
    ],
)
def test_count(device, ops, n, ratio, count):
    x = rand(n, 3).to(device)
    assert len(ops.fps(x, ratio=ratio)) == count
    assert len(ops.fps(x, ratio=float(np.float32(ratio)))) == count


def test_any_seed():
    assert len(euclidean.fps(rand(10, 3), seed=2**64 - 1)) == 5


def test_k_over_n_gives_k():
    x = rand(177, 1)
    assert [len(euclidean.fps(x, ratio=k / 177)) for k in range(1, 178)] == list(range(1, 178))


def test_num_samples(device, ops):
    x, batch = rand(25, 3).to(device), batch_of([20, 0, 5]).to(device)
    for asked, expected in [(7, [7, 0, 5]), ([0, 3, 2], [0, 0, 2]), (batch[-3:], [2, 0, 2])]:
        assert batch[ops.fps(x, batch, num_samples=asked)].bincount().tolist() == expected
    for bad in (-1, [1, 2], 2.5):
        with pytest.raises(ValueError, match="num_samples"):
            ops.fps(x, batch, num_samples=bad)


@pytest.mark.parametrize("method", METHODS)
def test_unreached_pieces_come_first(device, method):
    x = torch.cat([grid(30, 30), grid(4, 4, z=5), grid(4, 4, z=10)]).to(device)
    surface = Surface.from_points(x, max_edge_length=3)
    for seed in range(10):
        index = geodesic_fps(x, surface=surface, num_samples=3, method=method, seed=seed)
        assert sorted(x[index, 2].tolist()) == [0, 5, 10]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("random_start", [False, True])
def test_vertices_that_no_face_uses_come_last(device, method, random_start):
    # Rows 0 to 59 are unused, half of them padding at one position. Then come two triangles.
    corners = torch.cat([torch.eye(3), torch.eye(3) + 5])
    pos = torch.cat([torch.zeros(30, 3), rand(30, 3) - 9, corners]).to(device)
    surface = Surface.from_mesh(pos, torch.arange(60, 66, device=device).view(2, 3).t())
    for seed in range(8):
        options = {"surface": surface, "method": method, "seed": seed}
        index = geodesic_fps(pos, None, 1.0, random_start, **options).tolist()
        assert sorted(index[:6]) == list(range(60, 66))
        assert sorted(index) == list(range(66))
        assert random_start or index[0] == 60
        assert (geodesic_fps(pos[1:], None, 0.09, random_start, **options) >= 59).all()


def test_a_chain_of_zero_length_edges_counts_if_it_leads_somewhere(device):
    pos = torch.arange(8.0, device=device).view(8, 1)
    edges = torch.tensor([[0, 1, 3, 4, 5, 6], [1, 2, 4, 5, 6, 7]], device=device)
    surface = Surface.from_edges(pos, edges, length=pos.new_tensor([0, 0, 0, 0, 0, 1]))
    index = geodesic_fps(pos, ratio=1.0, random_start=False, surface=surface)
    assert index.tolist() == [3, 7, 4, 5, 6, 0, 1, 2]


def test_kmeans_draws_by_squared_distance(device, ops):
    x = torch.tensor([[0.0], [1], [2], [3]], device=device).repeat(3000, 1)
    torch.manual_seed(0)
    batch = batch_of([4] * 3000).to(device)
    index = ops.fps(x, batch, 0.5, random_start=False, method="kmeans++").view(3000, 2) % 4
    assert (index[:, 0] == 0).all()
    shares = index[:, 1].bincount().cpu() / 3000
    torch.testing.assert_close(shares, torch.tensor([0, 1, 4, 9]) / 14, atol=0.025, rtol=0)


@pytest.mark.parametrize("method", METHODS)
def test_randomness(device, ops, method):
    x, batch = sphere(200).repeat(2, 1).to(device), batch_of([200, 200]).to(device)
    torch.manual_seed(0)
    first, second = ops.fps(x, batch, method=method), ops.fps(x, batch, method=method)
    torch.manual_seed(0)
    assert torch.equal(ops.fps(x, batch, method=method), first)
    assert not torch.equal(first, second)
    assert not torch.equal(first[:100] + 200, first[100:])

    state = torch.get_rng_state()
    seeded = ops.fps(x, batch, method=method, seed=5)
    assert torch.equal(seeded[:100] + 200, seeded[100:])
    assert torch.equal(state, torch.get_rng_state())


def test_a_cloud_large_enough_to_be_renumbered(device):
    pos = torch.cat([sphere(7), sphere(140_000)]).to(device)
    batch = batch_of([7, 140_000]).to(device)
    surface = Surface.from_points(pos, batch)
    for rows in (slice(7, None), slice(7, None, 2)):
        x = pos[rows]
        index = geodesic_fps(x, batch[rows], surface=surface, num_samples=40, random_start=False)
        nodes = torch.arange(len(pos), device=device)[rows]
        gaps = geodesic_distance(surface, nodes[index])[:, nodes - 7].cummin(dim=0).values
        assert torch.equal(index[1:], gaps.argmax(dim=1)[:-1])
