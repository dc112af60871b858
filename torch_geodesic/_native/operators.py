"""Registers the operators as ``torch.ops.torch_geodesic.*``, each beside its fake kernel.

Every check on tensors runs inside an operator, so that ``torch.compile`` traces a call whole and
the same ``ValueError`` comes out of compiled code. A ``surface`` is the list of its five tensors,
or empty. ``tracked`` says that it came with the points, whose examples may since have been
renumbered. None of these operators carries a gradient.
"""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import cpu, cuda, eager, validate
from .edges import graph_from_edges
from .matching import match_examples
from .records import (
    CloudOptions,
    Graph,
    Kind,
    Loop,
    OffSurfaceError,
    Points,
    Sampling,
    Search,
    Select,
    fetch,
)
from .validate import surface as soundness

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


def _measure(
    run: Callable[[ModuleType, Any], Any],
    sides: Sequence[Points],
    batch_size: int | None,
    geodesic: bool,
    surface: Sequence[Tensor],
    tracked: bool,
    dense: int = 0,
) -> Any:
    """``run(backend, scene)``. A row off the surface, whenever it is found, gets its error."""
    sides, graph = validate.conform(sides, Graph(*surface) if surface else None)
    backend = _backend(sides[0].pos)
    try:
        metric = (graph or CloudOptions()) if geodesic else None
        return run(backend, backend.prepare(sides, batch_size, metric, dense))
    except OffSurfaceError as error:
        if not tracked or graph is None:
            raise validate.off_surface(sides[dense], *error.args) from None
    if (graph := match_examples(graph, sides[dense])) is None:
        raise validate.off_tracked_surface(sides[dense])
    return _measure(run, sides, batch_size, geodesic, graph, False, dense)


def _own_copy(graph: Graph) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    # A surface must not move with the caller's tensor, or a stale one could not be recognised.
    return soundness.vouch_for(graph._replace(pos=graph.pos.clone(), ptr=graph.ptr.clone()))[:]


def _from_points(
    pos: Tensor, batch: Tensor | None, k: int, normal: Tensor | None, max_length: float
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    side = validate.conform_cloud(pos, batch)
    sides = [side]
    if normal is not None:
        validate.same_device(pos=pos, normal=normal)
        if normal.shape != side.pos.shape:
            raise ValueError(
                f"'normal' must have the shape of 'pos', {list(pos.shape)}, got "
                f"{list(normal.shape)}"
            )
        normal = torch.nn.functional.normalize(normal.double(), eps=1e-300)
        normal = normal.to(side.pos.dtype).contiguous()
        sides.append(Points(normal, None, "normal", "batch", is_position=False))
    neighbors = CloudOptions(k, max_length, normal)
    return _own_copy(_backend(pos).prepare(sides, None, neighbors, 0).graph)


def _from_edges(
    pos: Tensor, batch: Tensor | None, edge_index: Tensor, length: Tensor | None
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    side = validate.conform_cloud(pos, batch)
    return _own_copy(graph_from_edges(_backend(pos), side, edge_index, length))


def _fake_surface(pos: Tensor, *_: Any) -> tuple[Tensor, ...]:
    dtype, edges = validate.working_dtype([pos]), _unknown_size()
    return (
        pos.new_empty(pos.size(0), pos.size(1) if pos.dim() > 1 else 1, dtype=dtype),
        pos.new_empty(_unknown_size(), dtype=torch.long),
        pos.new_empty(pos.size(0) + 1, dtype=torch.long),
        pos.new_empty(edges, dtype=torch.int32),
        pos.new_empty(edges, dtype=dtype),
    )


from_points = _register(_from_points, _fake_surface)
from_edges = _register(_from_edges, _fake_surface)


def _are_nodes(side: Points, graph: Graph) -> bool:
    """A search that goes nowhere still has to find each point in its example."""
    backend, rule = _backend(side.pos), Search(1e-30, 1, Select.NEAREST, Loop.KEEP, Kind.BALL)
    try:
        backend.search(backend.prepare([side], None, graph, 0), rule, False, False)
    except OffSurfaceError:
        return False
    return True


def _surface_for(
    pos: Tensor, batch: Tensor | None, surface: Sequence[Tensor]
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    own = validate.conform_cloud(pos, batch)
    backend, graph = _backend(pos), None
    if (own.pos.size(1), pos.device) == (surface[0].size(1), surface[0].device):
        (side,), given = validate.conform([own], Graph(*surface))
        assert given is not None
        graph = given if _are_nodes(side, given) else match_examples(given, side)
    graph = graph or backend.prepare([own], None, CloudOptions(), 0).graph
    graph = validate.graph_in(validate.working_dtype([pos, surface[0]]), graph)
    return soundness.vouch_for(Graph(*(tensor.clone() for tensor in graph)))[:]


def _fake_surface_for(pos: Tensor, _: Any, surface: Sequence[Tensor]) -> tuple[Tensor, ...]:
    dtype = validate.working_dtype([pos, surface[0]])
    return _fake_surface(pos.new_empty(_unknown_size(), *pos.shape[1:], dtype=dtype))


_surface_for_op = _register(_surface_for, _fake_surface_for)


def surface_for(pos: Tensor, batch: Tensor | None, surface: Sequence[Tensor]) -> Sequence[Tensor]:
    """``surface`` if the points are nodes of it, and otherwise an estimate from them."""
    if eager.is_unobserved(pos, surface[0]) and torch.equal(pos, surface[0]):
        return surface  # An operator has to return a copy.
    return _surface_for_op(pos, batch, surface)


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
    kind: int,
    with_distance: bool,
    flip: bool,
    tracked: bool,
) -> tuple[Tensor, Tensor]:
    interpolate = kind == Kind.INTERPOLATION
    if y is None:
        sides = [Points(x, batch_x, "x", "batch")]
    else:
        prefix = "pos_" if interpolate else ""
        sides = [
            Points(x, batch_x, f"{prefix}x", "batch_x"),
            Points(y, batch_y, f"{prefix}y", "batch_y"),
        ]
    if interpolate and not with_distance:
        raise ValueError("interpolation returns its weights as the distances")
    rule = Search(radius, cap, Select(select), Loop(loop), Kind(kind))

    def run(backend: ModuleType, scene: Any) -> tuple[Tensor, Tensor]:
        return backend.search(scene, rule, with_distance, flip)

    return _measure(run, sides, batch_size, geodesic, surface, tracked, interpolate)


def _fake_search(
    x: Tensor, y: Tensor | None, surface: Sequence[Tensor], *options: Any
) -> tuple[Tensor, Tensor]:
    dtype = validate.working_dtype([x, x if y is None else y, *surface[:1]])
    pairs, with_distance = _unknown_size(), options[-3]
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
    rule: Search,
    with_distance: bool,
    flip: bool,
    tracked: bool,
) -> tuple[Tensor, Any]:
    """Pairs as rows (query, point) or the ``flip`` of that, and their distances if asked.

    ``rule`` has the fields of :class:`Search`. No ``y`` makes it a graph.
    """
    is_wide = not surface or surface[0].itemsize > 2
    if batch_size is None and is_wide and eager.is_unobserved(x, y, batch_x, batch_y):
        queries, batch = (x, batch_x) if y is None else (y, batch_y)
        found = cpu.search_as_given(
            x, queries, surface, batch_x, batch, geodesic, rule, with_distance, flip
        )
        if found is not None:
            return found
    x, y = x.detach(), None if y is None else y.detach()
    given = x, y, surface, batch_x, batch_y, batch_size, geodesic
    return _search_op(
        *given, rule.radius, rule.cap, *map(int, rule[2:]), with_distance, flip, tracked
    )


def _sample(
    x: Tensor,
    surface: Sequence[Tensor],
    batch: Tensor | None,
    batch_size: int | None,
    geodesic: bool,
    ratio: float,
    ratios: Tensor | None,
    num_samples: Tensor | None,
    weighted: bool,
    random_start: bool,
    same_stream: bool,
    seed: Tensor,
    tracked: bool,
) -> Tensor:
    """``ratios`` or ``num_samples``, for all examples or for each, replace ``ratio``."""

    def run(backend: ModuleType, scene: Any) -> Tensor:
        sizes = scene.clouds[0].ptr.diff()
        if num_samples is not None:
            counts = validate.indices(num_samples, "num_samples")
            counts = torch.minimum(validate.per_example(counts, sizes, "num_samples"), sizes)
        elif ratios is not None:
            counts = _share_of(sizes, validate.per_example(validate.ratios(ratios), sizes, "ratio"))
        else:
            counts = _share_of(sizes, ratio)
        out_ptr = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
        total, least = fetch(torch.stack([out_ptr[-1], counts.min()]))
        if least < 0:
            raise ValueError(f"'num_samples' must not be negative, got {least}")
        sampling = Sampling(out_ptr, weighted, random_start, same_stream, int(seed))
        return backend.sample(scene, sampling, total)

    return _measure(run, [Points(x, batch, "x", "batch")], batch_size, geodesic, surface, tracked)


def _share_of(sizes: Tensor, ratio: Tensor | float) -> Tensor:
    # The tolerance covers the ratio's own rounding, which may have been to float32.
    single = ratio.float() if isinstance(ratio, Tensor) else float(np.float32(ratio))
    exact, tolerance = sizes.double() * ratio, (single == ratio) * 2**-24 + 2**-40
    return (exact - (exact * tolerance).clamp_(max=0.125)).ceil_().long()


sample = _register(_sample, lambda x, *_: x.new_empty(_unknown_size(), dtype=torch.long))


def _distance(source: Tensor, surface: Sequence[Tensor], limit: float) -> Tensor:
    graph = validate.graph_in(
        validate.working_dtype(surface[:1]), soundness.checked(Graph(*surface))
    )
    validate.same_device(surface=graph.pos, source=source)
    if source.dim() != 1:
        raise ValueError(f"'source' must be node indices of shape [S], got {list(source.shape)}")
    source = validate.indices(source, "source")
    largest = graph.ptr.diff().amax(dim=0, keepdim=True)
    low, high, width = fetch(torch.cat([validate.bounds(source), largest]))
    validate.in_range(low, high, len(graph.pos), "source")
    return _backend(source).distance(graph, source, limit, width)


def _fake_distance(source: Tensor, surface: Sequence[Tensor], _: float) -> Tensor:
    dtype = validate.working_dtype(surface[:1])
    return source.new_empty(source.size(0), _unknown_size(), dtype=dtype)


distance = _register(_distance, _fake_distance)
