"""The CPU back end. ``cuda.py`` has the same functions."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from .checks import count_examples, offsets
from .records import Cloud, Graph, Neighbors, OffSurfaceError, Sampling, Search, Side, export


def _widest_extension() -> ModuleType:
    # torch has asked the processor already, and lets ATEN_CPU_CAPABILITY lower the answer.
    capability = torch.backends.cpu.get_cpu_capability().lower()
    name = capability if capability in ("avx2", "avx512") else "baseline"
    return import_module(f"._cpu_{name}", __package__)


_kernels = _widest_extension()


def _run(name: str, *args: Any) -> Any:
    # OpenMP's own setting does not reach a new Python thread, so the count is passed.
    return getattr(_kernels, name)(*export(args), torch.get_num_threads())


def survey(sides: Sequence[Side], batch_size: int | None, at_least: int = 1) -> list[Cloud]:
    """Checks the values, and gives every side the same number of examples."""
    examples = at_least
    for side in sides:
        last = -1 if len(side.pos) == 0 else 0 if side.batch is None else int(side.batch[-1])
        faults = _run("inspect", side.pos, side.batch)
        examples = max(examples, count_examples(side, faults, last, batch_size))
    return [Cloud(side.pos, offsets(side, examples)) for side in sides]


def survey_and_build(
    sides: Sequence[Side], batch_size: int | None, dense: int, neighbors: Neighbors
) -> tuple[list[Cloud], Graph]:
    """:func:`survey`, and a surface on ``sides[dense]``."""
    clouds = survey(sides, batch_size)
    pos, ptr = clouds[dense]
    rowptr = ptr.new_empty(len(pos) + 1)
    edges: list[Tensor] = []

    def allocate(size: int) -> Any:
        edges.extend([ptr.new_empty(size, dtype=torch.int32), pos.new_empty(size)])
        return export(tuple(edges))

    k, max_length, normal = neighbors
    _run("neighbor_graph", clouds[dense], normal, k, max_length, rowptr, allocate)
    return clouds, Graph(pos, ptr, rowptr, *edges)


def chords(pos: Tensor, source: Tensor, target: Tensor) -> Tensor:
    out = pos.new_empty(len(source))
    _run("chords", pos, source, target, out)
    return out


def search(
    graph: Graph | None, points: Cloud, queries: Cloud, rule: Search, with_distance: bool
) -> tuple[Tensor, Tensor]:
    out: list[Tensor] = []

    def allocate(size: int) -> Any:
        out.extend([points.ptr.new_empty(2, size), points.pos.new_empty(size * with_distance)])
        return export((*out[0].unbind(), out[1]))

    if (row := _run("search", graph, points, queries, rule, with_distance, allocate)) >= 0:
        raise OffSurfaceError(row)
    return out[0], out[1]


def sample(graph: Graph | None, points: Cloud, sampling: Sampling) -> Tensor:
    out = points.ptr.new_empty(int(sampling.out_ptr[-1]))
    if (row := _run("sample", graph, points, sampling, out)) >= 0:
        raise OffSurfaceError(row)
    return out


def distance(graph: Graph, source: Tensor, limit: float, width: int) -> Tensor:
    out = graph.pos.new_empty(len(source), width)
    _run("distance", graph, source, limit, out)
    return out
