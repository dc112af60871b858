"""What holds for every model."""

import copy
from functools import partial
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Batch, Data

from torch_geodesic import Surface
from torch_geodesic.datasets import GeneratedFigures, GeneratedParts
from torch_geodesic.models import CLASSIFIERS, SEGMENTERS, Network, magnet_classification

MODELS = {f"{name}-classes": build for name, build in CLASSIFIERS.items()}
MODELS |= {f"{name}-parts": build for name, build in SEGMENTERS.items()}


@pytest.fixture(params=MODELS)
def build(request):
    torch.manual_seed(0)
    return partial(MODELS[request.param], 5, width=8)


@pytest.fixture
def shapes(device):
    dataset = GeneratedParts(split="test", num_shapes=1, num_points=150, include_normals=True)
    return [shape.to(device) for shape in dataset]


def test_refreshed_statistics_are_the_mean_of_what_each_norm_reads(build, shapes):
    net = build(shared_dropout=0.5).to(shapes[0].pos.device).double()
    batch = Batch.from_data_list(shapes)
    batch.pos = batch.pos.double()
    net(batch)
    before = [(module.training, getattr(module, "momentum", None)) for module in net.modules()]
    net.refresh_batch_norm([batch, batch])
    assert before == [(m.training, getattr(m, "momentum", None)) for m in net.modules()]

    def compare(norm, inputs):
        torch.testing.assert_close(norm.running_mean, inputs[0].mean(dim=0))
        torch.testing.assert_close(norm.running_var, inputs[0].var(dim=0))
        compared.append(norm)

    compared = []
    norms = [module for module in net.eval().modules() if isinstance(module, torch.nn.BatchNorm1d)]
    for norm in norms:
        norm.train().register_forward_pre_hook(compare)
    net(batch)
    assert set(compared) == set(norms)


def test_shared_dropout_leaves_the_running_statistics_of_a_network_without_it(build, shapes):
    net = build(shared_dropout=0.5).to(shapes[0].pos.device)
    batch = Batch.from_data_list(shapes)
    twin = copy.deepcopy(net).eval()
    for module in twin.modules():
        module.training = isinstance(module, torch.nn.BatchNorm1d)
    with torch.autocast(batch.pos.device.type, torch.bfloat16):
        for _ in range(2):
            scores, without_dropout = net(batch), twin(batch)
    torch.testing.assert_close(net.state_dict(), twin.state_dict(), rtol=0, atol=0)
    assert not torch.allclose(scores, without_dropout)
    scores.float().square().mean().backward()
    assert all(parameter.grad is not None for parameter in net.parameters())
    assert all(m.training and getattr(m, "track_running_stats", True) for m in net.modules())


@pytest.mark.usefixtures("dynamic_shapes")
def test_it_does_so_when_compiled(shapes):
    levels = [{"num_samples": 20, "r": 0.7, "widths": [4]}]
    options = {"levels": levels, "propagation": [[4]], "shared_dropout": 0.5}
    net = SEGMENTERS["magnet"](3, **options).to(shapes[0].pos.device)
    twin, data = copy.deepcopy(net), Data(pos=shapes[0].pos)
    torch.compiler.reset()
    torch.compile(net, fullgraph=True, backend="aot_eager")(data).sum().backward()
    twin(data)
    torch.testing.assert_close(net.state_dict(), twin.state_dict())


def test_a_saved_network_scores_a_shape_the_same_alone_and_in_a_batch(build, shapes, tmp_path):
    net = build(use_normals=True).to(shapes[0].pos.device)
    net(Batch.from_data_list(shapes))  # moves the batch norms' statistics
    net.save(tmp_path / "new" / "net.pt", note="mine")
    loaded = Network.load(tmp_path / "new" / "net.pt").to(shapes[0].pos.device)
    assert loaded.metadata == {"note": "mine"}
    first, _, second = net.eval()(Batch.from_data_list([shapes[0], shapes[1], shapes[0]])).chunk(3)
    torch.testing.assert_close(first, second)
    torch.testing.assert_close(first, loaded(shapes[0]))


@pytest.mark.parametrize("autocast", [False, True], ids=["float32", "bfloat16"])
def test_every_parameter_takes_part_on_a_ragged_batch(build, shapes, device, autocast):
    ragged = [
        s.subgraph(torch.arange(n, device=device))
        for s, n in zip(shapes, (150, 20, 1, 9), strict=True)
    ]
    net = build(in_channels=3, use_normals=True).to(device)
    with torch.autocast(device.type, torch.bfloat16, enabled=autocast):
        scores, penalty = net(Batch.from_data_list(ragged), return_penalty=True)
    assert scores.shape in [(4, 5), (180, 5)]
    (scores.float().square().mean() + penalty).backward()
    for name, parameter in net.named_parameters():  # DDP fails on one without a gradient
        assert parameter.grad.isfinite().all(), name


def test_a_stored_surface_comes_before_faces_and_those_before_points():
    torch.manual_seed(0)
    net, figure = magnet_classification(width=4).eval(), GeneratedFigures("Biped", num_shapes=1)[0]
    mesh, cloud = Data(pos=figure.pos, face=figure.face), Data(pos=figure.pos)
    from_mesh = Surface.from_mesh(mesh.pos, mesh.face)
    assert torch.equal(net(mesh), net(cloud, from_mesh))
    assert not torch.equal(net(mesh), net(cloud))
    assert torch.allclose(net(Surface.from_points(mesh.pos).store(mesh)), net(cloud))


def test_a_model_estimates_with_normals_and_takes_tracked_points():
    torch.manual_seed(0)
    net = magnet_classification(width=4).eval()
    normal = torch.tensor([[0.0, 0, 1], [0, 0, -1]]).repeat(200, 1)
    pos = torch.rand(400, 3) * torch.tensor([1.0, 1, 0]) + 0.02 * normal
    data = Data(pos=pos, normal=normal)
    assert torch.equal(net(data), net(Data(pos=pos), Surface.from_points(pos, normal=normal)))
    chain = Surface.from_edges(pos, torch.stack([torch.arange(399), torch.arange(1, 400)]))
    expected = net(Data(pos=pos[::2]), chain)
    assert not torch.equal(net(Data(pos=pos[::2])), expected)
    assert torch.equal(net(Data(pos=chain.track(pos)[::2], normal=normal[::2])), expected)


def test_missing_input_is_named():
    cloud = Data(pos=torch.rand(9, 3))
    with pytest.raises(ValueError, match=r"use_normals=True, data.normal must have shape \[N, 3\]"):
        magnet_classification(width=2, use_normals=True)(cloud)
    for name in ("pointnet", "pointnet2_msg"):
        with pytest.raises(ValueError, match=r"data\.category must hold"):
            SEGMENTERS[name](width=2)(cloud)


def test_only_a_whole_file_of_a_known_format_loads(tmp_path):
    path = tmp_path / "net.pt"
    net = magnet_classification(width=2)
    net.save(path)
    content, saved = path.read_bytes(), torch.load(path, weights_only=True)
    with pytest.raises(ValueError, match="plain values"):
        net.save(path, folder=Path("runs"))
    assert path.read_bytes() == content

    torch.save(saved | {"format_version": 2}, path)
    with pytest.raises(ValueError, match=r"net\.pt has format 2"):
        Network.load(path)
    for damaged in (content[: len(content) // 2], b"", b"hello"):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"net\.pt is damaged"):
            Network.load(path)
