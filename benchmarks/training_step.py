"""The networks of PyG's two PointNet++ examples, from our layers or from PyG's on torch-cluster."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch_cluster
import torch_scatter
from inputs import clouds
from measure import Memory, memory_now
from torch.nn import Module, ModuleList
from torch_geometric.nn import MLP, PointNetConv, aggr

import torch_geodesic as tg

CAP = 64


class Task(NamedTuple):
    clouds: int
    points: int
    features: int
    first_ratio: float
    classes: int
    per_point: bool


TASKS = {
    "classification": Task(32, 1024, 0, 0.5, 40, per_point=False),
    "segmentation": Task(12, 2048, 3, 0.2, 50, per_point=True),
}


class ScatterMax(aggr.Aggregation):
    """PyG uses torch-scatter's maximum on CUDA only. This uses it on the CPU too."""

    def forward(self, x, index=None, ptr=None, dim_size=None, dim=-2):
        return torch_scatter.scatter_max(x, index, dim, dim_size=dim_size)[0]


class ClusterLocal(Module):
    def __init__(self, maximum, ratio, r, nn, cap):
        super().__init__()
        self.ratio, self.r, self.cap = ratio, r, cap
        self.conv = PointNetConv(nn, add_self_loops=False, aggr=maximum())

    def forward(self, x, pos, batch):
        kept = torch_cluster.fps(pos, batch, self.ratio)
        centres, centre_batch = pos[kept], batch[kept]
        pairs = torch_cluster.radius(pos, centres, self.r, batch, centre_batch, self.cap)
        return self.conv((x, None), (pos, centres), pairs.flip(0)), centres, centre_batch


class ClusterGlobal(Module):
    def __init__(self, maximum, nn):
        super().__init__()
        self.maximum, self.nn = maximum(), nn

    def forward(self, x, pos, batch):
        pooled = self.maximum(self.nn(torch.hstack([x, pos])), batch)
        return pooled, pos.new_zeros(len(pooled), 3), torch.arange(len(pooled), device=pos.device)


class ClusterUp(Module):
    def __init__(self, k, nn):
        super().__init__()
        self.k, self.nn = k, nn

    def forward(self, x, pos, batch, fine_x, fine_pos, fine_batch):
        mean = cluster_interpolate(x, pos, fine_pos, batch, fine_batch, self.k)
        return self.nn(torch.hstack([mean, fine_x])), fine_pos, fine_batch


def cluster_interpolate(features, pos_x, pos_y, batch_x, batch_y, k=3):
    target, source = torch_cluster.knn(pos_x, pos_y, k, batch_x, batch_y)
    weight = (pos_x[source] - pos_y[target]).square().sum(1, keepdim=True).clamp(1e-16).reciprocal()
    total = torch_scatter.scatter_add(weight, target, 0)
    return torch_scatter.scatter_add(features[source] * weight, target, 0) / total


class Layers(NamedTuple):
    local: Callable
    pool: Callable
    up: Callable


def our_layers(metric):
    local, up = (partial(layer, metric=metric) for layer in (tg.GeodesicSAModule, tg.FPModule))
    return Layers(local, tg.GlobalSAModule, up)


def cluster_layers(maximum):
    return Layers(partial(ClusterLocal, maximum), partial(ClusterGlobal, maximum), ClusterUp)


CONTENDERS = {
    "torch_geodesic": our_layers("geodesic"),
    # A geodesic ball holds fewer points. This contender has as many pairs as the baselines.
    "torch_geodesic_euclidean": our_layers("euclidean"),
    "pyg": cluster_layers(aggr.MaxAggregation),
    "pyg_torch_scatter": cluster_layers(ScatterMax),
}


class Net(Module):
    def __init__(self, layers, task):
        super().__init__()
        self.down = ModuleList(
            [
                layers.local(task.first_ratio, 0.2, MLP([task.features + 3, 64, 64, 128]), CAP),
                layers.local(0.25, 0.4, MLP([128 + 3, 128, 128, 256]), CAP),
                layers.pool(MLP([256 + 3, 256, 512, 1024])),
            ]
        )
        self.up, head = ModuleList(), [1024, 512, 256]
        if task.per_point:
            self.up.append(layers.up(1, MLP([1024 + 256, 256, 256])))
            self.up.append(layers.up(3, MLP([256 + 128, 256, 128])))
            self.up.append(layers.up(3, MLP([128 + task.features, 128, 128, 128])))
            head = [128, 128, 128]
        self.head = MLP([*head, task.classes], dropout=0.5, norm=None)

    def forward(self, *level):
        skips = []
        for layer in self.down:
            skips.append(level)
            level = layer(*level)
        for layer in self.up:
            level = layer(*level, *skips.pop())
        return self.head(level[0])


def training_step(contender, task, data, device):
    """A call that runs the searches, both passes and Adam once, and returns the loss."""
    torch.manual_seed(0)
    pos = clouds(data, task.points)[: task.clouds].reshape(-1, 3).to(device)
    batch = torch.arange(task.clouds, device=device).repeat_interleave(task.points)
    x = torch.randn(len(pos), task.features, device=device) if task.features else None
    y = torch.randint(task.classes, (len(pos) if task.per_point else task.clouds,), device=device)
    net = Net(CONTENDERS[contender], task).to(device)
    optimizer = torch.optim.Adam(net.parameters())

    def step():
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(net(x, pos, batch), y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def memory_of_steps(contender, task, data, device, threads):
    """In a fresh process: the memory before the first step, and the peak over three."""
    torch.set_num_threads(threads)
    step = training_step(contender, task, data, device)
    idle = memory_now(device).idle
    for _ in range(3):
        step()
    return Memory(idle, memory_now(device).peak)
