"""The CPU back end. ``cuda.py`` has the same functions, less two that only spare the CPU time."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from . import fork, memory, validate
from .records import (
    Cloud,
    CloudOptions,
    Graph,
    Kind,
    OffSurfaceError,
    Points,
    Sampling,
    Search,
    export,
    with_examples,
)
from .validate import surface as soundness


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
fork.guard(_kernels)
fork.guard(torch._C)  # The checks and conversions around a kernel run on torch's threads.
_LONG = torch.empty(0, dtype=torch.long, device="cpu")
# With more, the time in Python no longer shows.
_FEW_COORDINATES = 5000


def run(name: str, *args: Any) -> Any:
    # OpenMP's own setting does not reach a new Python thread, so the count is passed.
    return getattr(_kernels, name)(*export(args), torch.get_num_threads())


class Scene(NamedTuple):
    clouds: list[Cloud]
    graph: Graph | None


def prepare(
    sides: Sequence[Points],
    batch_size: int | None,
    surface: Graph | CloudOptions | None,
    dense: int,
) -> Scene:
    """Checks the values, and gives the sides and the surface the same number of examples.

    Given :class:`CloudOptions`, it builds the surface on ``sides[dense]``.
    """
    examples = len(surface.ptr) - 1 if isinstance(surface, Graph) else 1
    faults = [run("inspect", side.pos, side.batch) for side in sides]
    for side, found in zip(sides, faults, strict=True):
        last = -1 if len(side.pos) == 0 else 0 if side.batch is None else int(side.batch[-1])
        examples = max(examples, validate.count_examples(side, found, last, batch_size))
    if any(faults):  # Only kHuge has not raised by now.
        validate.comparable(sides)
    clouds = [Cloud(side.pos, _offsets(side, examples)) for side in sides]
    if isinstance(surface, CloudOptions):
        return Scene(clouds, _neighbor_graph(clouds[dense], surface))
    return Scene(clouds, surface and surface._replace(ptr=with_examples(surface.ptr, examples)))


def _offsets(side: Points, examples: int) -> Tensor:
    numbers = torch.arange(examples + 1, device="cpu")
    if side.batch is None:
        return numbers.clamp_(max=1).mul_(len(side.pos))
    return torch.searchsorted(side.batch, numbers)


class _Edges:
    """Allocates a surface's edges when the kernel knows their number."""

    def __init__(self, pos: Tensor) -> None:
        self.pos = pos

    def __call__(self, size: int) -> Any:
        self.tensors = self.pos.new_empty(size, dtype=torch.int32), self.pos.new_empty(size)
        return export(self.tensors)

    def most(self) -> int:
        # An edge is held twice: as it is found, and in the output.
        return memory.available() // (4 + 3 * self.pos.itemsize)


def _neighbor_graph(cloud: Cloud, neighbors: CloudOptions) -> Graph:
    (pos, ptr), (k, max_length, normal) = cloud, neighbors
    rowptr, edges = ptr.new_empty(len(pos) + 1), _Edges(pos)
    try:
        run("neighbor_graph", cloud, normal, k, max_length, rowptr, edges)
    except MemoryError:
        raise memory.exhausted("the surface's edges", "lower 'k' or use fewer points") from None
    return Graph(pos, ptr, rowptr, *edges.tensors)


def chords(pos: Tensor, source: Tensor, target: Tensor) -> Tensor:
    out = pos.new_empty(len(source))
    run("chords", pos, source, target, out)
    return out


class _Pairs:
    """Allocates the results of a search when the kernel knows their number."""

    pairs: Tensor | None = None
    distance: Tensor | None = None

    def __init__(self, dtype: torch.dtype, with_distance: bool) -> None:
        self.dtype, self.with_distance = dtype, with_distance

    def __call__(self, size: int) -> Any:
        self.pairs = _LONG.new_empty((2, size))
        if not self.with_distance:
            return to_dlpack(self.pairs), None
        self.distance = _LONG.new_empty(size, dtype=self.dtype)
        return to_dlpack(self.pairs), to_dlpack(self.distance)

    def most(self) -> int:
        return memory.available() // (16 + self.dtype.itemsize * (3 if self.with_distance else 1))


def search(scene: Scene, rule: Search, with_distance: bool, flip: bool) -> tuple[Tensor, Tensor]:
    graph, points, queries = scene.graph, scene.clouds[0], scene.clouds[-1]
    if rule.kind == Kind.INTERPOLATION:
        validate.has_sources(int(validate.first_without_source(points, queries)))
    out = _Pairs(points.pos.dtype, with_distance)
    try:
        row = run("search", graph, points, queries, rule, with_distance, flip, out)
    except MemoryError:
        remedy = "lower 'r', 'max_num_neighbors' or 'k', or search for fewer queries at a time"
        raise memory.exhausted("the pairs", remedy) from None
    if row >= 0:
        raise OffSurfaceError(row)
    assert out.pairs is not None
    return out.pairs, points.pos.new_empty(0) if out.distance is None else out.distance


def _is_like(x: Tensor, pos: Tensor, length: Tensor) -> bool:
    return pos.is_cpu and pos.dtype == length.dtype == x.dtype


@torch.compiler.disable
def search_as_given(
    x: Tensor,
    y: Tensor,
    surface: Sequence[Tensor],
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    geodesic: bool,
    rule: Search,
    with_distance: bool,
    flip: bool,
) -> tuple[Tensor, Tensor | None] | None:
    """A small search with no step in Python; ``None`` for input that needs one or has a fault."""
    if x.numel() + y.numel() > _FEW_COORDINATES or x.is_neg() or y.is_neg():
        return None
    if surface and not (soundness.is_known(surface) and _is_like(x, surface[0], surface[4])):
        return None
    out = _Pairs(x.dtype, with_distance)
    _kernels.search_as_given(
        tuple(map(to_dlpack, surface)) or None,
        geodesic and not surface,
        to_dlpack(x),
        None if batch_x is None else to_dlpack(batch_x),
        to_dlpack(y),
        None if batch_y is None else to_dlpack(batch_y),
        rule,
        with_distance,
        flip,
        out,
        torch.get_num_threads(),
    )
    return None if out.pairs is None else (out.pairs, out.distance)


def sample(scene: Scene, sampling: Sampling, total: int) -> Tensor:
    out = sampling.out_ptr.new_empty(total)
    if (row := run("sample", scene.graph, scene.clouds[0], sampling, out)) >= 0:
        raise OffSurfaceError(row)
    return out


def distance(graph: Graph, source: Tensor, limit: float, width: int) -> Tensor:
    size = len(source) * width * graph.pos.itemsize
    if size > 64 << 20 and size > memory.available():  # Asking takes as long as a small call.
        raise memory.exhausted(f"{len(source)} x {width} distances", "take fewer sources at a time")
    out = graph.pos.new_empty(len(source), width)
    run("distance", graph, source, limit, out)
    return out


def scatter_sum(x: Tensor, source: Tensor, target: Tensor, weight: Tensor, targets: int) -> Tensor:
    """``weighted_sum`` of unsorted pairs, which a GPU sorts instead."""
    if not source.shape == target.shape == weight.shape:
        raise ValueError("'source', 'target' and 'weight' must have one entry for each pair")
    validate.all_in_range(source, len(x), "source")
    validate.all_in_range(target, targets, "target")
    out = x.new_zeros(targets, x.size(1))
    run("scatter_sum", *(t.contiguous().resolve_neg() for t in (x, source, target, weight)), out)
    return out
