"""Files that version 0.2.0 wrote, and the distances that it measured on them."""

import math
from pathlib import Path

import pytest
import torch
from clouds import sphere
from meshes import all_pairs
from torch_geometric.data import Batch, Data, InMemoryDataset

from torch_geodesic import Surface
from torch_geodesic.transforms import SurfaceFromPoints

FOLDER = Path(__file__).parent / "stored_v1"
DISTANCES = torch.load(FOLDER / "distances.pt", weights_only=True)


def data_set(path=FOLDER / "data_set.pt", transform=None):
    shapes = InMemoryDataset(transform=transform)
    shapes.load(str(path))
    return shapes


def each_example(batch):
    rows = all_pairs(Surface.from_data(batch)).split(batch.ptr.diff().tolist())
    return [block[:, : len(block)] for block in rows]


def upgrade(data):
    return Surface.from_data(data).store(data)


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("weights_only", [True, False])
def test_a_pickled_surface_opens_whole(weights_only):
    surface = torch.load(FOLDER / "surface.pt", weights_only=weights_only)
    assert_same(all_pairs(surface), DISTANCES[0])


def test_shapes_and_batches_open_whole(device):
    shapes = [shape.to(device) for shape in data_set()]
    assert_same([all_pairs(Surface.from_data(shape)) for shape in shapes], DISTANCES)
    assert_same(each_example(Batch.from_data_list(shapes)), DISTANCES)
    saved = Data.from_dict(torch.load(FOLDER / "batch.pt", weights_only=True))
    assert_same(each_example(saved.to(device)), DISTANCES)


def test_they_follow_pos_with_their_edges_in_any_order(device):
    shape = data_set()[1].to(device)
    shape.pos = 4 * shape.pos.roll(1, dims=1)
    shape.surface_edge_index = shape.surface_edge_index.flip(0, 1)
    shape.surface_edge_stretch = shape.surface_edge_stretch.flip(0)
    torch.testing.assert_close(all_pairs(Surface.from_data(shape)), 4 * DISTANCES[1])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0]], ids=["old first", "new first"])
def test_stored_again_they_mix_with_new_shapes(order, tmp_path):
    new = SurfaceFromPoints(k=4)(Data(pos=sphere(25)))
    shapes = [*data_set(transform=upgrade), new]
    distances = [*DISTANCES, all_pairs(Surface.from_points(new.pos, k=4))]
    assert [shape.num_edges for shape in shapes] == [0] * 4
    InMemoryDataset.save([shapes[i] for i in order], str(tmp_path / "mixed.pt"))
    batch = Batch.from_data_list(list(data_set(tmp_path / "mixed.pt")))
    assert_same(each_example(batch), [distances[i] for i in order])


@pytest.mark.parametrize(
    ("key", "place", "value", "message"),
    [
        ("surface_edge_index", (1, -1), 62, "holds 62 but there are 62"),
        ("surface_edge_index", (0, 0), -1, "holds -1"),
        ("surface_edge_index", (1, 2), 20, "different examples"),
        ("surface_edge_stretch", 0, math.nan, "finite and not negative"),
        ("surface_node", (0, 0), 1, "is stale"),
    ],
)
def test_damaged_values_raise(key, place, value, message):
    batch = Batch.from_data_list(list(data_set()))
    batch[key][place] = value
    with pytest.raises(ValueError, match=message):
        Surface.from_data(batch)


@pytest.mark.parametrize("stretch", [None, torch.ones(3)])
def test_lost_stretches_raise(stretch):
    shape = data_set()[0]
    shape.surface_edge_stretch = stretch
    with pytest.raises(ValueError, match="surface stored on 'data'"):
        Surface.from_data(shape)
