"""Whatever it is given, a call returns something valid or raises ``ValueError``.

``tests/sanitized/run.sh`` repeats this with the kernels under AddressSanitizer and UBSan.
"""

import copy
import dataclasses
from contextlib import suppress

import torch
import wild
from clouds import batch_of, sphere
from hypothesis import event, given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data

import torch_geodesic as tg
from torch_geodesic import Surface, euclidean
from torch_geodesic.transforms import DistanceProfile, SampleSurfacePoints

often = settings(max_examples=4 * settings.default.max_examples)
dims = st.sampled_from([3, 3, 3, 2, 1, 7])


def spoil(draw, device, *tensors):
    return [None if t is None else draw(wild.spoiled(t.to(device))) for t in tensors]


def examples_of(rows, batch):
    return torch.zeros_like(rows) if batch is None else batch.long()[rows]


def check_pairs(found, queries, points, batch_y, batch_x, cap):
    (query, point), distance = found
    assert ((query >= 0) & (query < len(queries)) & (point >= 0) & (point < len(points))).all()
    assert torch.equal(examples_of(query, batch_y), examples_of(point, batch_x))
    assert len(found[0].unique(dim=1)[0]) == len(query) == len(distance) if len(query) else True
    assert (query.diff() >= 0).all()
    assert (query.bincount() <= min(cap, 2**31)).all()
    assert (distance >= 0).all()


def check_samples(index, points):
    assert len(index.unique()) == len(index)
    assert ((index >= 0) & (index < len(points))).all()


def exercise(surface):
    """Every kernel that reads a surface, on one that was accepted."""
    x, batch = surface.pos, torch.repeat_interleave(surface.ptr.diff())
    options = {"surface": surface, "return_distance": True}
    check_pairs(tg.geodesic_knn(x, x, 5, batch, batch, **options), x, x, batch, batch, 5)
    y = x * 0.75
    check_pairs(tg.geodesic_radius(x, y, 1.0, batch, batch, **options), y, x, batch, batch, 32)
    check_samples(tg.geodesic_fps(x, batch, surface=surface, method="kmeans++", seed=0), x)
    assert (tg.geodesic_distance(surface, torch.arange(len(x), device=x.device)[::7]) >= 0).all()
    assert surface.num_pieces <= len(x)
    event("accepted")


@often
@given(data=st.data(), dim=dims, r=wild.lengths, cap=wild.counts, geodesic=st.booleans())
def test_operators(device, data, dim, r, cap, geodesic):
    draw = data.draw
    x = draw(wild.points(dim))
    batch_x = draw(wild.batches(len(x)))
    if draw(st.booleans()):
        y, batch_y = x[::3], None if batch_x is None else batch_x[::3]
    else:
        y = draw(wild.points(dim))
        batch_y = draw(wild.batches(len(y)))
    x, y, batch_x, batch_y = spoil(draw, device, x, y, batch_x, batch_y)
    select = draw(st.sampled_from(["uniform", "nearest", "first"]))
    method = draw(st.sampled_from(["farthest", "kmeans++"]))
    options = {}
    if geodesic and draw(st.booleans()):
        with suppress(ValueError):
            options["surface"] = Surface.from_points(x, batch_x)

    def call(name, *args, **keywords):
        operator = getattr(tg, f"geodesic_{name}") if geodesic else getattr(euclidean, name)
        return operator(*args, **keywords, **options)

    with suppress(ValueError):
        found = call("radius", x, y, r, batch_x, batch_y, cap, select=select, return_distance=True)
        check_pairs(found, y, x, batch_y, batch_x, cap)
        event("accepted")
    with suppress(ValueError):
        found = call("knn_graph", x, cap, batch_x, flow="target_to_source", return_distance=True)
        check_pairs(found, x, x, batch_x, batch_x, cap)
    with suppress(ValueError):
        check_samples(call("fps", x, batch_x, method=method, seed=0), x)
    with suppress(ValueError):
        ones = torch.ones(*y.shape[:1], 2, device=device)
        spread = call("knn_interpolate", ones, y, x, batch_y, batch_x, cap)
        torch.testing.assert_close(spread, torch.ones(len(x), 2, device=device))


@often
@given(data=st.data(), dim=dims, k=wild.counts, longest=st.none() | wild.lengths)
def test_surface_from_points(device, data, dim, k, longest):
    pos = data.draw(wild.points(dim))
    batch, normal = data.draw(wild.batches(len(pos))), data.draw(st.sampled_from([None, pos - 1]))
    pos, batch, normal = spoil(data.draw, device, pos, batch, normal)
    with suppress(ValueError):
        exercise(Surface.from_points(pos, batch, k=k, normal=normal, max_edge_length=longest))


@often
@given(data=st.data(), dim=dims, scale=st.none() | wild.lengths)
def test_surface_from_edges(device, data, dim, scale):
    pos = data.draw(wild.points(dim))
    batch, edge_index = data.draw(wild.batches(len(pos))), data.draw(wild.indices(2, len(pos)))
    length = None if scale is None else (edge_index.sum(dim=0) % 3).double() * scale
    pos, batch, edge_index, length = spoil(data.draw, device, pos, batch, edge_index, length)
    with suppress(ValueError):
        exercise(Surface.from_edges(pos, edge_index, batch, length=length))


@often
@given(data=st.data(), in_place=st.booleans())
def test_surface_made_or_changed_by_hand(device, data, in_place):
    surface = Surface.from_points(sphere(40).to(device), batch_of([25, 15]).to(device))
    changes = dict(
        zip(vars(surface), spoil(data.draw, device, *vars(surface).values()), strict=True)
    )
    for name, tensor in vars(surface).items():
        if in_place and (changes[name].shape, changes[name].dtype) == (tensor.shape, tensor.dtype):
            changes[name] = tensor.copy_(changes[name].clone())
    surface = dataclasses.replace(surface, **changes)
    with suppress(ValueError):
        tg.geodesic_distance(surface, [0])
        exercise(surface)


@often
@given(data=st.data())
def test_stored_surface(data):
    shape = Data(pos=sphere(40), batch=batch_of([25, 15]))
    shape = copy.copy(Surface.from_points(shape.pos, shape.batch).store(shape))
    shape.apply(lambda tensor: data.draw(wild.spoiled(tensor)))
    with suppress(ValueError):
        exercise(Surface.from_data(shape))


mesh_options = st.fixed_dictionaries(
    {},
    optional={
        "tolerance": st.sampled_from([None, 0.05, 1.0]),
        "join": st.sampled_from(["all", "none"]),
        "bridge": st.sampled_from(["all", "none"]),
        "max_gap": wild.lengths,
        "max_edge_length": st.sampled_from([0.5, 1e30]),
        "snap": st.booleans(),
    },
)


@settings(max_examples=2 * settings.default.max_examples)
@given(data=st.data(), dim=st.sampled_from([3, 3, 3, 2, 1]), options=mesh_options)
def test_surface_from_mesh(data, dim, options):
    pos = data.draw(wild.points(dim))
    face = data.draw(wild.indices(3, len(pos)))[:, :17]
    pos, face = spoil(data.draw, "cpu", pos, face)
    with suppress(ValueError):
        exercise(Surface.from_mesh(pos, face, **options))
    with suppress(ValueError):
        cloud = SampleSurfacePoints(20, seed=0, **options)(Data(pos=pos, face=face))
        exercise(Surface.from_data(cloud))
    with suppress(ValueError):
        assert (DistanceProfile(3)(Data(pos=pos, face=face)).x >= 0).all()
