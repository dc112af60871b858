"""Batches of 32 different clouds in the unit sphere, with queries chosen as PointNet++ does."""

from functools import cache
from typing import NamedTuple

import h5py
import numpy as np
import torch

from torch_geodesic import euclidean
from torch_geodesic.datasets import GeneratedParts, ShapeNetPart

CLOUDS = 32
SCAN_RADII = {"kitti": 0.8, "sunrgbd": 0.2, "bunny": 0.005, "tree": 0.4}  # In metres.


class Setting(NamedTuple):
    points: int
    queries: int
    r: float

    def __str__(self):
        return "/".join(map(str, self))


SETTINGS = [Setting(1024, 256, 0.2), Setting(2048, 512, 0.2), Setting(2048, 128, 0.4)]


class Batch(NamedTuple):
    x: torch.Tensor
    y: torch.Tensor
    batch_x: torch.Tensor
    batch_y: torch.Tensor


@cache
def clouds(data, points):
    """``[32, points, 3]``: ModelNet40 shapes for 1,024 points, ShapeNetPart cars for 2,048."""
    if data is None:
        shapes = GeneratedParts(split="test", num_shapes=CLOUDS // 4, num_points=points)
        pos = torch.stack([shape.pos for shape in shapes])
    elif points == 1024:
        with h5py.File(data / "modelnet40_hdf5/ply_data_test0.h5") as file:
            pos = torch.tensor(file["data"][::64, :points][:CLOUDS]).float()
    else:
        cars = ShapeNetPart(data / "shapenetpart_cars.zip")
        pos = torch.stack([cars[i].pos[:points] for i in range(CLOUDS)])
    pos = pos - pos.mean(dim=1, keepdim=True)
    return pos / pos.norm(dim=2).amax(dim=1).view(-1, 1, 1)


def batch_for(data, setting, device="cpu"):
    x = clouds(data, setting.points).view(-1, 3)
    batch = torch.arange(CLOUDS).repeat_interleave(setting.points)
    chosen = euclidean.fps(x, batch, num_samples=setting.queries, random_start=False)
    return Batch(*(tensor.to(device) for tensor in (x, x[chosen], batch, batch[chosen])))


def scan(data, name):
    """A raw scan, in the sensor's order."""
    with np.load(data / "scans.zip") as archive:
        return torch.tensor(archive[name])


def torus(points, seed=0):
    """One large cloud, with an area of about 12."""
    around, across = torch.rand(2, points, generator=torch.Generator().manual_seed(seed)) * 6.2832
    ring = 1 + 0.3 * across.cos()
    return torch.stack([ring * around.cos(), ring * around.sin(), 0.3 * across.sin()], dim=1)
