"""Reads the edges of the first stored format, which version 0.2 wrote into users' caches.

- ``surface_edge_index [2, E]``: each edge, in one direction or both.
- ``surface_edge_stretch [E]``: its length over the straight distance between its ends, or 1 where
  that is 0.
"""

from collections.abc import Callable, Sequence

from torch import Tensor
from torch_geometric.data import Data

from .._native import operators, validate
from .._native.mesh import chords, graph_from_stored_v1

KEYS = ("surface_edge_index", "surface_edge_stretch")


def read(
    data: Data, pos: Tensor, batch: Tensor | None, stale: Callable[[str], Exception]
) -> Sequence[Tensor]:
    """``pos`` and ``batch`` are as ``validate`` leaves them, and ``stale`` words an error."""
    edge_index, stretch = (data[key].detach() for key in KEYS)
    validate.same_device(pos=pos, surface_edge_index=edge_index, surface_edge_stretch=stretch)
    if stretch.dim() != 1 or stretch.is_complex() or edge_index.shape != (2, len(stretch)):
        raise stale("has edges and stretches that do not match")
    edge_index = validate.indices(edge_index, "surface_edge_index")
    if graph := graph_from_stored_v1(pos, batch, edge_index, stretch):
        return graph
    validate.all_in_range(edge_index, len(pos), "surface_edge_index")
    return operators.from_edges(pos, batch, edge_index, stretch * chords(pos, edge_index))
