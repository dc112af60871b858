"""The launches of radius, kNN and interpolation."""

import torch
from torch import Tensor

from .. import validate
from ..records import Cloud, Kind, Loop, Search, Select
from .inputs import Inputs
from .records import SPAN_COUNT_BITS, Pass, Results, Status
from .tree import build_tree

# Up to this cap a search runs once, into padded rows. Above it, it runs once to count and once to
# fill, so that memory follows the output.
_WIDEST_PADDING = 128
_NEAREST_NODE = Search(float("inf"), 1, Select.NEAREST, Loop.BIPARTITE, Kind.KNN)
_ONE_PASS = Pass()


class _Search:
    """With a surface given, an ordinary search is queued whole, and so waits only once."""

    def __init__(self, inputs: Inputs, rule: Search, with_distance: bool) -> None:
        self.inputs, self.rule, self.with_distance = inputs, rule, with_distance
        self.rows = inputs.queued[-1].rows

    def new_results(self, room: int | None, stride: int = 0) -> Results:
        run = self.inputs.run
        point = None if room is None else run.empty(room, torch.int32)
        distance = run.empty(room) if room is not None and self.with_distance else None
        sizes, bits = run.empty(self.rows, torch.long), self.rows.bit_length() - SPAN_COUNT_BITS
        return Results(sizes, None, stride, point, distance, self.inputs.status, max(0, bits))

    def along_surface(self, results: Results, largest: int, part: Pass = _ONE_PASS) -> None:
        inputs = self.inputs
        points, queries = inputs.queued[0], inputs.queued[-1]
        query_node = None if queries.differs is None else queries.node
        args = points.cloud, inputs.at_nodes, queries.cloud, self.rows, query_node, self.rule
        inputs.run("geodesic_search", inputs.surface, *args, largest, results, part)

    def euclidean(self, results: Results, largest: int) -> None:
        """On a surface, it serves interpolation's targets that have reached no source."""
        inputs, queries = self.inputs, self.inputs.queued[-1]
        only = None if inputs.surface is None else results.sizes == 0
        tree = build_tree(inputs.run, inputs.queued[0].cloud, queries.cloud)
        args = queries.cloud, self.rows, only, queries.differs, self.rule
        inputs.run("euclidean_search", tree, *args, largest, results)

    def run(self, results: Results, largest: int, part: Pass = _ONE_PASS) -> None:
        if self.inputs.surface is not None:
            self.along_surface(results, largest, part)
        if self.inputs.surface is None or self.rule.kind == Kind.INTERPOLATION:
            self.euclidean(results, largest)

    def count(self) -> tuple[Results, Status]:
        """Rows that can be padded are also filled."""
        inputs, rule, graph = self.inputs, self.rule, self.inputs.surface
        points = inputs.queued[0].rows
        if graph is not None and (stride := min(rule.cap, points)) <= _WIDEST_PADDING:
            results = self.new_results(self.rows * stride, stride)
            deferred = inputs.run.empty(self.rows, torch.int32)
            self.along_surface(results, max(points, graph.pos.size(0)), Pass(deferred))
            status = inputs.wait()
            is_current = results.totals is inputs.status
            if is_current and not (status.reports[0].misses or status.reports[1].misses):
                if status.deferred or (status.missing and rule.kind == Kind.INTERPOLATION):
                    self.run(results, status.largest, Pass(deferred, resumes=True))
                    status = inputs.fetch()
                return results, status
            inputs.status.zero_()
        largest = inputs.wait().largest
        _snap_to_nodes(inputs)
        stride = min(rule.cap, largest)
        results = self.new_results(
            self.rows * stride if stride <= _WIDEST_PADDING else None, stride
        )
        self.run(results, largest)
        return results, inputs.fetch()


def _snap_to_nodes(inputs: Inputs) -> None:
    """Gives the rows that are off the surface their nearest node."""
    run, graph, status = inputs.run, inputs.surface, inputs.wait()
    for each, report in zip(inputs.queued, status.reports, strict=False):
        if report.misses and graph is not None and each.node is not None:
            tree = build_tree(run, Cloud(graph.pos, graph.ptr), each.cloud)
            results = Results(run.empty(each.rows, torch.long), None, 1, each.node, None)
            args = each.cloud, each.rows, each.node < 0, None, _NEAREST_NODE, status.largest
            run("euclidean_search", tree, *args, results)
            if each is inputs.queued[0]:
                run("link", inputs.at_nodes, each.rows, len(graph.pos))


def _quotas(rule: Search, points: Cloud, queries: Cloud) -> Tensor:
    """``Search::quota`` of ``csrc/common/views.h`` for each query."""
    quotas = points.ptr.diff().sub_(int(rule.loop == Loop.DROP)).clamp_(0, rule.cap)
    return quotas.repeat_interleave(queries.ptr.diff(), output_size=len(queries.pos))


def find_pairs(
    inputs: Inputs, rule: Search, with_distance: bool, flip: bool
) -> tuple[Tensor, Tensor]:
    job = _Search(inputs, rule, with_distance)
    results, status = job.count()
    if status.unserved:
        validate.has_sources(2**31 - 1 - status.unserved)
    run, largest = inputs.run, inputs.wait().largest
    points, queries = inputs.queued[0].cloud, inputs.queued[-1].cloud
    unreached = status.missing if rule.kind == Kind.KNN else 0
    pairs = status.pairs + unreached
    if results.point is None:
        sizes = _quotas(rule, points, queries) if unreached else results.sizes
        results = job.new_results(pairs)._replace(start=sizes.cumsum(0) - sizes)
        job.run(results._replace(totals=None), largest)
    if unreached:
        run("fill_up", build_tree(run, points, queries), queries, job.rows, rule, largest, results)
    out, distance = run.empty((2, pairs), torch.long), run.empty(pairs * with_distance)
    run("compact", results, job.rows, pairs, flip, rule.kind == Kind.INTERPOLATION, out, distance)
    return out, distance
