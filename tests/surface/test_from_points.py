import numpy as np
import oracle
import pytest
import torch
from clouds import batch_of, grid, rand, sphere
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from torch_geodesic import Surface, geodesic_distance

graphs = pytest.mark.parametrize("k", [None, 10])


def all_distances(pos, **options):
    surface = Surface.from_points(pos, **options)
    return geodesic_distance(surface, torch.arange(len(pos), device=pos.device))


@given(
    sizes=st.lists(st.integers(0, 400), min_size=1, max_size=4),
    dim=st.sampled_from([3, 2, 7]),
    k=st.sampled_from([10, 1, 6, 50]),
    longest=st.sampled_from([None, 0.15]),
    seed=st.integers(0, 1000),
)
def test_is_the_symmetric_knn_graph(device, sizes, dim, k, longest, seed):
    batch = batch_of(sizes)
    pos = rand(len(batch), dim, seed=seed, dtype=torch.float64)
    surface = Surface.from_points(pos.to(device), batch.to(device), k=k, max_edge_length=longest)
    expected = np.full((len(pos),) * 2, np.inf)
    for example in batch.unique():
        rows = (batch == example).nonzero().flatten().numpy()
        lengths, near = cKDTree(pos[rows]).query(pos[rows], list(range(2, k + 2)))
        i, j = np.nonzero(lengths < (longest or np.inf))
        a, b = rows[i], rows[near[i, j]]
        expected[a, b] = expected[b, a] = lengths[i, j]
    np.testing.assert_allclose(oracle.edge_matrix(surface), expected, rtol=1e-14)
    row, col = surface.edge_index
    assert ((row * len(pos) + col).diff() > 0).all()


@pytest.mark.parametrize("pos", [sphere(300), grid(20, 15)], ids=["random", "lattice"])
@graphs
def test_repeats_and_order_change_no_distance(device, pos, k):
    pos = pos.to(device)
    expected = all_distances(pos, k=k)
    padded = torch.cat([torch.arange(300), torch.zeros(300, dtype=torch.long)])
    shuffled = torch.arange(300).repeat(3)[rand(900).argsort()]
    for rows in (padded, shuffled):
        assert torch.equal(all_distances(pos[rows], k=k), expected[rows][:, rows])


@graphs
def test_max_edge_length_is_inclusive(device, k):
    surface = Surface.from_points(grid(6, 6).to(device), k=k, max_edge_length=1)
    assert surface.length.tolist() == [1.0] * 120


@graphs
def test_normals_keep_opposite_sheets_apart(device, k):
    side = 500**0.5  # One point to a unit of area: the sheets are one spacing apart.
    pos = torch.cat([rand(1000, 2) * side, batch_of([500, 500])[:, None]], dim=1).to(device)
    normal = (pos - 0.5) * pos.new_tensor([0, 0, 7]) + (rand(1000, 3, seed=1).to(device) - 0.5)
    found = all_distances(pos, normal=normal, k=k)
    assert found[:500, 500:].isinf().all()
    assert torch.equal(found[:500, :500], all_distances(pos[:500], k=k))
    assert all_distances(pos, k=k)[:500, 500:].isfinite().all()


def test_normals_do_not_cut_corners(device):
    floor = grid(12, 12) + torch.tensor([0.5, 0, 0])
    pos = torch.cat([floor, floor.flip(1)]).to(device)
    normal = torch.tensor([[0.0, 0, 1], [1, 0, 0]]).repeat_interleave(144, dim=0).to(device)
    assert torch.equal(all_distances(pos, normal=normal), all_distances(pos))
    assert torch.equal(all_distances(pos, normal=normal * 0), all_distances(pos))


def test_bad_options(device):
    pos = rand(9, 3).to(device)
    bad = [{"k": 0}, {"max_edge_length": -1}, {"normal": pos[1:]}, {"normal": pos * torch.nan}]
    for options in bad:
        with pytest.raises(ValueError, match=f"'{next(iter(options))}'"):
            Surface.from_points(pos, **options)


def test_the_default_outside_three_dimensions_has_ten_neighbours(device):
    for dim in (1, 2, 4):
        pos = rand(200, dim).to(device)
        assert torch.equal(Surface.from_points(pos).col, Surface.from_points(pos, k=10).col)
