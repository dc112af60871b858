import numpy as np
import oracle
import pytest
import torch
from clouds import batch_of, grid, rand, sphere
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from torch_geodesic import Surface, geodesic_distance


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


def test_sphere_is_within_five_percent(device):
    pos = sphere(2048).to(device)
    apart = ~torch.eye(2048, dtype=torch.bool, device=device)
    arcs = 2 * (torch.cdist(pos.double(), pos.double()) / 2).clamp(max=1).asin()
    assert (all_distances(pos) / arcs - 1)[apart].abs().mean() < 0.05


@pytest.mark.parametrize("pos", [sphere(300), grid(20, 15)], ids=["random", "lattice"])
def test_repeats_and_order_change_no_distance(device, pos):
    pos = pos.to(device)
    expected = all_distances(pos)
    padded = torch.cat([torch.arange(300), torch.zeros(300, dtype=torch.long)])
    shuffled = torch.arange(300).repeat(3)[rand(900).argsort()]
    for rows in (padded, shuffled):
        assert torch.equal(all_distances(pos[rows]), expected[rows][:, rows])


def test_max_edge_length_is_inclusive(device):
    surface = Surface.from_points(grid(6, 6).to(device), max_edge_length=1)
    assert surface.length.tolist() == [1.0] * 120


def test_normals_keep_opposite_sheets_apart(device):
    side = 500**0.5  # One point to a unit of area: the sheets are one spacing apart.
    pos = torch.cat([rand(1000, 2) * side, batch_of([500, 500])[:, None]], dim=1).to(device)
    normal = (pos - 0.5) * pos.new_tensor([0, 0, 7]) + (rand(1000, 3, seed=1).to(device) - 0.5)
    found = all_distances(pos, normal=normal)
    assert found[:500, 500:].isinf().all()
    assert torch.equal(found[:500, :500], all_distances(pos[:500]))
    assert all_distances(pos)[:500, 500:].isfinite().all()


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


def jittered_copies(pos, copies):
    noise = torch.randn(len(pos) * copies, 3, generator=torch.Generator().manual_seed(0))
    return pos.repeat(copies, 1) + 1e-4 * noise


@pytest.mark.parametrize("copies", [2, 3, 6, 20])
def test_near_copies_give_the_distances_of_one(device, copies):
    pos = sphere(1024).to(device)
    surface = Surface.from_points(jittered_copies(pos.cpu(), copies).to(device))
    assert surface.num_pieces == 1
    found = geodesic_distance(surface, torch.arange(100, device=device))[:, :1024]
    expected = all_distances(pos)[:100]
    assert (found / expected - 1)[expected > 0].abs().mean() < 0.02


@pytest.mark.parametrize("most", [2, 12])
def test_clumps_of_unequal_size_do_not_join_close_sheets(device, most):
    sites = torch.cat([grid(20, 20, 0, 0.2), grid(20, 20, 4, 0.2, seed=1)])
    copies = 2 + (rand(800) * (most - 1)).long()
    copies[210] = 40
    pos = jittered_copies(sites.repeat_interleave(copies, dim=0), 1)
    assert Surface.from_points(pos.to(device)).num_pieces == 2


def test_a_few_tight_clusters_stay_separate(device):
    clusters = jittered_copies(torch.eye(3), 20)
    assert Surface.from_points(clusters.to(device)).num_pieces == 3
    beside_a_shape = torch.cat([3 * clusters[::3], sphere(1000)])
    assert Surface.from_points(beside_a_shape.to(device)).num_pieces == 2


@pytest.mark.parametrize(("gap", "jitter"), [(6, 0), (6, 0.3), (12, 0.1)])
def test_scan_lines_form_a_sheet(device, gap, jitter):
    pos = grid(120, 12) * torch.tensor([1, gap, 1]) + jitter * (2 * rand(1440, 3) - 1)
    both = torch.cat([pos, pos + torch.tensor([0, 0, 2 * gap])]).to(device)
    surface = Surface.from_points(both)
    assert surface.num_pieces == 2
    found = geodesic_distance(surface, torch.arange(0, 1440, 23, device=device))[:, :1440].cpu()
    straight = (pos[::23, None] - pos).norm(dim=2)
    assert (found / straight - 1)[straight > 0].mean() < 0.05


def test_curves_are_not_taken_for_scan_lines(device):
    pair = grid(100, 2) * torch.tensor([1, 12, 1])
    assert Surface.from_points(pair.to(device)).num_pieces == 2
    in_a_plane = grid(100, 5)[:, :2] * torch.tensor([1, 12])
    assert Surface.from_points(in_a_plane.to(device)).num_pieces == 5
