"""``Surface.from_mesh(..., points=...)``."""

import math

import meshes
import pytest
import torch
from clouds import batch_of, rand
from meshes import all_pairs, distances, excess, rectangle, sample, straight, vector

from torch_geodesic import Surface, geodesic_radius_graph


@pytest.mark.parametrize("cells", [(60, 1), (60, 60), (600, 2)])
def test_sampled_points_measure_like_the_plane_they_unroll_to(cells, device):
    shape = meshes.ribbon(meshes.arc(math.pi, cells[0]), 2.0, cells[1])
    points = sample(shape, 1024)
    surface = Surface.from_mesh(*shape.to(device), points=points.to(device))
    flat = torch.stack([points[:, 1].atan2(points[:, 0]), points[:, 2]], dim=1)
    error = excess(all_pairs(surface), straight(flat))
    assert torch.equal(surface.pos.cpu(), points)
    assert error.min() > -1e-3  # the prism is not quite the cylinder
    assert error.mean() < 0.03
    assert len(surface.col) < 24 * 1024


def test_points_at_the_vertices_measure_like_the_vertices():
    shape = meshes.bumpy()
    error = excess(distances(shape, points=shape.pos), distances(shape, tolerance=0.01))
    assert -0.01 < error.min() <= error.mean() < 0.02


@pytest.mark.parametrize("as_soup", [False, True])
def test_the_faces_of_a_thin_plate_share_no_ball(as_soup):
    plate = meshes.box(2, 2, 0.01)
    points = sample(plate, 2048).float()
    surface = Surface.from_mesh(*(plate.soup() if as_soup else plate), points=points)
    a, b = geodesic_radius_graph(points, 0.2, max_num_neighbors=None, surface=surface)
    inner = points[b, :2].abs().amax(dim=1) < 0.8
    across = points[a, 2] * points[b, 2] < 0
    assert inner.sum() > 30_000
    assert not (across & inner).any()
    assert across.any()  # round the rim


def test_points_are_connected_through_parts_that_have_none():
    wire = rectangle((1, 0.5, 0), (20, 0, 0), (0, 1e-3, 0), cells=(50, 1))
    shape = rectangle() + wire + rectangle((21, 0, 0))
    near = sample(rectangle(), 100)
    found = distances(shape, points=torch.cat([near, near + vector([21, 0, 0])]))
    gate = vector([[1, 0.5, 0], [0, 0.5, 0]])
    expected = (near - gate[0]).norm(dim=1)[:, None] + 20 + (near - gate[1]).norm(dim=1)
    torch.testing.assert_close(found[:100, 100:], expected, rtol=0.02, atol=0)


@pytest.mark.parametrize("kind", ["copies", "clumps", "lines", "on edges"])
def test_uneven_points_stay_accurate(kind):
    points = sample(rectangle(), 600)
    if kind in ("copies", "clumps"):
        points = points[:20].repeat(30, 1)
        points[:, :2] += 1e-5 * rand(600, 2) * (kind == "clumps")
    else:
        points[:, 0] = (4 * points[:, 0]).round() / 4
    shape = rectangle(cells=(4, 4) if kind == "on edges" else (3, 5))
    found = distances(shape, points=points)
    assert (found[straight(points) == 0] == 0).all()
    error = excess(found, straight(points))
    assert -1e-7 < error.min() <= error.mean() < 0.03


def test_a_noisy_or_half_precision_cloud_is_on_the_mesh():
    shape = meshes.bumpy(2)
    points = sample(shape, 300)
    expected = distances(shape, points=points)
    for cloud in (points.half(), points + 0.02 * (rand(300, 3) - 0.5)):
        assert excess(distances(shape, points=cloud), expected).abs().mean() < 0.02


@pytest.mark.parametrize(
    "change",
    [
        lambda p: 0.9 * p,
        lambda p: 1e200 * p,
        lambda p: p[:, [1, 2, 0]],
        lambda p: p + 0.2,
        lambda p: 0.01 * p + vector([0.5, 0, 0]),
        lambda p: torch.cat([p, 3 * p[:1]]),
    ],
    ids=["smaller", "huge", "other axes", "shifted", "tiny on a face", "one stray"],
)
def test_a_cloud_off_the_mesh_raises(change):
    shape = meshes.box(1, 2, 3)
    with pytest.raises(ValueError, match=r"do not lie on the mesh.*scale, centre and axes"):
        Surface.from_mesh(*shape, points=change(sample(shape, 200)))


def test_batched_points_join_their_own_mesh(device):
    shapes = [meshes.ball(1), rectangle(), meshes.box(1, 1, 1)]
    clouds = [sample(shapes[0], 50), torch.empty(0, 3), sample(shapes[2], 30)]
    pos, face = sum(shapes[1:], shapes[0]).to(device)
    batch = batch_of([len(shape.pos) for shape in shapes]).to(device)
    points = torch.cat(clouds).to(device)

    def build(sizes):
        points_batch = batch_of(sizes).to(device)
        return Surface.from_mesh(pos, face, batch, points=points, points_batch=points_batch)

    surface = build([50, 0, 30])
    assert surface.ptr.tolist() == [0, 50, 50, 80]
    assert torch.equal(all_pairs(surface)[50:, :30], distances(shapes[2], points=clouds[2]))
    with pytest.raises(ValueError, match="in example 1, 'points' do not lie on the mesh"):
        build([50, 30])
    with pytest.raises(ValueError, match=r"in example 3, .* no faces"):
        build([50, 0, 0, 30])
