import pytest
import torch
from clouds import batch_of, rand

from torch_geodesic import Surface, geodesic_distance


def test_edges_become_undirected_and_the_shortest_counts(device):
    pos = torch.tensor([[0.0, 0], [3, 4], [3, 5], [9, 9]], device=device)
    edges = torch.tensor([[0, 2, 1, 1, 2], [1, 1, 2, 1, 1]], device=device)
    surface = Surface.from_edges(pos, edges)
    assert surface.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert geodesic_distance(surface, 0).tolist() == [[0, 5, 6, torch.inf]]
    assert surface.num_pieces == 2
    surface = Surface.from_edges(pos, edges, length=pos.new_tensor([0, 7, 2, 1, 4]))
    assert geodesic_distance(surface, 2).tolist() == [[2, 2, 0, torch.inf]]
    assert surface.num_pieces == 2


@pytest.mark.parametrize("nodes", [0, 3])
def test_no_edges(device, nodes):
    edges = torch.empty(2, 0, dtype=torch.long, device=device)
    assert Surface.from_edges(rand(nodes, 3).to(device), edges).num_pieces == nodes


def test_a_surface_survives_the_round_trip(device):
    pos, batch = rand(300, 3).to(device), batch_of([100, 200]).to(device)
    built = Surface.from_points(pos, batch, k=10)  # Its lengths are chords.
    again = Surface.from_edges(pos, built.edge_index, batch).to("cpu")
    for name, tensor in vars(built).items():
        assert torch.equal(getattr(again, name), tensor.cpu())


@pytest.mark.parametrize(
    ("edges", "length", "message"),
    [
        ([[0], [4]], None, "holds 4 but there are 4 nodes"),
        ([[-1], [0]], None, "holds -1"),
        ([[1], [2]], None, "different examples"),
        ([[0, 1], [0, 1], [2, 3]], None, r"shape \[2, E\]"),
        ([[0.0], [1.0]], None, "must hold integers"),
        ([[0], [1]], [-1.0], "finite and not negative"),
        ([[0], [1]], [torch.nan], "finite and not negative"),
        ([[0], [1]], [1.0, 1.0], "one entry for each edge"),
    ],
)
def test_malformed_graph(device, edges, length, message):
    pos, batch = rand(4, 3).to(device), batch_of([2, 2]).to(device)
    length = None if length is None else pos.new_tensor(length)
    with pytest.raises(ValueError, match=message):
        Surface.from_edges(pos, torch.tensor(edges, device=device), batch, length=length)
