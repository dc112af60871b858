"""What holds for every model."""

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
