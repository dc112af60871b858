"""One cloud of each size, with a quarter of its points as queries and about 30 points a ball."""

import math

import pytest
import torch_cluster
from inputs import torus

from torch_geodesic import Surface, geodesic_radius


@pytest.mark.parametrize("contender", ["torch_geodesic", "torch_cluster"])
@pytest.mark.parametrize("form", ["surface given", "bare"])
@pytest.mark.parametrize("points", [100, 10_000, 1_000_000])
def test_one_cloud(race, points, form, contender):
    x = torus(points)
    y, r = x[::4].contiguous(), math.sqrt(30 * 12 / (math.pi * points))
    surface = None if form == "bare" else Surface.from_points(x)
    calls = {
        "torch_geodesic": lambda: geodesic_radius(x, y, r, surface=surface),
        "torch_cluster": lambda: torch_cluster.radius(x, y, r),
    }
    case = f"geodesic_radius, {form}, one cloud of {points:,}"
    race(case, contender, calls[contender], rounds=3 if points > 10_000 else 101)
