"""Clean meshes, batches and arguments."""

import math

import meshes
import numpy as np
import pytest
import torch
import trimesh
from clouds import batch_of
from meshes import Mesh, all_pairs, distances, excess, mesh, rectangle, straight
from peers import peer

from torch_geodesic import Surface, geodesic_distance

TRIANGLE = mesh([[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[0, 1, 2]])


def exact(shape, sources):
    solver = peer("pygeodesic.geodesic").PyGeodesicAlgorithmExact
    solve = solver(shape.pos.numpy(), shape.face.t().numpy()).geodesicDistances
    return torch.tensor(np.array([solve(np.array([s]), None)[0] for s in sources]))


def holed_square():
    pos, face = rectangle(cells=(16, 16))
    outside = (pos[face].mean(dim=0)[:, :2] - 0.5).abs().amax(dim=1) > 0.25
    used, face = face[:, outside].unique(return_inverse=True)
    return Mesh(pos[used], face)


@pytest.mark.parametrize(
    "make",
    [meshes.bumpy, meshes.torus, meshes.cylinder, holed_square, lambda: meshes.box(1, 2, 5)],
    ids=["bumpy", "torus", "cylinder", "hole", "box"],
)
def test_distances_are_just_above_the_exact_ones(make, device):
    shape = make()
    sources = range(0, len(shape.pos), 1 + len(shape.pos) // 12)
    found = geodesic_distance(Surface.from_mesh(*shape.to(device)), list(sources)).cpu()
    error = excess(found, exact(shape, sources))
    assert error.min() > -1e-7
    assert error.mean() < 0.01
    assert error.quantile(0.99) < 0.06


def test_tolerance_bounds_the_error_and_trades_it_for_degree():
    shape = meshes.bumpy()
    truth, errors, degrees = exact(shape, range(8)), [], []
    for tolerance in [0.002, 0.02, 0.2, 1]:
        surface = Surface.from_mesh(*shape, tolerance=tolerance)
        error = excess(geodesic_distance(surface, list(range(8))), truth)
        assert -1e-7 < error.min() <= error.max() <= tolerance
        errors.append(float(error.mean()))
        degrees.append(len(surface.col))
    assert errors == sorted(errors)
    assert degrees == sorted(degrees, reverse=True)


def test_no_tolerance_gives_the_edges_alone():
    pos, face = meshes.bumpy(1)
    edges = Surface.from_edges(pos, torch.cat([face[:2], face[1:], face[::2]], dim=1))
    surface = Surface.from_mesh(pos, face, tolerance=None)
    assert torch.equal(surface.edge_index, edges.edge_index)
    torch.testing.assert_close(surface.length, edges.length)


@pytest.mark.parametrize("cells", [(1, 300), (300, 1), (3, 200), (25, 25)])
def test_thin_triangles_measure_like_the_plane_they_unroll_to(cells):
    shape = meshes.ribbon(meshes.arc(math.pi, cells[0]), 2.0, cells[1])
    length = 2 * cells[0] * math.sin(math.pi / 2 / cells[0])
    error = excess(
        distances(shape), straight(rectangle(u=(length, 0, 0), v=(0, 2, 0), cells=cells).pos)
    )
    assert error.min() > -1e-7
    assert error.mean() < 0.01
    assert error.max() < 0.06


@pytest.mark.parametrize("beside", [None, meshes.box(3, 3, 0.5).moved(0, 0, -0.25)])
@pytest.mark.parametrize("bevel", [0.001, 0.01, 0.1])
def test_thousands_of_strips_measure_like_the_plane_they_unroll_to(bevel, beside):
    """The cylinder is so long that no path from rim to rim is shorter over a cap."""
    profile = [[0, 0], [1 - bevel, 0], [1, bevel], [1, 4], [1 - bevel, 4 + bevel], [0, 4 + bevel]]
    shape = meshes.from_trimesh(trimesh.creation.revolve(np.array(profile), sections=2000))
    x, y, z = shape.pos.t()
    top, bottom = ((z - height).abs().lt(1e-9).nonzero()[:, 0] for height in (4, bevel))
    top = top[::200]
    turn = (torch.atan2(y, x)[top, None] - torch.atan2(y, x)[bottom]).cos().acos()
    truth = turn.hypot(meshes.vector(4 - bevel))
    surface = Surface.from_mesh(*(shape + beside if beside else shape))
    error = (geodesic_distance(surface, top)[:, bottom] / truth - 1)[turn < 1.5]
    assert error.min() > -1e-5
    assert error.mean() < (0.03 if beside else 0.01)
    assert error.max() < (0.08 if beside else 0.03)


def test_a_cone_of_thousands_of_strips_measures_like_its_sector():
    pos, face = meshes.from_trimesh(trimesh.creation.cone(1, 2, sections=3000))
    side = face[:, pos[face, 2].amax(dim=0) > 1]
    rim = (pos[:, :2].norm(dim=1) > 0.5).nonzero()[:, 0]
    angle = torch.atan2(pos[rim, 1], pos[rim, 0])
    truth = 2 * 5**0.5 * ((angle[::300, None] - angle).cos().acos() / 5**0.5 / 2).sin()
    error = excess(geodesic_distance(Surface.from_mesh(pos, side), rim[::300])[:, rim], truth)
    assert -1e-5 < error.min() <= error.mean() < 0.01
    assert error.max() < 0.03


def test_a_batch_is_its_meshes_one_by_one_for_any_thread_count(device):
    nothing = Mesh(torch.empty(0, 3).double(), torch.empty(3, 0).long())
    crossing = meshes.ball(1).soup() + meshes.box(3, 0.5, 0.5)
    shapes = [meshes.bumpy(2), nothing, crossing, TRIANGLE.moved(0, 0, 0, scale=1000)]
    pos, face = sum(shapes[1:], shapes[0]).to(device)
    face = face.flip(1)  # the order of the examples' faces is free
    batch = batch_of([len(shape.pos) for shape in shapes]).to(device)
    alone = [Surface.from_mesh(shape.pos, shape.face.flip(1)) for shape in shapes]
    before = torch.get_num_threads()
    for threads in (1, 2, 5):
        torch.set_num_threads(threads)
        try:
            surface = Surface.from_mesh(pos, face, batch)
        finally:
            torch.set_num_threads(before)
        assert surface.device == pos.device
        starts = surface.ptr.tolist()
        edges = [each.edge_index + start for each, start in zip(alone, starts[:-1], strict=True)]
        assert torch.equal(surface.edge_index.cpu(), torch.cat(edges, dim=1))
        assert torch.equal(surface.length.cpu(), torch.cat([each.length for each in alone]))


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 5e6)])
def test_scale_and_place_do_not_matter(scale, offset):
    shape = meshes.bumpy(1).soup()
    moved = Mesh(shape.pos * scale + offset, shape.face)
    torch.testing.assert_close(distances(moved) / scale, distances(shape), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("given", "measured"),
    [(torch.half, torch.float), (torch.bfloat16, torch.float), (torch.long, torch.double)],
)
def test_flat_meshes_of_any_dtype(given, measured):
    pos, face = rectangle(u=(3, 0, 0), v=(0, 4, 0))
    found = all_pairs(Surface.from_mesh(pos[:, :2].to(given), face.int()))
    torch.testing.assert_close(found, straight(pos).to(measured))


def test_the_surface_does_not_move_with_the_caller_s_tensor():
    pos = TRIANGLE.pos.clone()
    surface = Surface.from_mesh(pos, TRIANGLE.face)
    pos *= 2
    assert torch.equal(surface.pos, TRIANGLE.pos)


def test_no_vertices_or_no_faces():
    assert Surface.from_mesh(torch.empty(0, 3), torch.empty(3, 0)).num_nodes == 0
    assert Surface.from_mesh(torch.eye(3, requires_grad=True), torch.empty(3, 0)).num_pieces == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"face": torch.tensor([[0], [1], [3]])}, "'face' holds 3 but there are 3.*from 0"),
        ({"face": torch.tensor([[0], [1], [-1]])}, "'face' holds -1"),
        (
            {"face": torch.tensor([[0, 1, 2], [0, 2, 1]])},
            r"\[3, F\], got \[2, 3\]; pass face.t\(\)",
        ),
        ({"face": torch.zeros(4, 1).long()}, "split polygons"),
        ({"face": torch.zeros(3, 1)}, "must hold integers"),
        ({"pos": torch.full((3, 3), math.nan)}, "'pos' has a NaN"),
        ({"pos": torch.zeros(3, 6)}, "coordinates alone"),
        ({"pos": 3e38 * torch.eye(3)}, "scale 'pos' down"),
        ({"batch": torch.tensor([0, 0, 1])}, "different examples"),
        ({"batch": torch.tensor([1, 0, 0])}, "must be sorted"),
        ({"points_batch": torch.zeros(3).long()}, "without 'points'"),
        ({"batch": torch.ones(3).long(), "points": TRIANGLE.pos}, "in 'points_batch'"),
        ({"points": torch.full((1, 3), math.inf)}, "'points' has a NaN"),
        ({"tolerance": 0}, "'tolerance' must be from"),
        ({"join": True}, "'join' must be one of"),
        ({"bridge": "near"}, "'bridge' must be one of"),
        ({"max_gap": -1}, "'max_gap' must be a length"),
        ({"max_edge_length": 1e-9}, "at least 0.001"),
    ],
)
def test_bad_arguments_name_the_remedy(change, message):
    with pytest.raises(ValueError, match=message):
        Surface.from_mesh(**{**TRIANGLE._asdict(), **change})


def test_a_split_too_fine_for_memory_is_refused():
    with pytest.raises(ValueError, match="raise 'max_edge_length'"):
        Surface.from_mesh(*meshes.ball(), max_edge_length=0.001)
