"""Registers the operators as ``torch.ops.torch_geodesic.*``, each beside its fake kernel.

Every check on tensors runs inside an operator, so that ``torch.compile`` traces a call whole and
the same ``ValueError`` comes out of compiled code. A ``surface`` is the list of its five tensors,
or empty. None of these operators carries a gradient.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import checks, cpu, cuda, eager, launcher, soundness
from .edges import graph_from_edges
from .records import Graph, Neighbors, OffSurfaceError, Sampling, Search, Side

_library = torch.library.Library("torch_geodesic", "DEF")


def _register(kernel: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    # The low-level route costs a fraction of `torch.library.custom_op` on each call.
    name = kernel.__name__.lstrip("_")
    schema = torch.library.infer_schema(kernel, mutates_args=(), op_name=name)
    _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    # At a graph break the operator runs eagerly, and Dynamo must not then trace into it.
    _library.impl(name, torch.compiler.disable(kernel), "CompositeExplicitAutograd")
    torch.library.register_fake(f"torch_geodesic::{name}", fake, lib=_library)
    return getattr(torch.ops.torch_geodesic, name).default


def _unknown_size() -> Any:
    return torch.library.get_ctx().new_dynamic_size()


def _backend(tensor: Tensor) -> ModuleType:
    if tensor.is_cpu:
        return cpu
    if tensor.is_cuda:
        return cuda
    raise ValueError(f"there are no kernels for {tensor.device}; move the points to cpu or cuda")


@contextmanager
def _prepared(
    sides: Sequence[Side],
    batch_size: int | None,
    geodesic: bool,
    surface: Sequence[Tensor],
    dense: int = 0,
) -> Iterator[tuple[ModuleType, Any]]:
    """The back end and its scene. A row off the surface, whenever it is found, gets its error."""
    sides, graph = checks.conform(sides, Graph(*surface) if surface else None)
    backend = _backend(sides[0].pos)
    try:
        metric = (graph or Neighbors()) if geodesic else None
        yield backend, backend.prepare(sides, batch_size, metric, dense)
    except OffSurfaceError as error:
        raise checks.off_surface(sides[dense], *error.args) from None


def _own_copy(graph: Graph) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    # A surface must not move with the caller's tensor, or a stale one could not be recognised.
    return soundness.vouch_for(graph._replace(pos=graph.pos.clone(), ptr=graph.ptr.clone()))[:]


def _from_points(
    pos: Tensor, batch: Tensor | None, k: int, normal: Tensor | None, max_length: float
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    side = checks.conform_cloud(pos, batch)
    sides = [side]
    if normal is not None:
        checks.same_device(pos=pos, normal=normal)
        if normal.shape != side.pos.shape:
            raise ValueError(
                f"'normal' must have the shape of 'pos', {list(pos.shape)}, got "
                f"{list(normal.shape)}"
            )
        normal = torch.nn.functional.normalize(normal.double(), eps=1e-300)
        normal = normal.to(side.pos.dtype).contiguous()
        sides.append(Side(normal, None, "normal", "batch", is_position=False))
    neighbors = Neighbors(k, max_length, normal)
    return _own_copy(_backend(pos).prepare(sides, None, neighbors, 0).graph)


def _from_edges(
    pos: Tensor, batch: Tensor | None, edge_index: Tensor, length: Tensor | None
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    side = checks.conform_cloud(pos, batch)
    return _own_copy(graph_from_edges(_backend(pos), side, edge_index, length))


def _fake_surface(pos: Tensor, *_: Any) -> tuple[Tensor, ...]:
    dtype, edges = checks.working_dtype([pos]), _unknown_size()
    return (
        pos.new_empty(pos.size(0), pos.size(1) if pos.dim() > 1 else 1, dtype=dtype),
        pos.new_empty(_unknown_size(), dtype=torch.long),
        pos.new_empty(pos.size(0) + 1, dtype=torch.long),
        pos.new_empty(edges, dtype=torch.int32),
        pos.new_empty(edges, dtype=dtype),
    )


from_points = _register(_from_points, _fake_surface)
from_edges = _register(_from_edges, _fake_surface)


def _search(
    x: Tensor,
    y: Tensor | None,
    surface: Sequence[Tensor],
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    batch_size: int | None,
    geodesic: bool,
    radius: float,
    cap: int,
    select: int,
    loop: int,
    interpolate: int,
    with_distance: bool,
    flip: bool,
) -> tuple[Tensor, Tensor]:
    if y is None:
        sides = [Side(x, batch_x, "x", "batch")]
    else:
        prefix = "pos_" if interpolate else ""
        sides = [
            Side(x, batch_x, f"{prefix}x", "batch_x"),
            Side(y, batch_y, f"{prefix}y", "batch_y"),
        ]
    if interpolate and not with_distance:
        raise ValueError("interpolation returns its weights as the distances")
    rule = Search(radius, cap, select, loop, interpolate)
    with _prepared(sides, batch_size, geodesic, surface, interpolate) as (backend, scene):
        return backend.search(scene, rule, with_distance, flip)


def _fake_search(
    x: Tensor, y: Tensor | None, surface: Sequence[Tensor], *options: Any
) -> tuple[Tensor, Tensor]:
    dtype = checks.working_dtype([x, x if y is None else y, *surface[:1]])
    pairs, with_distance = _unknown_size(), options[-2]
    return (
        x.new_empty(2, pairs, dtype=torch.long),
        x.new_empty(pairs if with_distance else 0, dtype=dtype),
    )


_search_op = _register(_search, _fake_search)


def search(
    x: Tensor,
    y: Tensor | None,
    surface: Sequence[Tensor],
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    batch_size: int | None,
    geodesic: bool,
    rule: tuple[float, int, int, int, int],
    with_distance: bool,
    flip: bool,
) -> tuple[Tensor, Any]:
    """Pairs as rows (query, point) or the ``flip`` of that, and their distances if asked.

    ``rule`` has the fields of :class:`Search`. No ``y`` makes it a graph.
    """
    if batch_size is None and eager.is_unobserved(x, y, batch_x, batch_y):
        queries, batch = (x, batch_x) if y is None else (y, batch_y)
        found = cpu.search_as_given(
            x, queries, surface, batch_x, batch, geodesic, rule, with_distance, flip
        )
        if found is not None:
            return found
    x, y = x.detach(), None if y is None else y.detach()
    given = x, y, surface, batch_x, batch_y, batch_size, geodesic
    return _search_op(*given, *rule, with_distance, flip)


def _sample(
    x: Tensor,
    surface: Sequence[Tensor],
    batch: Tensor | None,
    batch_size: int | None,
    geodesic: bool,
    ratio: float,
    num_samples: Tensor | None,
    weighted: bool,
    random_start: bool,
    same_stream: bool,
    seed: Tensor,
) -> Tensor:
    sides = [Side(x, batch, "x", "batch")]
    with _prepared(sides, batch_size, geodesic, surface) as (backend, scene):
        sizes = scene.clouds[0].ptr.diff()
        if num_samples is None:
            # The tolerance covers the ratio's own rounding, which may have been to float32.
            exact = sizes.double() * ratio
            tolerance = 2**-24 if float(np.float32(ratio)) == ratio else 2**-40
            counts = (exact - (exact * tolerance).clamp_(max=0.125)).ceil_().long()
        else:
            counts = torch.minimum(checks.sample_counts(num_samples, sizes), sizes)
        out_ptr = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
        total, least = launcher.fetch(torch.stack([out_ptr[-1], counts.min()]))
        if least < 0:
            raise ValueError(f"'num_samples' must not be negative, got {least}")
        sampling = Sampling(out_ptr, weighted, random_start, same_stream, int(seed))
        return backend.sample(scene, sampling, total)


sample = _register(_sample, lambda x, *_: x.new_empty(_unknown_size(), dtype=torch.long))


def _distance(source: Tensor, surface: Sequence[Tensor], limit: float) -> Tensor:
    graph = checks.graph_in(surface[0].dtype, soundness.checked(Graph(*surface)))
    checks.same_device(surface=graph.pos, source=source)
    if source.dim() != 1:
        raise ValueError(f"'source' must be node indices of shape [S], got {list(source.shape)}")
    source = checks.indices(source, "source")
    largest = graph.ptr.diff().amax(dim=0, keepdim=True)
    low, high, width = launcher.fetch(torch.cat([checks.bounds(source), largest]))
    checks.in_range(low, high, len(graph.pos), "source")
    return _backend(source).distance(graph, source, limit, width)


distance = _register(
    _distance, lambda source, surface, _: surface[0].new_empty(source.size(0), _unknown_size())
)
