"""The default graph of ``from_points`` in 3-D, against shapes whose true distances are known."""

import pytest
import torch
from clouds import batch_of, grid, rand, sphere
from scans import lidar_ground, noise, plane_fit_normals, resampled_sphere, rod

from torch_geodesic import Surface, geodesic_distance
from torch_geodesic.datasets import GeneratedParts


@pytest.fixture
def build(device):
    def surface(pos, batch=None, normal=None, **options):
        batch, normal = (t if t is None else t.to(device) for t in (batch, normal))
        return Surface.from_points(pos.to(device), batch, normal=normal, **options)

    return surface


def distances(surface, sources):
    return geodesic_distance(surface, sources.to(surface.device)).cpu()


def straight(pos, sources):
    return torch.cdist(pos[sources].double(), pos.double())


def error_on_sphere(surface, shortest=0.0, longest=0.6):
    sources, pos = torch.arange(100), surface.pos.cpu()
    arc = 2 * (straight(pos / pos.norm(dim=1, keepdim=True), sources) / 2).clamp(max=1).asin()
    error = (distances(surface, sources) / arc - 1).abs()
    return error[(arc > shortest + 1e-6) & (arc < longest)].mean()


def share_of_flat_balls(surface, sources, r):
    true = straight(surface.pos.cpu(), sources) < r
    return (distances(surface, sources) < r).sum(dim=1) / true.sum(dim=1)


def edges(surface):
    return dict(
        zip(map(tuple, surface.edge_index.t().tolist()), surface.length.tolist(), strict=True)
    )


def mixed_cloud():
    """A sheet, scan lines, clumps and a volume."""
    lines = grid(50, 6, jitter=0.1) * torch.tensor([1, 9, 1]) / 30
    parts = sphere(300), lines + 3, resampled_sphere(80, 500, 0.005) - 3, rand(300, 3) + 6
    return torch.cat(parts)


def test_sphere(build):
    surface = build(sphere(2048))
    assert error_on_sphere(surface) < 0.016
    assert len(surface.col) <= 16 * 2048


def test_is_a_sorted_undirected_graph_with_no_edge_below_its_chord(build):
    surface = build(mixed_cloud())
    found, (row, col) = edges(surface), surface.edge_index
    assert found == {(j, i): length for (i, j), length in found.items()}
    assert ((row * surface.num_nodes + col).diff() > 0).all()
    stretch = surface.length / (surface.pos[row] - surface.pos[col]).norm(dim=1)
    assert 1 - 1e-6 < stretch.min() <= stretch.max() < torch.pi / 2  # That of a half circle.


def test_edges_across_a_bend_are_nearer_the_arc_than_their_chords(build):
    pos = rod(1200, 0.05, length=4)
    surface = build(pos)
    a, b = pos[surface.edge_index.cpu()]
    turn = 2 * ((a - b)[:, 1:].norm(dim=1) / 0.1).clamp(max=1).asin()
    arc = torch.hypot((a - b)[:, 0], 0.05 * turn)
    assert (surface.length.cpu() - arc).abs().sum() < 0.8 * ((a - b).norm(dim=1) - arc).abs().sum()


def test_close_sheets_hardly_leak(build):
    pos = torch.cat([rand(4096, 2) * 2048**0.5, 2.5 * batch_of([2048, 2048])[:, None]], dim=1)
    inside = distances(build(pos), torch.arange(200)) < 9
    assert inside[:, 2048:].sum() < 0.015 * inside.sum()


def test_a_volume_is_measured_nearly_straight(build):
    pos, sources = rand(4096, 3), torch.arange(50)
    true = straight(pos, sources)
    assert (distances(build(pos), sources) / true - 1)[true > 1e-6].mean() < 0.085


@pytest.mark.parametrize(("step", "spread"), [(0.2, 0.0), (0.2, 0.02), (0.4, 0.01)])
def test_noisy_rings_give_whole_balls(build, step, spread):
    pos = lidar_ground(step, spread)
    inner = (pos[:, :2].amin(dim=1) > 1.2) & ((pos[:, :2].norm(dim=1) - 6).abs() < 2)
    share = share_of_flat_balls(build(pos), inner.nonzero()[::29, 0], 1.0)
    assert share.mean() > 0.93
    assert share.min() > 0.7


def test_a_noisy_wall_gives_whole_balls(build):
    pos = torch.cat([rand(4000, 2) * 4000**0.5, 0.4 * noise(4000, 1)], dim=1)
    assert share_of_flat_balls(build(pos), torch.arange(100), 15).mean() > 0.95


@pytest.mark.parametrize(("gap", "jitter"), [(3, 0), (6, 0), (6, 0.3), (12, 0.1), (25, 0.5)])
def test_scan_lines_form_their_own_sheet(build, gap, jitter):
    pos = grid(150, 9) * torch.tensor([1, gap, 1]) + jitter * (2 * rand(1350, 3) - 1)
    surface = build(torch.cat([pos, pos + torch.tensor([0, 0, max(2 * gap, 10)])]))
    assert surface.num_pieces == 2
    sources = torch.arange(0, 1350, 23)
    true = straight(pos, sources)
    assert (distances(surface, sources)[:, :1350] / true - 1)[true > 1e-6].mean() < 0.04


@pytest.mark.parametrize(
    ("sites", "points", "jitter"),
    [(512, 1024, 0.01), (128, 1024, 0.01), (256, 2048, 0.03), (200, 4000, 1e-4), (100, 4000, 1e-6)],
)
def test_resampled_and_jittered_clouds_stay_whole(build, sites, points, jitter):
    surface = build(resampled_sphere(sites, points, jitter))
    assert surface.num_pieces == 1
    assert error_on_sphere(surface, 0.5, 2) < 0.05


@pytest.mark.parametrize(("copies", "jitter"), [(8, 0.001), (8, 0.005), (30, 0.001)])
def test_resampled_thin_shapes_stay_whole(build, copies, jitter):
    sites = GeneratedParts("Chair", split="test", num_shapes=1, num_points=128)[0].pos
    pos = sites[(rand(128 * copies) * 128).long()]
    assert build(pos + jitter * noise(*pos.shape)).num_pieces == 1


@pytest.mark.parametrize("most", [2, 12])
def test_clumps_of_unequal_size_do_not_join_close_sheets(build, most):
    sites = torch.cat([grid(20, 20, 0, 0.2), grid(20, 20, 4, 0.2, seed=1)])
    copies = 2 + (rand(800) * (most - 1)).long()
    copies[210] = 40
    pos = sites.repeat_interleave(copies, dim=0)
    assert build(pos + 1e-4 * noise(*pos.shape)).num_pieces == 2


def test_a_dense_spot_stays_on_its_surface(build):
    pos = sphere(1000)
    assert build(torch.cat([pos, pos[0] + 1e-3 * noise(500, 3)])).num_pieces == 1


def test_a_dense_patch_stays_in_its_sparse_sheet(build):
    flat = torch.cat([0.45 + 0.1 * rand(5000, 2), rand(100, 2, seed=1)])
    found = distances(build(torch.nn.functional.pad(flat, (0, 1))), torch.tensor([0]))
    assert found[0, :5000].isfinite().all()
    assert found[0, 5000:].isfinite().sum() >= 97  # One just beside the patch looks like a stray.


def cone(segments, height):
    turn = torch.arange(segments) * (2 * torch.pi / segments)
    rim = torch.stack([turn.cos(), turn.sin(), torch.full_like(turn, height)], dim=1)
    return torch.cat([torch.zeros(1, 3), rim])


@pytest.mark.parametrize("segments", [25, 32, 200])
@pytest.mark.parametrize("height", [0, 1])
def test_a_tip_that_ties_with_its_whole_rim_is_joined_to_it(build, segments, height):
    pos, tip = cone(segments, height), torch.tensor([0])
    ratio = (distances(build(pos), tip) / straight(pos, tip))[0, 1:]
    assert 1 - 1e-6 < ratio.min() <= ratio.max() < 1.6


def test_a_few_tight_clusters_stay_separate(build):
    clusters = torch.eye(3).repeat(30, 1) + 1e-4 * noise(90, 3)
    assert build(clusters).num_pieces == 3
    assert build(torch.cat([3 * clusters[::3], sphere(1000)])).num_pieces == 2


@pytest.mark.parametrize("gap", [11, 20, 40])
def test_two_wires_stay_apart(build, gap):
    assert build(grid(100, 2) * torch.tensor([1, gap, 1])).num_pieces == 2


@pytest.mark.parametrize("gap", [5, 8])
def test_closer_wires_meet_only_at_their_ends(build, gap):
    row, col = build(grid(100, 2) * torch.tensor([1, gap, 1])).edge_index
    assert ((row[row % 2 != col % 2] // 2 - 49.5).abs() > 35).all()


@pytest.mark.parametrize("points", [80, 160, 250, 400])
def test_the_legs_of_a_chair_stay_apart(build, points):
    corners = [(0, 0.3 * y, 0.3 * z) for y in (0, 1) for z in (0, 1)]
    legs = [rod(points, 0.02, seed=i) + torch.tensor(corner) for i, corner in enumerate(corners)]
    row, col = build(torch.cat(legs)).edge_index // points
    assert torch.equal(row, col)


def test_a_mudguard_stays_apart_from_its_tyre_as_well_as_with_ten_neighbours(build):
    def leaked(**options):
        total = 0
        for shape in bicycles:
            near = distances(build(shape.pos, **options), (shape.y == 0).nonzero()[::8, 0]) < 0.2
            total += near[:, shape.y == 2].sum()
        return total

    bicycles = GeneratedParts(categories="Bicycle", num_shapes=8, num_points=1024)
    assert leaked() <= leaked(k=10)


def test_points_just_off_a_surface_join_it_and_stray_returns_do_not(build):
    ground = grid(60, 60, jitter=0.2) / 10
    above = torch.tensor([[1.0, 1, 0.3], [4, 2, 0.6]])
    strays = torch.tensor([[3.0, 3, 30], [3, 23, 30], [-40, 0, 0]])
    surface = build(torch.cat([ground, above, strays]))
    assert distances(surface, torch.tensor([0]))[0, :-3].isfinite().all()
    assert surface.length.max() < 1


@pytest.mark.parametrize("size", [1, 2, 3, 4, 10, 25, 26, 27])
def test_tiny_clouds_are_whole(build, size):
    assert build(rand(20 * size, 3), batch_of([size] * 20)).num_pieces == 20


@pytest.mark.parametrize(
    "pos",
    [mixed_cloud(), grid(40, 8) * torch.tensor([1, 9, 1]), cone(300, 1)],
    ids=["mixed", "exact lines", "cone"],
)
def test_order_repeats_and_batch_mates_change_nothing(build, pos):
    expected, size = edges(build(pos)), len(pos)
    order = rand(size, seed=5).argsort()
    batch = batch_of([200, size + 300])
    surface = build(torch.cat([100 * sphere(200), pos[order], pos[:300]]), batch)
    name = dict(enumerate(order.tolist(), start=200))
    found = {
        (name[i], name[j]): length
        for (i, j), length in edges(surface).items()
        if i in name and j in name
    }
    assert found == expected


def test_rotation_and_scale_change_nothing(build):
    pos = mixed_cloud().double()
    turn = torch.linalg.qr(noise(3, 3).double()).Q
    plain, moved = build(pos), build(37 * pos @ turn + 5)
    assert torch.equal(moved.edge_index, plain.edge_index)
    torch.testing.assert_close(moved.length, 37 * plain.length, rtol=1e-9, atol=0)


def test_threads_change_nothing():
    pos, before = torch.cat([mixed_cloud(), lidar_ground() + 20]), torch.get_num_threads()
    try:
        found = [torch.set_num_threads(n) or edges(Surface.from_points(pos)) for n in (1, 3)]
    finally:
        torch.set_num_threads(before)
    assert found[0] == found[1]


def test_max_edge_length_also_limits_edges_between_scan_lines(build):
    surface = build(grid(60, 6) * torch.tensor([1, 15, 1]), max_edge_length=10)
    assert surface.num_pieces == 6


@pytest.mark.parametrize("k", [None, 10])
@pytest.mark.parametrize("signs", ["plane fit", "random", "towards a camera"])
@pytest.mark.parametrize("spread", [0, 0.01])
def test_normals_with_arbitrary_signs_do_not_split_a_sheet(build, k, signs, spread):
    pos = sphere(1500) * (1 + spread * noise(1500, 1, seed=1))
    normal = plane_fit_normals(pos)
    if signs != "plane fit":
        normal = normal * (noise(1500, 1, seed=2) if signs == "random" else normal[:, :1]).sign()
    surface = build(pos, normal=normal, k=k)
    assert surface.num_pieces == 1
    assert error_on_sphere(surface) < error_on_sphere(build(pos, k=k)) + 0.005


@pytest.mark.parametrize("k", [None, 10])
def test_oriented_normals_separate_the_sides_of_a_thin_plate(build, k):
    side = batch_of([500, 500])[:, None]
    pos = torch.cat([rand(1000, 2) * 500**0.5, 0.05 * side], dim=1)
    normal = (2 * side - 1) * torch.tensor([0.0, 0, 1])
    assert build(pos, normal=normal, k=k).num_pieces == 2
