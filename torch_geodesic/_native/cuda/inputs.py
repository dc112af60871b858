"""The first stage of every CUDA operator: all that can be queued before it must wait.

Sizes are not known yet, so the examples get a generous bound, and input is not yet known to be
sound, so a kernel that finds a fault stops the later ones. One wait then fetches everything.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from .. import validate
from ..records import Cloud, CloudOptions, Graph, OffSurfaceError, Points, fetch, with_examples
from .launcher import Launcher

# This, `Report` and `Tree` mirror csrc/cuda/kernels.h.
EXTENT_SIZE = 7


class Report(NamedTuple):
    faults: int
    examples: int
    largest: int
    differs: int
    misses: int


class Tree(NamedTuple):
    cloud: Cloud
    rows: int
    extents: Tensor
    keys: Tensor
    order: Tensor
    coordinates: Tensor
    boxes: Tensor


class Scene(NamedTuple):
    clouds: list[Cloud]
    graph: Graph | None
    run: Launcher
    largest: int
    # For each cloud, its rows' nodes (-1 off the surface), or None where row i is node i.
    nodes: list[Tensor | None]
    any_off: list[bool]


def grow_tree(
    run: Launcher, cloud: Cloud, queries: Cloud | None = None, original: Tensor | None = None
) -> Tree:
    """``queries`` only take part in the choice of scale."""
    rows, dim = cloud.pos.shape
    extents, keys = run.zeros((len(cloud.ptr) - 1, EXTENT_SIZE)), run.empty(rows, torch.long)
    run("extend", cloud, rows, True, extents)
    if queries is not None and queries is not cloud:
        run("extend", queries, len(queries.pos), False, extents)
    run("morton_keys", cloud, rows, extents, original, keys)
    keys, order = keys.sort()
    boxes = run.empty((run.kernels.tree_boxes(rows), 2 * dim))
    tree = Tree(cloud, rows, extents, keys, order, run.empty((rows, dim)), boxes)
    run("plant", tree, original)
    return tree


def compare(run: Launcher, a: Cloud, b: Cloud) -> Tensor:
    """For each example, whether its points differ between the clouds."""
    differs = run.empty(len(a.ptr) - 1, torch.int32)
    run("compare", a, b, len(b.pos), differs)
    return differs


class _Table:
    """Finds points among ``nodes`` by their position."""

    def __init__(self, run: Launcher, nodes: Cloud) -> None:
        self.run, self.nodes = run, nodes
        self.cells = run.empty(2 << len(nodes.pos).bit_length(), torch.int32)
        run("tabulate", nodes, len(nodes.pos), self.cells, len(self.cells))

    def locate(self, points: Cloud, report: Tensor | None) -> Tensor:
        """Without a report, every row gets the lowest coincident node."""
        rows, cells = len(points.pos), self.cells
        differs = None if report is None else compare(self.run, self.nodes, points)
        node = self.run.empty(rows, torch.int32)
        self.run("locate", self.nodes, cells, len(cells), points, rows, differs, node, report)
        return node


class _Build:
    """A surface on a bare cloud: counted before the wait and filled in after it."""

    def __init__(
        self, run: Launcher, table: _Table, neighbors: CloudOptions, total: Tensor
    ) -> None:
        self.run = run
        self.original = table.locate(table.nodes, None)
        self.tree = tree = grow_tree(run, table.nodes, original=self.original)
        k, max_length, normal = neighbors
        normals = normal, None if normal is None else run.empty(tree.rows)
        if normal is not None:
            run("measure_roughness", tree, normals)
        if run.kernels.uses_tangent_rule(k, tree.cloud.pos.size(1)):
            shape = run.kernels.most_chosen, tree.rows
            chosen = run.empty(shape, torch.int32), run.empty(shape)
            run("choose_tangent_edges", tree, normals, max_length, chosen)
            self.list_edges = partial(run, "list_tangent_edges", tree, chosen)
        else:
            reach = run.empty(tree.rows)
            run("find_reach", tree, normals, k, max_length, reach)
            self.list_edges = partial(run, "list_knn_edges", tree, normals, reach)
        counts = run.empty(tree.rows, torch.long)
        self.list_edges((self.original, counts, None, None))
        self.ends = counts.cumsum(0)
        if tree.rows:
            total.copy_(self.ends[-1])

    def finish(self, count: int) -> Graph:
        run, nodes = self.run, self.tree.rows
        edges, lengths = run.empty(count, torch.long), run.empty(count)
        if count:
            self.list_edges((self.original, self.ends, edges, lengths))
        out = run.empty(nodes + 1, torch.long), run.empty(count, torch.int32), run.empty(count)
        run("unpack_edges", *edges.sort(), lengths, count, nodes, *out)
        return Graph(*self.tree.cloud, *out)


def prepare(
    sides: Sequence[Points],
    batch_size: int | None,
    surface: Graph | CloudOptions | None,
    dense: int,
    room: int | None = None,
) -> Scene:
    run = Launcher(sides[0].pos)
    graph = surface if isinstance(surface, Graph) else None
    examples = max(1, batch_size or 0, 0 if graph is None else len(graph.ptr) - 1)
    if room is None:
        unknown = [len(s.pos) for s in sides if s.batch is not None and batch_size is None]
        room = examples + (0 if not unknown else 1024 if graph else 1024 + max(unknown))

    # A row for each side, then one with the stop flag, the edges and the surface's largest size.
    reports = run.zeros((len(sides) + 1, len(Report._fields)))
    *report_of, totals = reports.unbind()
    clouds = [Cloud(side.pos, run.empty(room + 1, torch.long)) for side in sides]
    for side, cloud, report in zip(sides, clouds, report_of, strict=True):
        run("inspect", cloud, len(cloud.pos), side.batch, report, totals)
    run.stop = totals
    for cloud, report in zip(clouds, report_of, strict=True):
        run("measure", cloud, report)

    nodes: list[Tensor | None] = [None] * len(sides)
    build = None
    if surface is not None:
        on = clouds[dense] if graph is None else Cloud(graph.pos, with_examples(graph.ptr, room))
        table = _Table(run, on)
        if isinstance(surface, CloudOptions):
            build = _Build(run, table, surface, totals[1])
        else:
            run("measure", on, totals)
        for i, side in enumerate(sides):
            if clouds[i] is not on and side.is_position:
                nodes[i] = table.locate(clouds[i], report_of[i])

    *found, (stopped, edges, largest, _, _) = map(Report._make, fetch(reports))
    for side, fields in zip(sides, found, strict=True):
        last = fields.examples - 1
        examples = max(examples, validate.count_examples(side, fields.faults, last, batch_size))
    if any(fields.faults for fields in found):  # Only kHuge has not raised by now.
        validate.comparable(sides)
    if stopped:  # Only with over a thousand more examples than points, or than the surface has.
        return prepare(sides, batch_size, surface, dense, examples)
    if found[dense].misses:
        raise OffSurfaceError(len(sides[dense].pos) - found[dense].misses)
    run.stop = None
    if build is not None:
        graph = build.finish(edges)
    return Scene(
        [cloud._replace(ptr=cloud.ptr[: examples + 1]) for cloud in clouds],
        graph and graph._replace(ptr=with_examples(graph.ptr, examples)),
        run,
        max(largest, *(fields.largest for fields in found)),
        [node if fields.differs else None for node, fields in zip(nodes, found, strict=True)],
        [fields.misses > 0 for fields in found],
    )
