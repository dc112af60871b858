import math
from dataclasses import asdict

import meshes
import pytest
import torch
import torch_geometric.transforms as T
import trimesh
from clouds import grid, rand, sphere
from meshes import all_pairs, distances
from torch_geometric.data import Batch, Data, HeteroData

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


def on_points(pos):
    return Surface.from_points(pos, k=6).store(Data(pos=pos))


def any_lengths(pos):
    """Edges between any nodes, from far shorter than their chords to far longer."""
    edges = (len(pos) * rand(2, 5 * len(pos), seed=1)).long()
    length = 10 ** (8 * rand(edges.size(1), seed=2).to(pos) - 6)
    length[::7] = 0
    return Surface.from_edges(pos, edges, length=length)


def scan(count=2000):
    """As from a spinning sensor: in order, and far denser near it than at the horizon."""
    turn, reach = torch.arange(count) * 0.063, 1.003 ** torch.arange(count)
    return torch.stack([reach * turn.cos(), reach * turn.sin(), 0.01 * rand(count)], 1) / reach[-1]


def assert_same(found, expected):
    torch.testing.assert_close(asdict(found), asdict(expected), rtol=0, atol=0)


def test_the_stored_format_stays_readable():
    graph = {
        "ends": torch.tensor([[0, 1], [1, 2]], dtype=torch.int32),
        "measures": torch.tensor([[7.5, 0.5], [2, 0]]),
        "examples": torch.tensor([[2, 0x4024000000000000, 6316454358366322472]]),  # size 10
    }
    data = Data(
        pos=torch.tensor([[0.0, 0], [3, 4], [3, 4], [6, 8]]),
        surface_graph=graph,
        surface_node=torch.tensor([[0, 4], [1, 4], [2, 4], [3, 4]]),
    )
    surface = Surface.from_data(data)
    assert all_pairs(surface)[0].tolist() == [0, 7.5, 9.5, math.inf]
    written = surface.store(Data(pos=data.pos))
    torch.testing.assert_close(written.to_dict(), data.to_dict(), rtol=0, atol=0)


def boxes_on_one_corner():
    bounds = [[[0, 0, 0], [2, 3, 1]], [[1, 3, 1], [3, 4, 2]], [[1, 3, 1], [5, 6, 3]]]
    first, *others = (meshes.from_trimesh(trimesh.creation.box(bounds=b)) for b in bounds)
    pos, face = sum(others, first)
    return Surface.from_mesh(7 * pos.float(), face)


@pytest.mark.parametrize(
    "build",
    [
        boxes_on_one_corner,
        lambda: Surface.from_mesh(*meshes.teardrop()),
        lambda: Surface.from_mesh(*meshes.bumpy(1).soup().moved(5e6, 0, 0)),
        lambda: Surface.from_points(scan(), k=6),
        lambda: any_lengths(sphere(20).repeat(3, 1)),
        lambda: any_lengths(1e30 * sphere(20)),
        lambda: any_lengths(1e-200 * sphere(20).double()),
        lambda: any_lengths(1e200 * sphere(20).double()),
        lambda: any_lengths(torch.ones(9, 1)),
        lambda: Surface.from_edges(torch.ones(1, 2), torch.empty(2, 0)),
        lambda: Surface.from_edges(torch.ones(0, 2), torch.empty(2, 0)),
    ],
)
@pytest.mark.parametrize("quick", [True, False], ids=["in C++", "in torch"])
def test_storing_changes_no_edge_and_no_length(build, quick, device, monkeypatch):
    if not quick:
        monkeypatch.setattr("torch_geodesic._native.mesh.graph_from_stored", lambda *_: None)
    surface = build().to(device)
    assert_same(Surface.from_data(surface.store(Data(pos=surface.pos))), surface)


@pytest.mark.parametrize("dtype", [torch.half, torch.float, torch.double])
def test_edges_in_any_order_give_the_same_surface(dtype, device):
    pos = sphere(40).repeat(2, 1).to(dtype)
    data = any_lengths(pos).store(Data(pos=pos))
    data.pos = (3 * pos + 0.01 * rand(80, 3)).to(dtype)
    shuffled = data.clone()
    graph = shuffled.surface_graph
    graph["ends"], graph["measures"] = graph["ends"].flip(0, 1), graph["measures"].flip(0)
    assert_same(Surface.from_data(shuffled.to(device)), Surface.from_data(data).to(device))


@pytest.mark.parametrize(
    ("key", "place", "value", "message"),
    [
        ("ends", (-1, 1), 4, "leaves its example"),
        ("ends", (2, 1), 5, "leaves its example"),
        ("ends", (0, 0), -1, "leaves its example"),
        ("measures", (0, 0), math.nan, "negative or NaN"),
        ("measures", (0, 0), -1, "negative or NaN"),
        ("measures", (0, 0), math.inf, "finite and not negative"),
        ("examples", (0, 0), 99, "do not match"),
        ("examples", (slice(None), 0), torch.tensor([-1, 13]), "do not match"),
        ("pos", (0, 0), math.nan, "has a NaN"),
    ],
)
def test_damaged_values_raise(key, place, value, message):
    batch = Batch.from_data_list([stored(meshes.rectangle())] * 2)
    {**batch.surface_graph, "pos": batch.pos}[key][place] = value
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


def test_any_lengths_follow_scaling_and_rotation():
    pos = sphere(30).double().repeat(2, 1)
    surface = any_lengths(pos)
    turn = torch.linalg.qr(rand(3, 3).double()).Q
    moved = surface.store(Data(pos=pos)).update({"pos": 5 * pos @ turn + 100})
    torch.testing.assert_close(Surface.from_data(moved).length, 5 * surface.length)


def test_a_flat_shape_follows_a_stretch_exactly():
    data = stored(meshes.rectangle(cells=(5, 4)))
    data.pos = data.pos * meshes.vector([0.6, 1.5, 1])
    surface = Surface.from_data(data)
    a, b = surface.edge_index
    torch.testing.assert_close(surface.length, (data.pos[a] - data.pos[b]).norm(dim=1))


@pytest.mark.parametrize("sides", [(2, 2, 0.05), (0.1, 0.1, 2)])
def test_a_thin_shape_can_be_stretched_to_a_cube(device, sides):
    pos, face = meshes.box(*sides)
    data = Surface.from_mesh(pos, face, tolerance=None).store(Data(pos=pos))
    batch = Batch.from_data_list([data, data.clone().update({"pos": pos / meshes.vector(sides)})])
    surface = Surface.from_data(batch.to(device))
    a, b = surface.edge_index
    assert len(a) == 4 * len(data.surface_graph["ends"])
    torch.testing.assert_close(surface.length, (batch.pos[a] - batch.pos[b]).norm(dim=1))


def test_jitter_does_not_magnify_a_long_way_between_close_points():
    pos = torch.tensor([[0.0, 0, 0], [0, 0, 1e-3], [1, 0, 0]])
    edge = torch.tensor([[0], [1]])
    data = Surface.from_edges(pos, edge, length=torch.tensor([2.0])).store(Data(pos=pos))
    data.pos = pos + 0.01 * rand(3, 3)
    assert Surface.from_data(data).length.tolist() == pytest.approx([2, 2], rel=0.02)


def test_casting_after_centring_keeps_the_lengths_of_a_shape_far_from_the_origin():
    shape = meshes.bumpy(1)
    data = T.Center()(stored(shape.moved(5e6, 0, 0)))
    data = data.apply(lambda value: value.float() if value.is_floating_point() else value)
    torch.testing.assert_close(all_pairs(Surface.from_data(data)), distances(shape).float())


SHAPES = {
    "box": lambda: stored(meshes.box(1, 1.5, 1)),
    "soup": lambda: stored(meshes.bumpy(1).soup()),
    "lattice": lambda: on_points(grid(21, 11) / 10 - torch.tensor([1, 0.5, 0])),
    "dense cloud": lambda: on_points(sphere(5000)),
    "scan": lambda: on_points(scan()),
    "any lengths": lambda: any_lengths(sphere(50)).store(Data(pos=sphere(50))),
}


@pytest.mark.parametrize("name", SHAPES)
def test_augmentation_raises_no_alarm(name):
    data, turn = SHAPES[name](), torch.linalg.qr(rand(3, 3)).Q
    pos, expected = data.pos, Surface.from_data(data)
    torch.manual_seed(0)
    for moved in [
        -pos,
        pos.bfloat16(),
        pos * torch.tensor([2, 0.5, 1]),
        pos @ turn.to(pos) * torch.tensor([0.66, 1.5, 1]) + 7,
        pos + (0.03 * torch.randn_like(pos)).clamp(-0.05, 0.05),
        pos + 0.2 * (2 * pos).sin().roll(1, dims=1),
    ]:
        data.pos = moved
        assert torch.equal(Surface.from_data(data).col, expected.col)


def swap_two(count):
    return torch.tensor([0, 2, 1, *range(3, count)])


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("order", [torch.randperm, swap_two, lambda n: torch.arange(n).roll(1)])
def test_reordering_pos_by_hand_raises(name, order, device):
    torch.manual_seed(0)
    data = SHAPES[name]()
    reordered = data.clone().update({"pos": data.pos[order(len(data.pos))]})
    for spoiled in (reordered, Batch.from_data_list([data, reordered, data])):
        with pytest.raises(ValueError, match="reordered"):
            Surface.from_data(spoiled.to(device))


@pytest.mark.parametrize("name", ["soup", "lattice", "dense cloud", "scan"])
def test_shuffling_or_sorting_after_augmentation_raises(name):
    torch.manual_seed(0)
    data = T.Compose([T.RandomRotate(90), T.RandomJitter(0.01), T.RandomScale((2, 3))])(
        SHAPES[name]()
    )
    for order in (torch.randperm(len(data.pos)), data.pos[:, 1].argsort()):
        with pytest.raises(ValueError, match="reordered"):
            Surface.from_data(data.clone().update({"pos": data.pos[order]}))


def test_pyg_takes_nothing_stored_for_the_user_s_edges_or_nodes():
    # A ring, whose stored edges are as many as the user's and as the nodes.
    pos, ring = sphere(9), torch.stack([torch.arange(9), torch.arange(9).roll(1)])
    surface = Surface.from_edges(pos, ring)
    data = surface.store(Data(pos=pos))
    assert (data.num_edges, data.edge_attrs()) == (0, [])
    data.edge_index = ring
    assert data.edge_attrs() == ["edge_index"]
    assert sorted(data.node_attrs()) == ["pos", "surface_node"]
    for changed, num_edges in [
        (data.edge_subgraph(torch.arange(4)), 4),
        (T.ToUndirected()(data), 18),
        (data.clone().sort(sort_by_row=False), 9),
    ]:
        assert changed.num_edges == num_edges
        assert_same(Surface.from_data(changed), surface)


def test_node_stores_of_hetero_data_batch_and_unbatch():
    def scene(*counts):
        data = HeteroData()
        for kind, count in zip(("hand", "tool"), counts, strict=True):
            data[kind].pos = sphere(count, seed=count)
            Surface.from_points(data[kind].pos, k=4).store(data[kind])
        data["hand", "holds", "tool"].edge_index = torch.tensor([[0], [1]])
        return T.ToUndirected()(data)

    batch = Batch.from_data_list([scene(20, 30), scene(25, 10)])
    for store in (batch["hand"], batch["tool"], batch[1]["tool"]):
        expected = Surface.from_points(store.pos, store.get("batch"), k=4)
        torch.testing.assert_close(all_pairs(Surface.from_data(store)), all_pairs(expected))


def test_empty_examples_take_no_part():
    nothing = Surface.from_edges(torch.empty(0, 3), torch.empty(2, 0))
    shapes = [nothing.store(Data(pos=nothing.pos)), on_points(sphere(20))] * 2
    batch = Batch.from_data_list(shapes)
    surface = Surface.from_data(batch)
    assert surface.ptr.tolist() == [0, 0, 20, 20, 40]
    assert torch.equal(surface.length, Surface.from_data(shapes[1]).length.repeat(2))
    assert_same(Surface.from_data(surface.store(batch)), surface)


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
        lambda data: data.update({"surface_graph": torch.ones(3)}),
        lambda data: data.apply(lambda value: value[:-1], "surface_graph"),
        lambda data: data.apply(lambda value: value * 1j, "surface_graph"),
        lambda data: data.apply(torch.Tensor.float),
        without("surface_node"),
        without("surface_graph"),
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
