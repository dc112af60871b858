"""Inputs of many kinds. A quarter of the points are queries, and a ball holds about 30 points."""

import math
from typing import NamedTuple

import torch
from inputs import torus


class Case(NamedTuple):
    x: torch.Tensor
    r: float
    batch: torch.Tensor | None = None
    queries_every: int = 4


def radius_at(density):
    return math.sqrt(30 / (math.pi * density))


def one_cloud(points):
    return Case(torus(points), radius_at(points / 12))


def batch_of(sizes):
    """Each is scaled to one point per unit of area, so that one radius suits all."""
    x = torch.cat([torus(size, seed) * math.sqrt(size / 12) for seed, size in enumerate(sizes)])
    return Case(x, radius_at(1), torch.repeat_interleave(torch.tensor(sizes)))


def square(points, dim=3):
    u, v = torch.rand(2, points, generator=torch.Generator().manual_seed(0))
    return torch.stack([u, v, 0.1 * (6 * u).sin()][:dim], dim=1)


def uneven():
    """Ground seen from a scanner: the density falls 10,000 times from the middle to the rim."""
    u, v = square(50_000, 2).t()
    distance = 100**u
    x = torch.stack([distance * (6.2832 * v).cos(), distance * (6.2832 * v).sin(), u.sin()], dim=1)
    return Case(x, radius_at(50_000 / (2 * math.pi * math.log(100) * 10**2)))


def lattice():
    """The integer points on a cube's faces, where nearly all distances tie."""
    x = torch.cartesian_prod(*[torch.arange(92.0)] * 3)
    return Case(x[((x == 0) | (x == 91)).any(dim=1)], radius_at(1))


def scan():
    """Line after line, the lines six times as far apart as their points."""
    u, v = torch.cartesian_prod(6 * torch.arange(91.0), torch.arange(550.0)).t()
    x = torch.stack([u, v, 20 * (v / 90).sin()], dim=1) + 0.1 * square(len(u))
    return Case(x, radius_at(1 / 6))


CASES = {
    "100 points": lambda: one_cloud(100),
    "2,000 clouds of 30": lambda: batch_of([30] * 2000),
    "ragged, 10 to 100,000": lambda: batch_of([10, 30_000, 100, 100_000, 1000, 30, 10_000]),
    "100,000": lambda: one_cloud(100_000),
    "1,000,000": lambda: one_cloud(1_000_000),
    "uneven density": uneven,
    "lattice": lattice,
    "scan order": scan,
    "2-D": lambda: Case(square(50_000, 2), radius_at(50_000)),
    "float64": lambda: Case(torus(50_000).double(), radius_at(50_000 / 12)),
    "radius over all 5,000": lambda: Case(torus(5000), 10.0),
    "16 queries on 1,000,000": lambda: one_cloud(1_000_000)._replace(queries_every=62_500),
}
