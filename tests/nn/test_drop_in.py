"""Networks laid out like PyG's PointNet++ examples train with only their imports changed."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn import Module
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch
from torch_geometric.nn import MLP, PointNetConv, global_max_pool

import torch_geodesic
from torch_geodesic import euclidean
from torch_geodesic.datasets import GeneratedParts


def layers_over(fps, radius, knn_interpolate):
    """Layers as a PyG user writes them, calling the operators just as they call PyG's."""

    class Local(Module):
        def __init__(self, ratio, r, nn):
            super().__init__()
            self.ratio, self.r, self.conv = ratio, r, PointNetConv(nn, add_self_loops=False)

        def forward(self, x, pos, batch):
            kept = fps(pos, batch, ratio=self.ratio)
            pairs = radius(pos, pos[kept], self.r, batch, batch[kept], max_num_neighbors=64)
            return self.conv((x, None), (pos, pos[kept]), pairs.flip(0)), pos[kept], batch[kept]

    class Global(Module):
        def __init__(self, nn):
            super().__init__()
            self.nn = nn

        def forward(self, x, pos, batch):
            pooled = global_max_pool(self.nn(torch.hstack([x, pos])), batch)
            return pooled, pos.new_zeros(len(pooled), 3), batch.unique()

    class Up(Module):
        def __init__(self, k, nn):
            super().__init__()
            self.k, self.nn = k, nn

        def forward(self, x, pos, batch, fine_x, fine_pos, fine_batch):
            spread = knn_interpolate(x, pos, fine_pos, batch, fine_batch, k=self.k)
            return self.nn(torch.hstack([spread, fine_x])), fine_pos, fine_batch

    return SimpleNamespace(Local=Local, Global=Global, Up=Up)


OUR_LAYERS = SimpleNamespace(
    Local=torch_geodesic.GeodesicSAModule,
    Global=torch_geodesic.GlobalSAModule,
    Up=torch_geodesic.FPModule,
)
OUR_OPERATORS = layers_over(
    torch_geodesic.geodesic_fps,
    torch_geodesic.geodesic_radius,
    torch_geodesic.geodesic_knn_interpolate,
)


class Net(Module):
    def __init__(self, layers, segments):
        super().__init__()
        self.down = torch.nn.ModuleList(
            [
                layers.Local(0.5, 0.2, MLP([3 + 3, 16, 16])),
                layers.Local(0.25, 0.4, MLP([16 + 3, 32, 32])),
                layers.Global(MLP([32 + 3, 32, 64])),
            ]
        )
        widths = [(1, 64 + 32), (3, 32 + 16), (3, 32 + 3)] if segments else []
        self.up = torch.nn.ModuleList(layers.Up(k, MLP([width, 32, 32])) for k, width in widths)
        self.head = torch.nn.Linear(32, 16) if segments else torch.nn.Linear(64, 4)

    def forward(self, data):
        levels = [(data.pos, data.pos, data.batch)]
        for layer in self.down:
            levels.append(layer(*levels[-1]))
        level = levels.pop()
        for layer in self.up:
            level = layer(*level, *levels.pop())
        return self.head(level[0])


def shapes(split, device):
    dataset = GeneratedParts(split=split, num_shapes=4, num_points=192)
    return Batch.from_data_list(list(dataset)).to(device)


@pytest.mark.parametrize("layers", [OUR_LAYERS, OUR_OPERATORS], ids=["layers", "operators"])
@pytest.mark.parametrize("target", ["category", "y"], ids=["classification", "segmentation"])
def test_it_learns(device, layers, target):
    train, test = shapes("train", device), shapes("test", device)
    net = Net(layers, segments=target == "y").to(device)
    optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 100)
    for _ in range(100):
        optimizer.zero_grad()
        cross_entropy(net(train), train[target]).backward()
        optimizer.step()
        schedule.step()
    assert (net.eval()(test).argmax(dim=1) == test[target]).float().mean() > 0.7


def test_trained_weights_carry_over_and_the_euclidean_control_is_the_same_network(device):
    def fixed_fps(*args, **kwargs):
        return euclidean.fps(*args, **kwargs, random_start=False)

    theirs = Net(layers_over(fixed_fps, euclidean.radius, euclidean.knn_interpolate), True)
    ours = Net(OUR_LAYERS, True)
    ours.load_state_dict(theirs.state_dict())
    for layer in [*ours.down[:2], *ours.up]:
        layer.metric = "euclidean"
    data = shapes("test", device)
    torch.testing.assert_close(ours.to(device).eval()(data), theirs.to(device).eval()(data))
