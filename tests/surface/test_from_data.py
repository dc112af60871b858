import math

import meshes
import pytest
import torch
import torch_geometric.transforms as T
from clouds import sphere
from meshes import all_pairs, distances
from torch_geometric.data import Batch, Data

from torch_geodesic import Surface


def stored(shape):
    return Surface.from_mesh(*shape).store(Data(pos=shape.pos))


def test_it_prefers_the_stored_graph_then_faces_then_points(device):
    pos, face = shape = meshes.bumpy(1).to(device)
    chain = Surface.from_edges(pos, torch.arange(len(pos), device=device).unfold(0, 2, 1).t())
    normal = pos.sign()
    for data, expected in [
        (chain.store(Data(pos=pos, face=face)), chain),
        (Data(pos=pos, face=face), Surface.from_mesh(*shape)),
        (Data(pos=pos), Surface.from_points(pos)),
        (Data(pos=pos, normal=normal), Surface.from_points(pos, normal=normal)),
    ]:
        surface = Surface.from_data(data)
        assert torch.equal(surface.edge_index, expected.edge_index)
        torch.testing.assert_close(surface.length, expected.length)


def test_the_stored_format_stays_readable():
    data = Data(
        pos=torch.tensor([[0.0, 0], [3, 4], [3, 4], [9, 9]]),
        surface_edge_index=torch.tensor([[0, 1], [1, 2]]),
        surface_edge_stretch=torch.tensor([1.5, 1.0]),
        surface_node=torch.tensor([[0, 4], [1, 4], [2, 4], [3, 4]]),
    )
    surface = Surface.from_data(data)
    assert all_pairs(surface)[0].tolist() == [0, 7.5, 7.5, math.inf]
    written = surface.store(Data(pos=data.pos))
    torch.testing.assert_close(written.to_dict(), data.to_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.half, torch.float, torch.double])
def test_edges_in_any_order_give_the_same_surface(dtype, device):
    pos, face = meshes.bumpy(2)
    data = stored(meshes.Mesh(pos.to(dtype), face))
    shuffled = data.clone()
    shuffled.surface_edge_index = data.surface_edge_index.flip(0, 1)
    shuffled.surface_edge_stretch = data.surface_edge_stretch.flip(0)
    expected = vars(Surface.from_data(data).to(device))
    found = vars(Surface.from_data(shuffled.to(device)))
    torch.testing.assert_close(found, expected, rtol=1e-15, atol=0)


@pytest.mark.parametrize(
    ("key", "place", "value", "message"),
    [
        ("surface_edge_index", (1, -1), 8, "holds 8 but there are 8"),
        ("surface_edge_index", (0, 0), -1, "holds -1"),
        ("surface_edge_index", (1, 2), 5, "different examples"),
        ("surface_edge_stretch", 0, math.nan, "finite and not negative"),
        ("pos", (0, 0), math.nan, "has a NaN"),
    ],
)
def test_damaged_values_raise(key, place, value, message):
    batch = Batch.from_data_list([stored(meshes.rectangle())] * 2)
    batch[key][place] = value
    with pytest.raises(ValueError, match=message):
        Surface.from_data(batch)


@pytest.mark.parametrize("shape", [meshes.bumpy(1).soup(), meshes.teardrop()])
def test_distances_follow_scaling_and_rotation(shape):
    shape = shape._replace(pos=shape.pos.float())
    data = stored(shape)
    move = T.Compose([T.RandomRotate(180), T.RandomScale((3, 4)), T.NormalizeScale()])
    moved = move(data)
    scale = (moved.pos[0] - moved.pos[1]).norm() / (data.pos[0] - data.pos[1]).norm()
    found = all_pairs(Surface.from_data(moved)) / scale
    torch.testing.assert_close(found, distances(shape), rtol=1e-4, atol=1e-5)


def test_coincident_points_on_two_sheets_do_not_become_a_shortcut():
    pos = torch.tensor([[0.0, 0], [1, 0], [0, 0]])
    edges = torch.tensor([[0, 1, 0], [1, 2, 2]])
    surface = Surface.from_edges(pos, edges, length=torch.tensor([1.0, 1, 2]))
    assert all_pairs(Surface.from_data(surface.store(Data(pos=pos))))[0, 2] == 2


def test_batching_and_unbatching_keep_each_surface():
    shapes = [meshes.bumpy(1), meshes.rectangle(), meshes.box(1, 2, 3)]
    batch = Batch.from_data_list([stored(shape) for shape in shapes])
    together = all_pairs(Surface.from_data(batch))
    with_faces = Batch.from_data_list([Data(**shape._asdict()) for shape in shapes])
    torch.testing.assert_close(together, all_pairs(Surface.from_data(with_faces)))
    torch.testing.assert_close(together[-8:, :8], distances(shapes[2]))
    torch.testing.assert_close(all_pairs(Surface.from_data(batch[2])), distances(shapes[2]))


def without(key):
    return lambda data: Data(**{k: v for k, v in data if k != key})


@pytest.mark.parametrize(
    "spoil",
    [
        T.FixedPoints(30),
        T.FixedPoints(50, replace=False),
        lambda data: data.subgraph(torch.arange(40)),
        lambda data: data.subgraph(torch.arange(50).flip(0)),
        lambda data: data.update({"pos": data.pos[:40]}),
        lambda data: Batch.from_data_list([data.subgraph(torch.arange(25))] * 2),
        lambda data: data.update({"surface_edge_stretch": torch.ones(3)}),
        lambda data: data.update({"surface_edge_stretch": data.surface_edge_stretch * 1j}),
        without("surface_node"),
        without("surface_edge_index"),
    ],
)
def test_a_stale_graph_raises(spoil):
    pos = sphere(50)
    data = spoil(Surface.from_points(pos).store(Data(pos=pos)))
    with pytest.raises(ValueError, match=r"surface stored on 'data'.*build it after"):
        Surface.from_data(data)


def test_data_must_hold_the_nodes():
    with pytest.raises(ValueError, match="no tensor 'pos'"):
        Surface.from_data(Data(x=sphere(5)))
    with pytest.raises(ValueError, match="not this surface's nodes"):
        Surface.from_points(sphere(5)).store(Data(pos=sphere(5, seed=1)))


def test_a_long_way_between_close_points_is_stored():
    pos = torch.tensor([[0.0, 0, 0.0005], [0, 0, -0.0005]])
    data = Data(pos=pos)
    Surface.from_edges(pos, torch.tensor([[0], [1]]), length=torch.tensor([2.0])).store(data)
    assert Surface.from_data(data).length.tolist() == pytest.approx([2, 2])
