import numpy as np
import oracle
import pytest
import torch
from clouds import radii, rand, scenes, sphere
from hypothesis import given

from torch_geodesic import Surface, geodesic_distance


@given(scene=scenes(), limit=radii)
def test_equals_dijkstra(device, scene, limit):
    s = scene.to(device)
    surface = s.surface()
    source = (rand(min(len(s.pos), 40)).double() * len(s.pos)).long().to(device)
    full = geodesic_distance(surface, source)
    truth, ptr = oracle.shortest_paths(oracle.edge_matrix(surface)), surface.ptr.tolist()
    expected = np.full((len(source), max(np.diff(ptr))), np.inf)
    for row, node in zip(expected, source.tolist(), strict=True):
        begin, end = ptr[s.batch[node]], ptr[s.batch[node] + 1]
        row[: end - begin] = truth[node, begin:end]
    np.testing.assert_allclose(oracle.array(full), expected, rtol=s.tolerance)
    limited = geodesic_distance(surface, source, max_distance=limit)
    assert torch.equal(limited, full.where(full < limit, torch.inf))


def test_float64_is_dijkstra_to_the_bit_on_a_large_surface(device):
    surface = Surface.from_points(sphere(40_000).double().to(device))
    source = torch.tensor([7, 39_999, 7, 123], device=device)
    found = geodesic_distance(surface, source)
    assert np.array_equal(oracle.array(found), oracle.from_nodes(surface, source))


@pytest.mark.parametrize("source", [[5], [-1], [0.5], [[0]]])
def test_bad_source(device, source):
    with pytest.raises(ValueError, match="'source'"):
        geodesic_distance(Surface.from_points(rand(5, 3).to(device)), source)
