"""The CPU back end. ``cuda.py`` has the same functions."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import checks
from .records import (
    Cloud,
    Graph,
    Neighbors,
    OffSurfaceError,
    Sampling,
    Search,
    Side,
    export,
    with_examples,
)


def _widest_extension() -> ModuleType:
    # torch has asked the processor already, and lets ATEN_CPU_CAPABILITY lower the answer.
    capability = torch.backends.cpu.get_cpu_capability().lower()
    name = capability if capability in ("avx2", "avx512") else "baseline"
    try:
        return import_module(f"._cpu_{name}", __package__)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"torch_geodesic was imported from {Path(__file__).parents[1]}, which has no compiled "
            "kernels; run `pip install -e .` beside that folder, or start Python somewhere else"
        ) from error


_kernels = _widest_extension()


def _run(name: str, *args: Any) -> Any:
    # OpenMP's own setting does not reach a new Python thread, so the count is passed.
    return getattr(_kernels, name)(*export(args), torch.get_num_threads())


class Scene(NamedTuple):
    clouds: list[Cloud]
    graph: Graph | None


def prepare(
    sides: Sequence[Side], batch_size: int | None, surface: Graph | Neighbors | None, dense: int
) -> Scene:
    """Checks the values, and gives the sides and the surface the same number of examples.

    Given :class:`Neighbors`, it builds the surface on ``sides[dense]``.
    """
    examples = len(surface.ptr) - 1 if isinstance(surface, Graph) else 1
    for side in sides:
        last = -1 if len(side.pos) == 0 else 0 if side.batch is None else int(side.batch[-1])
        faults = _run("inspect", side.pos, side.batch)
        examples = max(examples, checks.count_examples(side, faults, last, batch_size))
    clouds = [Cloud(side.pos, _offsets(side, examples)) for side in sides]
    if isinstance(surface, Neighbors):
        return Scene(clouds, _neighbor_graph(clouds[dense], surface))
    return Scene(clouds, surface and surface._replace(ptr=with_examples(surface.ptr, examples)))


def _offsets(side: Side, examples: int) -> Tensor:
    numbers = torch.arange(examples + 1, device="cpu")
    if side.batch is None:
        return numbers.clamp_(max=1).mul_(len(side.pos))
    return torch.searchsorted(side.batch, numbers)


def _neighbor_graph(cloud: Cloud, neighbors: Neighbors) -> Graph:
    pos, ptr = cloud
    rowptr = ptr.new_empty(len(pos) + 1)
    edges: list[Tensor] = []

    def allocate(size: int) -> Any:
        edges.extend([ptr.new_empty(size, dtype=torch.int32), pos.new_empty(size)])
        return export(tuple(edges))

    k, max_length, normal = neighbors
    _run("neighbor_graph", cloud, normal, k, max_length, rowptr, allocate)
    return Graph(pos, ptr, rowptr, *edges)


def chords(pos: Tensor, source: Tensor, target: Tensor) -> Tensor:
    out = pos.new_empty(len(source))
    _run("chords", pos, source, target, out)
    return out


def search(scene: Scene, rule: Search, with_distance: bool) -> tuple[Tensor, Tensor]:
    graph, points, queries = scene.graph, scene.clouds[0], scene.clouds[-1]
    if rule.interpolate:
        checks.has_sources(int(checks.first_without_source(points, queries)))
    out: list[Tensor] = []

    def allocate(size: int) -> Any:
        out.extend([points.ptr.new_empty(2, size), points.pos.new_empty(size * with_distance)])
        return export((*out[0].unbind(), out[1]))

    if (row := _run("search", graph, points, queries, rule, with_distance, allocate)) >= 0:
        raise OffSurfaceError(row)
    return out[0], out[1]


def sample(scene: Scene, sampling: Sampling, total: int) -> Tensor:
    out = sampling.out_ptr.new_empty(total)
    if (row := _run("sample", scene.graph, scene.clouds[0], sampling, out)) >= 0:
        raise OffSurfaceError(row)
    return out


def distance(graph: Graph, source: Tensor, limit: float, width: int) -> Tensor:
    out = graph.pos.new_empty(len(source), width)
    _run("distance", graph, source, limit, out)
    return out
