"""What every operator accepts and refuses."""

import dataclasses
import inspect

import numpy as np
import pytest
import torch
import torch_geometric.nn
from clouds import batch_of, rand, sphere
from torch_geometric.data import Data

import torch_geodesic
from torch_geodesic import Surface, euclidean
from torch_geodesic.models import magnet_classification
from torch_geodesic.nn import FPModule, GeodesicSAModule, GlobalSAModule, lovasz_loss

CALLS = {
    "radius": lambda ops, x, b, **kw: ops.radius(x, x[::2], 0.5, b, b[::2], 8, **kw),
    "radius_graph": lambda ops, x, b, **kw: ops.radius_graph(x, 0.5, b, **kw),
    "knn": lambda ops, x, b, **kw: ops.knn(x, x[::2], 4, b, b[::2], **kw),
    "knn_graph": lambda ops, x, b, **kw: ops.knn_graph(x, 4, b, **kw),
    "fps": lambda ops, x, b, **kw: ops.fps(x, b, random_start=False, **kw),
    "knn_interpolate": lambda ops, x, b, **kw: ops.knn_interpolate(
        rand(len(x), 2).to(x.device)[::2], x[::2], x, b[::2], b, **kw
    ),
}


@pytest.fixture(params=CALLS)
def call(request, ops):
    return lambda x, batch, **options: CALLS[request.param](ops, x, batch, **options)


@pytest.fixture
def cloud(device):
    return sphere(200).to(device), batch_of([120, 80]).to(device)


@pytest.mark.parametrize("name", CALLS)
def test_positional_arguments_are_pygs(ops, name):
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind != p.KEYWORD_ONLY]

    assert positional(getattr(ops, name)) == positional(getattr(torch_geometric.nn, name))


@pytest.mark.parametrize("batch", [[0, 1, 0, 1], [1, 1, 0, 0], [-1, -1, 0, 0]])
def test_unsorted_batch(device, call, batch):
    with pytest.raises(ValueError, match=r"'batch\w*' must be sorted"):
        call(rand(4, 3).to(device), torch.tensor(batch, device=device))


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_non_finite_coordinate(call, cloud, value):
    cloud[0][199, 2] = value
    with pytest.raises(ValueError, match="NaN or infinite"):
        call(*cloud)


def test_non_finite_query(ops, cloud):
    with pytest.raises(ValueError, match="'y' has a NaN"):
        ops.radius(cloud[0], cloud[0] * torch.nan, 0.5)


def test_malformed_tensors(call, cloud):
    x, batch = cloud
    with pytest.raises(ValueError, match="one entry for each point"):
        call(x, batch[:-3])
    with pytest.raises(ValueError, match="must hold integers"):
        call(x, batch.float())
    with pytest.raises(ValueError, match="number the examples from 0"):
        call(x, batch * 2**40)
    with pytest.raises(ValueError, match=r"shape \[N, D\]"):
        call(x[:, :0], batch)
    with pytest.raises(ValueError, match=r"shape \[N, D\].*concatenate the examples"):
        call(x.view(2, 100, 3), batch[:2])


def assert_each_tensor_must_be_one(function, **arguments):
    for name, value in arguments.items():
        if isinstance(value, torch.Tensor):
            with pytest.raises(
                ValueError, match=rf"got numpy.ndarray; pass torch.as_tensor.*{name}"
            ):
                function(**arguments | {name: value.numpy()})


def test_operators_say_what_to_pass_for_an_array(ops):
    x, batch = rand(9, 3), batch_of([9])
    sides = {"batch_x": batch, "batch_y": batch}
    assert_each_tensor_must_be_one(ops.radius, x=x, y=x, r=1, **sides)
    assert_each_tensor_must_be_one(ops.knn, x=x, y=x, k=1, **sides)
    assert_each_tensor_must_be_one(ops.knn_interpolate, x=x, pos_x=x, pos_y=x, **sides)
    assert_each_tensor_must_be_one(ops.radius_graph, x=x, r=1, batch=batch)
    assert_each_tensor_must_be_one(ops.knn_graph, x=x, k=1, batch=batch)
    assert_each_tensor_must_be_one(ops.fps, x=x, batch=batch)
    assert_each_tensor_must_be_one(euclidean.knn, x=x, y=x, k=1, cosine=True)


def test_builders_layers_and_models_say_so_too():
    check, nn = assert_each_tensor_must_be_one, torch.nn.Identity()
    x, batch, face = rand(9, 3), batch_of([9]), torch.tensor([[0], [1], [2]])
    check(Surface.from_edges, pos=x, edge_index=face[:2], batch=batch, length=x[0, :1])
    check(Surface.from_mesh, pos=x, face=face, batch=batch, points=x, points_batch=batch)
    check(lambda **fields: Surface.from_data(Data(**fields)), pos=x, face=face)
    check(Surface.from_points(x).track, pos=x)
    level = {"x": x, "pos": x, "batch": batch}
    check(GeodesicSAModule(0.5, 1, nn), **level)
    check(GlobalSAModule(nn), **level)
    check(FPModule(1, nn), **level, x_skip=x, pos_skip=x, batch_skip=batch)
    check(lovasz_loss, logits=x, y=batch, batch=batch, category=batch[:1], y_mask=x[:1] > 0)
    net = magnet_classification(width=2, in_channels=3, metric="euclidean")
    check(lambda **fields: net(Data(**fields)), **level)


@pytest.mark.parametrize("convert", [list, np.array, torch.tensor])
def test_fps_takes_a_ratio_for_each_example(device, ops, convert):
    x, batch = rand(210, 3).to(device), batch_of([100, 0, 10, 100]).to(device)
    ratios = [0.3, 0.5, 0.25, 0.07]
    index = ops.fps(x, batch, convert(ratios), random_start=False)
    assert batch[index].bincount().tolist() == [30, 0, 3, 7]
    assert torch.equal(index[-7:], 110 + ops.fps(x[110:], ratio=0.07, random_start=False))
    assert len(ops.fps(x, batch, convert([0.1]))) == 21
    for bad in ([0.5, 0.5], [0.5, 0.5, 0.0, 0.5], [0.5, 0.5, 0.5, 2.0], [0.5, torch.nan, 1, 1]):
        with pytest.raises(ValueError, match="'ratio' must be"):
            ops.fps(x, batch, convert(bad))


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("'r'", lambda ops, x: ops.radius(x, x, -1.0)),
        ("'r'", lambda ops, x: ops.radius_graph(x, float("nan"))),
        ("'max_num_neighbors'", lambda ops, x: ops.radius(x, x, 1.0, max_num_neighbors=-1)),
        ("'select'", lambda ops, x: ops.radius(x, x, 1.0, select="random")),
        ("'flow'", lambda ops, x: ops.knn_graph(x, 2, flow="up")),
        ("'k'", lambda ops, x: ops.knn(x, x, 2.5)),
        ("'k'", lambda ops, x: ops.knn_interpolate(x, x, x, k=0)),
        ("'ratio'", lambda ops, x: ops.fps(x, ratio=1.5)),
        ("'method'", lambda ops, x: ops.fps(x, method="best")),
        ("'batch_size'", lambda ops, x: ops.fps(x, x.new_ones(len(x)).long(), batch_size=1)),
        ("'y' has 2 coordinates", lambda ops, x: ops.knn(x, x[:, :2], 2)),
    ],
)
def test_bad_argument_is_named(ops, cloud, name, bad):
    with pytest.raises(ValueError, match=name):
        bad(ops, cloud[0])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs two devices")
def test_mixed_devices(call):
    with pytest.raises(ValueError, match="is on cpu"):
        call(rand(4, 3).cuda(), batch_of([4]))


def test_no_points_at_all(device, call):
    assert call(torch.empty(0, 3, device=device), batch_of([0]).to(device)).numel() == 0


def test_missing_examples_have_no_pairs(device, ops):
    def tensor(*values):
        return torch.tensor(values, device=device)

    x, y = torch.zeros(2, 3, device=device), torch.zeros(3, 3, device=device)
    assert ops.radius(x, x, 1.0, tensor(0, 2), tensor(0, 2)).tolist() == [[0, 1], [0, 1]]
    assert ops.radius(x, y, 1.0, tensor(0, 0), tensor(0, 1, 1)).tolist() == [[0, 0], [0, 1]]
    assert ops.knn(y, x, 2, tensor(0, 1, 1), tensor(0, 0)).tolist() == [[0, 1], [0, 0]]
    assert ops.knn(x, y, 1, None, tensor(0, 1, 1)).tolist() == [[0], [0]]
    assert ops.radius(x[:0], y, 1.0).shape == ops.radius(x, y[:0], 1.0).shape == (2, 0)
    assert ops.fps(x, tensor(0, 5000), batch_size=6000).tolist() == [0, 1]
    assert ops.fps(x, tensor(0, 5000)).tolist() == [0, 1]


def test_strides_gradients_and_index_types_change_nothing(call, cloud):
    x, batch = cloud
    expected = call(x, batch)
    assert torch.equal(call(x.t().contiguous().t(), batch.int()), expected)
    assert torch.equal(call(x.repeat(1, 2)[:, 3:], batch.repeat_interleave(2)[::2]), expected)
    found = call(x.clone().requires_grad_(), batch)
    assert torch.equal(found, expected)
    assert not found.requires_grad


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_are_measured_in_float32(call, cloud, dtype):
    x, batch = cloud
    assert torch.equal(call(x.to(dtype), batch), call(x.to(dtype).float(), batch))


def test_float64_keeps_its_precision_far_from_the_origin(call, cloud):
    x, batch = cloud
    x = (x.double() * 2**20).round() / 2**20
    assert torch.equal(call(x + 5e6, batch), call(x, batch))


@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [(torch.float32, -100), (torch.float32, 120), (torch.float64, -900), (torch.float64, 1000)],
)
def test_any_scale(ops, cloud, dtype, exponent):
    x, scale = cloud[0].to(dtype), 2.0**exponent
    y = x[:50] * 1.1
    pairs, distance = ops.radius(x, y, 0.5, return_distance=True)
    scaled = ops.radius(x * scale, y * scale, 0.5 * scale, return_distance=True)
    assert torch.equal(scaled[0], pairs)
    assert torch.equal(scaled[1], distance * scale)
    assert torch.equal(ops.fps(x * scale, seed=0), ops.fps(x, seed=0))


@pytest.mark.parametrize("name", CALLS)
def test_surface_of_other_points_is_refused(cloud, name):
    class geodesic:
        pass

    setattr(geodesic, name, getattr(torch_geodesic, f"geodesic_{name}"))
    x, batch = cloud
    surface = Surface.from_points(x, batch)
    for wrong in [(x * 1.001, batch), (x, batch + 1), (x, batch * 0)]:
        with pytest.raises(ValueError, match="not a node of its example in 'surface'"):
            CALLS[name](geodesic, *wrong, surface=surface)
    x[-1] += 0.5  # In place, after the build.
    with pytest.raises(ValueError, match="row 199 of"):
        CALLS[name](geodesic, x, batch, surface=surface)


def test_surface_with_swapped_tensors_is_refused(cloud):
    x = cloud[0]
    surface = Surface.from_points(x[:50])
    with pytest.raises(ValueError, match="do not belong together"):
        dataclasses.replace(surface, pos=x)


def test_one_dimensional_and_integer_points(device):
    x = torch.tensor([0, 1, 5], device=device) + 2**40
    assert euclidean.knn_graph(x, 1).tolist() == [[1, 0, 1], [0, 1, 2]]
