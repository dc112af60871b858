"""A stack of layers measures on its first layer's surface.

The features say which sheet a point is on and the networks do nothing, so a ball or an
interpolation that reaches the other sheet shows in the output.
"""

import pytest
import torch
from torch.nn import Identity
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint
from torch_geometric.nn import MLP

from torch_geodesic.nn import FPModule, GeodesicSAModule
from torch_geodesic.surface import Surface


def abstraction(r, **options):
    return GeodesicSAModule(0.25, r, Identity(), None, **options)


def mixes_sheets(x, pos, batch):
    on_lower_sheet = pos[:, 2] < 2
    return bool((x[on_lower_sheet, 1] > 0).any() or (x[~on_lower_sheet, 0] > 0).any())


def descend(level, **options):
    levels = [level]
    for r in (5.0, 8.0, 16.0):
        levels.append(abstraction(r, **options)(*levels[-1]))
    return levels


def one_piece(pos):
    """A surface on which the sheets are joined."""
    return Surface.from_edges(pos, (torch.cdist(pos, pos) < 4.5).nonzero().t())


@pytest.mark.parametrize("sampler", ["fps", "geodesic_fps", "geodesic_kmeans++"])
def test_close_sheets_never_mix_on_the_way_down_or_up(sheets, sampler):
    *skips, level = descend(sheets, sampler=sampler)
    assert not any(mixes_sheets(*each) for each in [*skips, level])
    for _, pos, batch in reversed(skips):
        level = FPModule(3, Identity())(*level, None, pos, batch)
        assert not mixes_sheets(*level)


def test_they_do_mix_in_euclidean_balls_and_on_a_surface_rebuilt_from_a_subsample(sheets):
    assert mixes_sheets(*descend(sheets, metric="euclidean")[1])
    x, pos, batch = descend(sheets)[2]
    assert mixes_sheets(*abstraction(16.0)(x, pos + 0, batch))


def test_euclidean_layers_pass_on_the_full_cloud(sheets):
    level = sheets
    for _ in range(2):
        level = abstraction(1.0, metric="euclidean")(*level)
    assert not mixes_sheets(*abstraction(16.0)(*level))


@pytest.mark.parametrize(("metric", "builds"), [("geodesic", 1), ("euclidean", 0)])
def test_the_surface_is_built_at_most_once(sheets, monkeypatch, metric, builds):
    calls, from_points = [], Surface.from_points
    monkeypatch.setattr(Surface, "from_points", lambda *a: calls.append(a) or from_points(*a))
    *skips, level = descend(sheets, metric=metric)
    for skip in reversed(skips):
        level = FPModule(3, Identity(), metric=metric)(*level, *skip)
    abstraction(5.0, metric=metric)(*level)
    assert len(calls) == builds


def test_an_explicit_surface_wins_and_is_passed_on(sheets):
    joined = one_piece(sheets[1])
    assert mixes_sheets(*abstraction(8.0)(*abstraction(1.0)(*sheets), surface=joined))

    level = abstraction(1.0)(*sheets, surface=joined)
    assert not mixes_sheets(*level)
    assert mixes_sheets(*abstraction(8.0)(*level))
    assert mixes_sheets(*FPModule(30, Identity())(*level, None, *sheets[1:]))


def test_the_callers_tensor_remembers_nothing(sheets):
    _, pos, _ = sheets
    FPModule(3, Identity())(*abstraction(5.0)(*sheets), *sheets)
    assert vars(pos) == {}
    pos[:, :2] *= 10  # now each point's nearest neighbour is on the other sheet
    assert mixes_sheets(*abstraction(5.0)(*sheets))


def test_moving_a_layers_output_in_place_is_an_error(sheets):
    x, pos, batch = abstraction(5.0)(*sheets)
    pos += 0.5
    with pytest.raises(ValueError, match="surface"):
        abstraction(8.0)(x, pos, batch)


def test_propagating_to_a_denser_cloud_than_the_input_uses_that_clouds_surface(sheets):
    level = abstraction(1.0)(*(tensor[::3] for tensor in sheets))
    assert not mixes_sheets(*FPModule(8, Identity())(*level, None, *sheets[1:]))


@pytest.mark.parametrize("metric", ["geodesic", "euclidean"])
def test_propagating_to_another_cloud_passes_on_that_clouds_surface(sheets, metric):
    x, pos, batch = sheets
    level = abstraction(1.0)(*sheets)
    _, pos, _ = FPModule(3, Identity(), metric=metric)(*level, None, pos + 0.01, batch)
    assert not any(mixes_sheets(*level) for level in descend((x, pos, batch)))


def with_hooks(layer, *level):
    with layer.register_full_backward_hook(lambda *_: None):
        return layer(*level)


def under_autocast(layer, x, pos, batch):
    with torch.autocast(pos.device.type, torch.bfloat16):
        pos = pos[torch.arange(len(pos), device=pos.device)]
    return layer(x, pos, batch)


def compiled(layer, *level, **options):
    torch.compiler.reset()
    return torch.compile(layer, backend="aot_eager", **options)(*level)


ROUTES = {
    "clone": lambda layer, x, pos, batch: layer(x, pos.clone(), batch),
    "mask": lambda layer, x, pos, batch: layer(x, pos[batch == 0], batch),
    "hooks": with_hooks,
    "autocast": under_autocast,
    "reentrant checkpoint": lambda *call: checkpoint(*call, use_reentrant=True),
    "checkpoint": lambda *call: checkpoint(*call, use_reentrant=False),
    "compiled whole": lambda *call: compiled(*call, fullgraph=True),
    "compiled with breaks": compiled,
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.usefixtures("dynamic_shapes")
def test_outputs_and_gradients_are_those_on_the_given_surface(sheets, route):
    x, pos, batch = sheets
    surface = Surface.from_points(pos, k=6)
    shapes = [(3.0, 2), (8.0, 4), (16.0, 4)]
    layers = [GeodesicSAModule(0.25, r, MLP([width + 3, 4, 4])) for r, width in shapes]
    layers = torch.nn.ModuleList(layers).to(pos.device).eval()

    def outcome(call):
        layers.zero_grad()
        leaf = pos.clone().requires_grad_()
        level = layers[0](x, leaf, batch, surface)
        for layer in layers[1:]:
            level = call(layer, *level)
        level[0].square().sum().backward()
        return level[0], leaf.grad, [parameter.grad for parameter in layers.parameters()]

    expected = outcome(lambda layer, x, pos, batch: layer(x, pos + 0, batch, surface))
    torch.testing.assert_close(outcome(ROUTES[route]), expected)
    rebuilt = outcome(lambda layer, x, pos, batch: layer(x, pos + 0, batch))
    assert not torch.allclose(rebuilt[0], expected[0])


@pytest.mark.parametrize("find_unused", [False, True])
def test_tracked_points_go_into_and_come_out_of_ddp(sheets, find_unused):
    x, pos, batch = (tensor.cpu() for tensor in sheets)
    pos = one_piece(pos).track(pos)
    layer = GeodesicSAModule(0.25, 5.0, MLP([5, 4])).eval()
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        parallel = DistributedDataParallel(layer, find_unused_parameters=find_unused)
        found = parallel(x, pos, batch)
        found[0].sum().backward()
    finally:
        torch.distributed.destroy_process_group()
    assert found[1].surface is pos.surface
    assert torch.equal(found[0], layer(x, pos + 0, batch, pos.surface)[0])


class Stack(torch.nn.Sequential):
    def forward(self, x, pos, batch):
        for layer in self:
            x, pos, batch = layer(x, pos.clone(), batch)
        return x, pos + 0, batch


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_stack_keeps_the_sheets_apart(sheets, strict):
    program = torch.export.export(
        Stack(*map(abstraction, (5.0, 8.0, 16.0))).eval(), sheets, strict=strict
    )
    assert not mixes_sheets(*program.module()(*sheets))
