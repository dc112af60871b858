"""What is too large, or cannot be measured, raises at once and leaves the process well."""

import dataclasses
import pickle
from unittest.mock import patch

import pytest
import torch
from clouds import batch_of, sphere

import torch_geodesic as tg
from torch_geodesic import Surface, euclidean
from torch_geodesic._native import memory


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tg.geodesic_radius(x, x, 9.0, max_num_neighbors=None),
        lambda x: euclidean.radius_graph(x, 9.0, max_num_neighbors=None),
        lambda x: euclidean.knn(x, x, 10**9),
        lambda x: Surface.from_points(x, k=10**9),
        lambda x: tg.geodesic_distance(Surface.from_points(x), torch.arange(len(x))),
    ],
)
def test_an_output_too_large_for_memory(call):
    x = sphere(20_000)
    with patch.object(memory, "available", lambda: 10**7):
        with pytest.raises(MemoryError, match="would not fit"):
            call(x)
        assert tg.geodesic_radius(x, x[:2000], 0.01, max_num_neighbors=None).size(1) >= 2000


def test_terabytes_of_distances_are_refused_on_any_computer():
    surface = Surface.from_edges(torch.zeros(2_000_000, 1), torch.empty(2, 0))
    with pytest.raises(MemoryError, match="fewer sources"):
        tg.geodesic_distance(surface, torch.arange(2_000_000))


@pytest.mark.parametrize(
    ("membership", "limit", "usage"),
    [
        ("0::/job/step", "job/memory.max", "anon 900\nfile 3000\nshmem 100"),
        ("0::/", "memory.max", "anon 1000"),
        ("5:cpu:/\n4:memory:/hidden", "memory/memory.limit_in_bytes", "rss 1\ntotal_rss 1000"),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, membership, limit, usage):
    limit = tmp_path / limit
    limit.parent.mkdir(exist_ok=True)
    limit.write_text("5000\n")
    limit.with_name("memory.stat").write_text(usage)
    (tmp_path / "membership").write_text(membership)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    assert memory.available() == 4000
    limit.write_text("max\n")
    assert memory.available() > 10**6


def test_a_mesh_too_fine_for_memory_and_one_after_many_empty_examples():
    pos, face = torch.eye(3), torch.tensor([[0], [1], [2]])
    with patch.object(memory, "available", lambda: 10**8):
        with pytest.raises(ValueError, match="memory left"):
            Surface.from_mesh(pos, face, max_edge_length=0.002)
        assert Surface.from_mesh(pos, face, torch.full((3,), 3_000_000)).num_pieces == 1


def test_too_many_examples_or_points(device):
    x = sphere(2).to(device)
    with pytest.raises(ValueError, match="at most 16777216 examples"):
        tg.geodesic_fps(x, torch.tensor([0, 2**30], device=device))
    with pytest.raises(ValueError, match="at most 16777216 examples"):
        tg.geodesic_radius(x, x, 1.0, batch_size=2**30)
    with pytest.raises(ValueError, match="split it"):
        euclidean.knn_graph(x[:1].expand(2**31, 3), 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_padding_that_would_flatten_the_rest_is_refused(device, dtype):
    x = sphere(50).to(device, dtype)
    far = torch.full_like(x[:1], torch.finfo(dtype).max)
    padded = torch.cat([x, far])
    for call in (
        lambda: Surface.from_points(padded),
        lambda: Surface.from_points(torch.cat([x[:, :2], -far[:, :1].expand(50, 1)], dim=1)),
        lambda: euclidean.fps(padded),
        lambda: euclidean.knn(x, far, 3),
        lambda: tg.geodesic_radius(x, padded, 0.5, surface=Surface.from_points(x)),
    ):
        with pytest.raises(ValueError, match="leave such padding out"):
            call()
    # In an example of its own it harms nothing, and nor does padding that is merely distant.
    expected = euclidean.knn_graph(x, 3)
    assert torch.equal(euclidean.knn_graph(padded, 3, batch_of([50, 1]).to(device)), expected)
    padded[-1] = 1e20
    assert torch.equal(euclidean.knn_graph(padded, 3)[:, :150], expected)


@pytest.mark.parametrize(
    ("name", "at", "value", "fault"),
    [
        ("length", 3, -1, "negative or NaN"),
        ("length", 3, torch.nan, "negative or NaN"),
        ("length", 3, 7, "lacks a reverse"),
        ("col", 3, 39, "leaves its example"),
        ("col", 3, -5, "leaves its example"),
        ("rowptr", 3, 10**6, "'rowptr' does not divide"),
        ("ptr", 2, 41, "'ptr' does not divide"),
        ("pos", 3, torch.inf, "NaN or infinite"),
    ],
)
def test_unsound_tensors_are_refused_and_never_reach_a_surface(device, name, at, value, fault):
    x, batch = sphere(40).to(device), batch_of([25, 15]).to(device)
    surface = Surface.from_points(x, batch)
    expected = tg.geodesic_knn_graph(x, 3, batch, surface=surface)
    given = dataclasses.asdict(surface)
    by_hand = Surface(**given)
    given[name][at] = value
    with pytest.raises(ValueError, match=fault):
        Surface(**given)
    with pytest.raises(ValueError, match=fault):
        setattr(surface, name, given[name])
    with patch.object(Surface, "__getstate__", lambda _: given):
        damaged = pickle.dumps(surface)
    with pytest.raises(ValueError, match=fault):
        pickle.loads(damaged)

    # Neither of these writes counts up a tensor's version.
    getattr(surface, name).cpu().numpy()[at] = value
    with torch.inference_mode():
        inferred = Surface.from_points(x, batch)
        getattr(inferred, name)[at] = value
    for each in (by_hand, surface, inferred):
        assert torch.equal(tg.geodesic_knn_graph(x, 3, batch, surface=each), expected)


def test_a_surface_of_mixed_precision_takes_that_of_its_nodes():
    x = sphere(40)
    surface = Surface.from_points(x)
    mixed = dataclasses.replace(surface, pos=surface.pos.double())
    assert mixed.length.dtype == torch.float64
    assert tg.geodesic_knn_graph(x, 3, surface=mixed).shape == (2, 120)


def test_a_cast_that_overflows_a_node_leaves_the_others_measurable():
    x = torch.tensor([[0.0], [1.0], [3.0], [1e6]])
    surface = Surface.from_points(x).to(torch.float16)
    found = tg.geodesic_knn(
        x[:3].half(), x[:1].half() - 1, 3, surface=surface, return_distance=True
    )
    assert found[1].tolist() == [1, 2, 4]
    with pytest.raises(ValueError, match="NaN or infinite"):
        tg.geodesic_fps(x.half(), surface=surface)
