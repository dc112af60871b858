"""The surface of a bare cloud."""

from functools import partial

import torch
from torch import Tensor

from ..records import Cloud, CloudOptions, Graph
from .launcher import Launcher
from .records import Status
from .tree import build_tree


class GraphBuilder:
    """Edges are counted before the call's first wait, and filled in after it."""

    def __init__(
        self, run: Launcher, cloud: Cloud, original: Tensor, options: CloudOptions
    ) -> None:
        self.run, self.original = run, original
        self.tree = tree = build_tree(run, cloud, original=original)
        k, max_length, normal = options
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
            run.status[Status._fields.index("edges")].copy_(self.ends[-1])

    def finish(self, count: int) -> Graph:
        run, nodes = self.run, self.tree.rows
        edges, lengths = run.empty(count, torch.long), run.empty(count)
        if count:
            self.list_edges((self.original, self.ends, edges, lengths))
        out = run.empty(nodes + 1, torch.long), run.empty(count, torch.int32), run.empty(count)
        run("unpack_edges", *edges.sort(), lengths, count, nodes, *out)
        return Graph(*self.tree.cloud, *out)
