"""The hierarchy of boxes that Euclidean searches and the graph builders walk."""

import torch
from torch import Tensor

from ..records import Cloud
from .launcher import Launcher
from .records import BOUNDS_SIZE, Tree


def build_tree(
    run: Launcher, cloud: Cloud, queries: Cloud | None = None, original: Tensor | None = None
) -> Tree:
    """``queries`` only take part in the choice of scale."""
    rows, dim = cloud.pos.shape
    bounds, keys = run.zeros((len(cloud.ptr) - 1, BOUNDS_SIZE)), run.empty(rows, torch.long)
    run("find_bounds", cloud, rows, True, bounds)
    if queries is not None and queries is not cloud:
        run("find_bounds", queries, len(queries.pos), False, bounds)
    run("morton_keys", cloud, rows, bounds, original, keys)
    keys, order = keys.sort()
    boxes = run.empty((run.kernels.tree_boxes(rows), 2 * dim))
    tree = Tree(cloud, rows, bounds, keys, order, run.empty((rows, dim)), boxes)
    run("build_tree", tree, original)
    return tree
