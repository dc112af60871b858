"""What is too large, or cannot be measured, raises at once and leaves the process well."""

import dataclasses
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
    ("limit", "usage"),
    [
        (("memory.max", "5000"), ("memory.stat", "anon 1000\nfile 3000\nanon_thp 7")),
        (("memory/memory.limit_in_bytes", "5000"), ("memory/memory.stat", "rss 1\ntotal_rss 1000")),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, limit, usage):
    (tmp_path / "memory").mkdir()
    for name, text in (limit, usage):
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_CGROUP", tmp_path)
    assert memory.available() == 4000
    (tmp_path / limit[0]).write_text("max\n")
    assert memory.available() > 10**6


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
def test_a_changed_surface_is_refused_with_its_fault(device, name, at, value, fault):
    x, batch = sphere(40).to(device), batch_of([25, 15]).to(device)
    surface = Surface.from_points(x, batch)
    expected = tg.geodesic_knn_graph(x, 3, batch, surface=surface)
    by_hand = dataclasses.replace(surface, **{name: getattr(surface, name).clone()})
    assert torch.equal(tg.geodesic_knn_graph(x, 3, batch, surface=by_hand), expected)
    for changed in (by_hand, surface):
        getattr(changed, name)[at] = value
        with pytest.raises(ValueError, match=fault):
            tg.geodesic_knn_graph(x, 3, batch, surface=changed)
