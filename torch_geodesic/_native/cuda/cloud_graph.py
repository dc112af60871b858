"""The surface of a bare cloud."""

from functools import partial

import torch
from torch import Tensor

from ..records import Cloud, CloudOptions, Graph
from .launcher import Launcher
from .tree import build_tree

# Up to this many edges, it is cheaper to reserve room for the worst case than to wait for a count.
_MOST_RESERVED = 1 << 25


class GraphBuilder:
    """Counts the edges when it is made. ``most_edges`` is a modest bound on them, if any."""

    def __init__(
        self, run: Launcher, cloud: Cloud, original: Tensor, options: CloudOptions
    ) -> None:
        self.run, self.original = run, original
        self.tree = tree = build_tree(run, cloud, original=original)
        self.most_edges: int | None = None
        k, max_length, normal = options
        normals = normal, None if normal is None else run.empty(tree.rows)
        if normal is not None:
            run("measure_roughness", tree, normals)
        if run.kernels.uses_tangent_rule(k, tree.cloud.pos.size(1)):
            shape = run.kernels.most_chosen, tree.rows
            chosen = run.empty(shape, torch.int32), run.empty(shape)
            run("choose_tangent_edges", tree, normals, max_length, chosen)
            self.list_edges = partial(run, "list_tangent_edges", tree, chosen)
            if (most := 2 * chosen[0].numel()) <= _MOST_RESERVED:
                self.most_edges = most
        else:
            reach = run.empty(tree.rows)
            run("find_reach", tree, normals, k, max_length, reach)
            self.list_edges = partial(run, "list_knn_edges", tree, normals, reach)
        self.degrees = run.zeros(tree.rows + 1)
        self.list_edges((original, self.degrees, None, None, None, run.status))
        self.rowptr = self.degrees.cumsum(0)

    def finish(self, room: int) -> Graph:
        """Each row's edges are in no particular order, which no search depends on."""
        edges = self.rowptr, self.run.empty(room, torch.int32), self.run.empty(room)
        self.list_edges((self.original, self.degrees, *edges, None))
        return Graph(*self.tree.cloud, *edges)


def sort_rows(graph: Graph, edges: int) -> Graph:
    """The graph as the CPU builds it, without the spare room."""
    row = torch.repeat_interleave(graph.rowptr.diff(), output_size=edges)
    order = (row << 32 | graph.col[:edges]).argsort()
    return graph._replace(col=graph.col[order], length=graph.length[order])
