import meshes
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import is_undirected

from torch_geodesic import Surface
from torch_geodesic.transforms import GeodesicKNNGraph, GeodesicRadiusGraph

SHAPE = meshes.teardrop()
DISTANCE = meshes.distances(SHAPE)
SIZE = len(SHAPE.pos)


@pytest.mark.parametrize("loop", [False, True])
def test_radius_graph_joins_what_is_near_along_the_mesh(loop, device):
    transform = GeodesicRadiusGraph(0.3, loop, None, include_distance=True)
    out = transform(Data(**SHAPE.to(device)._asdict())).cpu()
    expected = (DISTANCE < 0.3).fill_diagonal_(loop)
    assert sorted(out.edge_index.t().tolist()) == expected.nonzero().tolist()
    torch.testing.assert_close(out.edge_attr, DISTANCE[tuple(out.edge_index)][:, None])


def test_radius_graph_of_a_batch_keeps_its_cap_and_flow_and_drops_old_attributes():
    data = Data(**SHAPE._asdict(), edge_index=SHAPE.face[:2], edge_attr=SHAPE.face[2])
    transform = GeodesicRadiusGraph(9, max_num_neighbors=2, flow="target_to_source", select="first")
    out = transform(Batch.from_data_list([data, data]))
    assert out.edge_index[:, -2:].tolist() == [[2 * SIZE - 1] * 2, [SIZE, SIZE + 1]]
    assert out.edge_attr is None


def test_knn_graph_takes_the_nearest_along_the_mesh(device):
    data = Data(**SHAPE.to(device)._asdict())
    out = GeodesicKNNGraph(4, include_distance=True)(data).cpu()
    assert torch.equal(out.edge_index[1], torch.arange(SIZE).repeat_interleave(4))
    torch.testing.assert_close(out.edge_attr.view(SIZE, 4), DISTANCE.sort().values[:, 1:5])

    both = GeodesicKNNGraph(4, force_undirected=True, include_distance=True)(data).cpu()
    assert is_undirected(both.edge_index) and not is_undirected(out.edge_index)
    torch.testing.assert_close(both.edge_attr[:, 0], DISTANCE[tuple(both.edge_index)])


def test_knn_attributes_are_never_infinite():
    pos = torch.tensor([[0.0, 0, 0], [1, 0, 0], [5, 0, 0], [6, 0, 0]])
    data = Surface.from_edges(pos, torch.tensor([[0, 2], [1, 3]])).store(Data(pos=pos))
    assert GeodesicKNNGraph(2)(data).num_edges == 8
    measured = GeodesicKNNGraph(2, include_distance=True)(data)
    assert measured.edge_index.tolist() == [[1, 0, 3, 2], [0, 1, 2, 3]]
    assert measured.edge_attr.flatten().tolist() == [1.0] * 4
