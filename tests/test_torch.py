"""The operators as citizens of PyTorch."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import workload
from clouds import batch_of, rand, sphere
from torch.utils.data import DataLoader

import torch_geodesic as tg
from torch_geodesic import Surface
from torch_geodesic.surface.surface import tensors_of


@pytest.fixture
def cloud(device):
    return sphere(150).to(device), batch_of([100, 50]).to(device)


def test_opcheck(cloud):
    x, batch = cloud
    surface, ops = Surface.from_points(x, batch), torch.ops.torch_geodesic
    graph, rows = tensors_of(surface), torch.arange(4, device=x.device)
    options = None, True, 0.5, 8, 0, False, False
    for op, args in [
        (ops.from_points, (x, batch, 10, None, 1.0)),
        (ops.from_edges, (x, batch, surface.edge_index, None)),
        (ops.search, (x, x[::3], graph, batch, batch[::3], *options, True)),
        (ops.search, (x.half(), None, [], batch, None, *options, False)),
        (ops.sample, (x, graph, batch, None, True, 0.5, None, True, True, False, torch.tensor(1))),
        (ops.distance, (rows, graph, 1.0)),
        (ops.weighted_sum, (x.clone().requires_grad_(), rows, rows // 2, x[:4, 0] * 1, 2, True)),
    ]:
        torch.library.opcheck(op.default, args)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.usefixtures("dynamic_shapes")
def test_traces_whole(cloud, given):
    def model(features, x, batch, surface):
        centres = tg.geodesic_fps(x, batch, 0.25, random_start=False, surface=surface)
        y, batch_y = x[centres], batch[centres]
        pairs = tg.geodesic_radius(x, y, 0.6, batch, batch_y, surface=surface)
        graph = tg.geodesic_knn_graph(x, 3, batch, surface=Surface.from_points(x, batch, k=6))
        spread = tg.geodesic_knn_interpolate(features[centres], y, x, batch_y, batch)
        return pairs, graph, spread

    x, batch = cloud
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    args = rand(150, 4).to(x.device), x, batch, Surface.from_points(x, batch) if given else None
    torch.testing.assert_close(compiled(*args), model(*args))
    with pytest.raises(ValueError, match="must be sorted"):
        compiled(args[0], x, batch.flip(0), args[3])


def test_compiles_with_graph_breaks(cloud):
    def model(x, batch):
        centres = tg.geodesic_fps(x, batch, 0.25, random_start=False)
        return x[tg.geodesic_radius(x, x[centres], 0.6, batch, batch[centres])[1]].sum(0)

    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(model, backend="aot_eager")(*cloud), model(*cloud))


def test_modes_change_nothing(device):
    scene = workload.scene_of(sphere(200), sphere(40)).to(device)
    expected = workload.results(scene)
    for mode in (torch.autocast(device.type, torch.bfloat16), torch.inference_mode()):
        with mode:
            workload.assert_identical(workload.results(scene), expected)
    torch.use_deterministic_algorithms(True)
    try:
        workload.assert_identical(workload.results(scene), expected)
    finally:
        torch.use_deterministic_algorithms(False)


def test_several_python_threads(device):
    scenes = [workload.scene_of(sphere(500, seed)).to(device) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for scene, found in zip(scenes, pool.map(workload.results, scenes), strict=True):
            workload.assert_identical(found, workload.results(scene))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_worker_after_threads_have_run():
    def neighbours(clouds):
        return tg.geodesic_knn_graph(clouds[0], 4)

    x = sphere(5000)
    expected = neighbours([x])
    options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 60}
    (found,) = DataLoader([x], collate_fn=neighbours, **options)
    assert torch.equal(found, expected)


def test_surface_can_be_pickled_and_copied(cloud):
    surface = Surface.from_points(*cloud)
    for twin in (pickle.loads(pickle.dumps(surface)), copy.deepcopy(surface)):
        torch.testing.assert_close(vars(twin), vars(surface), rtol=0, atol=0)
