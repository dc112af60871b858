"""Ten times the input should cost about ten times the time, also where a plain search is quadratic.

Run with ``-s`` to see the figures. They are for one thread.
"""

import pytest
import torch
from measure import seconds

import torch_geodesic as tg
from torch_geodesic import Surface, euclidean

SMALL = 20_000
# Quadratic growth is a hundredfold. The larger input also outgrows the caches.
MOST = 50


def sphere(n):
    return torch.nn.functional.normalize(
        torch.randn(n, 3, generator=torch.Generator().manual_seed(n))
    )


def check_growth(case, call_for):
    torch.set_num_threads(1)
    small, large = (seconds(call_for(n)) for n in (SMALL, 10 * SMALL))
    print(f"\n| {case} | {small * 1e3:.1f} ms | {large * 1e3:.1f} ms | {large / small:.1f} |")
    assert large < MOST * small


def with_copies(case, n):
    """The surface's nodes, the arguments and the keywords. Half of the points are zeros."""
    real = sphere(n // 2)
    x, r = torch.cat([real, torch.zeros_like(real)]), 12 / n**0.5
    few = x[n // 2 - 64 :]
    name, _, variant = case.partition(" ")
    return {
        "radius": (x, (x, x, r), {"select": variant}),
        "radius_graph": (x, (x, r), {"select": variant}),
        "fps": (x, (x[1:], None, 0.9), {"method": variant}),
        "knn": (x, (x, x, 16), {}),
        "knn from copies": (real, (real, x, 16), {}),
        "knn to copies": (few, (few, 0.3 * real, 16), {}),
        "knn_graph": (x, (x, 16), {}),
        "knn_interpolate": (x, (x[::4], x[::4], x), {}),
    }[case if name == "knn" else name]


@pytest.mark.parametrize("metric", ["geodesic", "euclidean"])
@pytest.mark.parametrize(
    "case",
    [
        *(
            f"{name} {select}"
            for name in ("radius", "radius_graph")
            for select in ("uniform", "nearest", "first")
        ),
        *("knn", "knn from copies", "knn to copies", "knn_graph", "knn_interpolate"),
        *("fps farthest", "fps kmeans++"),
    ],
)
def test_copies(metric, case):
    def call_for(n):
        name, (nodes, args, options) = case.split()[0], with_copies(case, n)
        if metric == "euclidean":
            return lambda: getattr(euclidean, name)(*args, **options)
        surface = Surface.from_points(nodes)
        return lambda: getattr(tg, f"geodesic_{name}")(*args, surface=surface, **options)

    check_growth(f"{metric} {case}, half of the points copies", call_for)


@pytest.mark.parametrize(
    ("k", "return_distance", "offset"),
    [(1, False, 0), (1, True, 0), (3, False, 0.001), (16, False, 0)],
)
def test_knn_to_a_few(k, return_distance, offset):
    def call_for(n):
        x = sphere(n)
        y, options = x + offset, {"surface": Surface.from_points(x)}
        return lambda: tg.geodesic_knn(x[:64], y, k, return_distance=return_distance, **options)

    check_growth(f"geodesic_knn to 64 points, {k=}, {return_distance=}, {offset=}", call_for)


def test_knn_to_points_that_leave_most_of_the_surface_bare():
    def call_for(n):
        y = sphere(n)
        x, surface = y[y[:, 0] > 0.8], Surface.from_points(y)
        return lambda: tg.geodesic_knn(x, y, 3, surface=surface)

    check_growth("geodesic_knn to a tenth of the surface", call_for)
