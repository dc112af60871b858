"""The launches of each operator."""

from typing import NamedTuple

import torch
from torch import Tensor

from .. import validate
from ..records import Cloud, Graph, Kind, Loop, Sampling, Search, Select, fetch
from .inputs import Scene, compare, grow_tree
from .launcher import Launcher

# Up to this cap a search runs once, into padded rows. Above it, it runs once to count and once to
# fill, so that memory follows the output.
_WIDEST_PADDING = 128
_NEAREST_NODE = Search(float("inf"), 1, Select.NEAREST, Loop.BIPARTITE, Kind.KNN)


class _Results(NamedTuple):
    """``Results`` of ``csrc/cuda/kernels.h``."""

    sizes: Tensor
    start: Tensor | None
    stride: int
    point: Tensor | None
    distance: Tensor | None


def _nodes_of(scene: Scene, side: int) -> Tensor | None:
    """Gives the rows that are off the surface their nearest node."""
    run, cloud, node = scene.run, scene.clouds[side], scene.nodes[side]
    if scene.graph is not None and node is not None and scene.any_off[side]:
        tree = grow_tree(run, Cloud(*scene.graph[:2]), cloud)
        results = _Results(run.zeros(len(node)), None, 1, node, None)
        args = cloud, len(node), node < 0, None, _NEAREST_NODE, scene.largest, results
        run("euclidean_search", tree, *args)
    return node


def _residents(scene: Scene, graph: Graph) -> tuple[Tensor | None, ...]:
    run, node = scene.run, _nodes_of(scene, 0)
    if node is None:
        return None, None, None
    head, following = run.empty(len(graph.pos), torch.int32), torch.empty_like(node)
    run("link", node, len(node), len(head), head, following)
    return node, head, following


def _quotas(rule: Search, points: Cloud, queries: Cloud) -> Tensor:
    """``Search::quota`` of ``csrc/common/views.h`` for each query."""
    quotas = points.ptr.diff().sub_(int(rule.loop == Loop.DROP)).clamp_(0, rule.cap)
    return quotas.repeat_interleave(queries.ptr.diff(), output_size=len(queries.pos))


def chords(pos: Tensor, source: Tensor, target: Tensor) -> Tensor:
    out = pos.new_empty(len(source))
    Launcher(pos)("chords", Cloud(pos, source.new_empty(1)), source, target, len(out), out)
    return out


def search(scene: Scene, rule: Search, with_distance: bool, flip: bool) -> tuple[Tensor, Tensor]:
    run, graph, points, queries = scene.run, scene.graph, scene.clouds[0], scene.clouds[-1]
    rows, options = len(queries.pos), (rule, scene.largest)
    if graph is not None:
        residents = _residents(scene, graph)
        query_node = _nodes_of(scene, 1) if queries is not points else residents[0]
    if graph is None or rule.kind == Kind.INTERPOLATION:
        tree = grow_tree(run, points, queries)
        seeds_by_nearest = queries is not points and rule.select == Select.UNIFORM
        differs = compare(run, points, queries) if seeds_by_nearest else None

    def find(start: Tensor | None, stride: int, room: int | None) -> _Results:
        point = None if room is None else run.empty(room, torch.int32)
        distance = run.empty(room) if room is not None and with_distance else None
        results = _Results(run.zeros(rows), start, stride, point, distance)
        if graph is not None:
            args = points, residents, queries, rows, query_node
            run("geodesic_search", graph, *args, *options, results)
        if graph is None or rule.kind == Kind.INTERPOLATION:
            only = None if graph is None else results.sizes == 0
            run("euclidean_search", tree, queries, rows, only, differs, *options, results)
        return results

    stride = min(rule.cap, scene.largest)
    padded = stride <= _WIDEST_PADDING
    results = find(None, stride, rows * stride if padded else None)
    fills = graph is not None and rule.kind == Kind.KNN
    sizes = _quotas(rule, points, queries) if fills else results.sizes
    ends = sizes.cumsum(0)
    wanted = [ends[-1:] if rows else run.zeros(1)]
    if rule.kind == Kind.INTERPOLATION:
        wanted.append(validate.first_without_source(points, queries))
    if fills:
        wanted.append(results.sizes.sum(dim=0, keepdim=True))
    pairs, *more = fetch(torch.cat(wanted) if len(wanted) > 1 else wanted[0])
    if rule.kind == Kind.INTERPOLATION:
        validate.has_sources(*more)
    if not padded:
        results = find(ends - sizes, 0, pairs)
    if fills and more[0] < pairs:
        run("fill_up", grow_tree(run, points, queries), queries, rows, *options, results)
    out, distance = run.empty((2, pairs), torch.long), run.empty(pairs * with_distance)
    run("compact", results, ends, rows, pairs, out, distance)
    if rule.kind == Kind.INTERPOLATION:
        run("weigh", ends, rows, distance)
    return out.flip(0) if flip else out, distance


def sample(scene: Scene, sampling: Sampling, total: int) -> Tensor:
    run, graph, (points,) = scene.run, scene.graph, scene.clouds
    out = run.empty(total, torch.long)
    if graph is None:
        run("euclidean_sample", grow_tree(run, points), sampling, scene.largest, out)
    else:
        args = points, len(points.pos), _residents(scene, graph), sampling, scene.largest, out
        run("geodesic_sample", graph, len(graph.pos), *args)
    return out


def distance(graph: Graph, source: Tensor, limit: float, width: int) -> Tensor:
    out = graph.pos.new_full((len(source), width), torch.inf)
    Launcher(out)("distance", graph, source, len(source), limit, out, width)
    return out
