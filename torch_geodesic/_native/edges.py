"""From a list of edges to the CSR graph that kernels read."""

from collections.abc import Callable

import torch
from torch import Tensor

from . import checks
from .records import Cloud, Graph


def graph_from_edges(
    chords: Callable[[Tensor, Tensor, Tensor], Tensor],
    cloud: Cloud,
    edge_index: Tensor,
    length: Tensor | None,
) -> Graph:
    """Adds each edge's reverse, drops loops and keeps the shortest of repeated edges."""
    pos, ptr = cloud
    checks.same_device(pos=pos, edge_index=edge_index, length=length)
    if edge_index.dim() != 2 or edge_index.size(0) != 2:
        raise ValueError(
            f"'edge_index' must have shape [2, E], got {list(edge_index.shape)}; transpose a list "
            "of pairs with .t()"
        )
    edge_index = checks.indices(edge_index, "edge_index")
    nodes = len(pos)
    checks.in_range(edge_index, nodes, "edge_index")
    example = torch.bucketize(edge_index, ptr, right=True)
    if not torch.equal(example[0], example[1]):
        raise ValueError(
            "'edge_index' joins nodes of different examples; offset each example's indices by the "
            "number of nodes before it"
        )
    if length is not None:
        if length.shape != edge_index.shape[1:]:
            raise ValueError(
                f"'length' must have one entry for each edge, shape [{edge_index.size(1)}], got "
                f"{list(length.shape)}"
            )
        length = length.to(pos.dtype)
        if not (length >= 0).logical_and_(length < torch.inf).all():
            raise ValueError("'length' must be finite and not negative; leave impassable edges out")

    source, target = edge_index
    # Loops share the key -1, which sorts first. So does one extra entry, so that it is always there.
    keys = torch.cat([source * nodes + target, target * nodes + source])
    keys = torch.cat([keys.masked_fill_((source == target).repeat(2), -1), keys.new_full((1,), -1)])
    keys, inverse = torch.unique(keys, return_inverse=True)
    row = keys[1:].div(max(nodes, 1), rounding_mode="floor")
    col = keys[1:] - row * nodes
    if length is None:
        length = chords(pos, row, col)
    else:
        shortest = length.new_full(keys.shape, torch.inf)
        # abs() turns -0 into 0: kernels order lengths by their bits.
        length = shortest.scatter_reduce_(0, inverse[:-1], length.repeat(2), "amin")[1:].abs()
    rowptr = torch.searchsorted(row, torch.arange(nodes + 1, device=pos.device))
    return Graph(pos, ptr, rowptr, col.int(), length)
