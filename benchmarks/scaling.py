"""Time and memory as one cloud grows at equal ball size. Draws docs/scaling.png. Linux only.

python benchmarks/scaling.py
"""

from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import torch
import torch_cluster
from measure import THREADS, memory_now, seconds
from untuned_inputs import one_cloud

import torch_geodesic as tg
from torch_geodesic.plot import panels

SIZES = [100, 1000, 10_000, 100_000, 1_000_000]
MOST_TIME, MOST_MEMORY, MOST_BYTES = 13, 11, 1e9


def calls(points):
    x, r, *_ = one_cloud(points)
    y, surface = x[::4].contiguous(), tg.Surface.from_points(x)
    return {
        "geodesic_radius, surface given": lambda: tg.geodesic_radius(x, y, r, surface=surface),
        "geodesic_radius, bare": lambda: tg.geodesic_radius(x, y, r),
        "geodesic_knn, surface given": lambda: tg.geodesic_knn(x, y, 16, surface=surface),
        "Surface.from_points": lambda: tg.Surface.from_points(x),
        "geodesic_fps, surface given": lambda: tg.geodesic_fps(x, ratio=0.25, surface=surface),
        "torch-cluster radius": lambda: torch_cluster.radius(x, y, r),
        "torch-cluster fps": lambda: torch_cluster.fps(x, ratio=0.25),
    }


def peak_bytes(points):
    """In a fresh process: the most that a bare search holds, its input and output included."""
    torch.set_num_threads(THREADS)
    tg.geodesic_radius(*[one_cloud(3000).x] * 2, 0.1)  # Loads the code and starts the threads.
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak of importing.
    idle = memory_now(torch.device("cpu")).idle
    x, r, *_ = one_cloud(points)
    tg.geodesic_radius(x, x[::4], r)
    return memory_now(torch.device("cpu")).peak - idle


def draw(times):
    figure, (axes,) = panels(1, 2)
    figure.set_size_inches(9, 3.6)
    for ax, operator in zip(axes, ["radius", "fps"], strict=True):
        for name in filter(lambda name: operator in name, times):
            style = {"color": "grey"} if name.startswith("torch-cluster") else {}
            milliseconds = [1e3 * value for value in times[name].values()]
            ax.loglog(list(times[name]), milliseconds, marker="o", label=name, **style)
        ax.set(xlabel="points", ylabel="ms")
        ax.grid(alpha=0.3)
        ax.legend()
    figure.savefig(Path(__file__).parents[1] / "docs/scaling.png", dpi=110)


def verdict(value, most):
    return f"at most {most:g}: {'met' if value <= most else 'MISSED'}"


if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    times = {}
    for points in SIZES:
        for name, call in calls(points).items():
            if name != "torch-cluster fps" or points <= 100_000:  # It is quadratic.
                repeats = [seconds(call) for _ in range(1 if "cluster" in name else 3)]
                times.setdefault(name, {})[points] = sorted(repeats)[len(repeats) // 2]
    draw(times)
    for name, by_size in times.items():
        growth = [large / small for small, large in pairwise(by_size.values())]
        steps = ", ".join(f"{1e3 * value:.3g}" for value in by_size.values())
        target = "" if "cluster" in name else f" ({verdict(max(growth), MOST_TIME)})"
        print(f"{name}: {steps} ms; times {', '.join(f'{g:.1f}' for g in growth)}{target}")

    peaks = []
    for points in SIZES[-2:]:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            peaks.append(fresh.submit(peak_bytes, points).result())
    small, large = peaks
    print(f"bare radius: {small / 1e6:.0f} to {large / 1e6:.0f} MB ({verdict(large, MOST_BYTES)}),")
    print(f"  {large / small:.1f} times ({verdict(large / small, MOST_MEMORY)})")
