"""A surface as three attributes of a PyG ``Data``. Users' caches hold these: never change them.

- ``surface_edge_index [2, E]``: each edge, in one direction or both.
- ``surface_edge_stretch [E]``: its length over the straight distance between its ends, or 1 where
  that is 0. Lengths therefore follow ``pos`` through scaling and rotation.
- ``surface_node [N, 2]``: each node's number within its example, and that example's size. A
  transform that drops or reorders points does the same to these rows, and so gives itself away.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch_geometric.data import Data

from .._native import checks, library
from .._native.mesh import graph_from_stored

KEYS = ("surface_edge_index", "surface_edge_stretch", "surface_node")

# Ends that all but coincide cannot carry a length: rounding `pos` would change it at random.
_MAX_STRETCH, _LEAST_CHORD = 1000, 1e-5


def is_stored(data: Data) -> bool:
    return any(key in data for key in KEYS)


def write(data: Data, ptr: Tensor, edge_index: Tensor, length: Tensor) -> None:
    """Stores edges that are given in both directions, once each."""
    once = edge_index[0] < edge_index[1]
    edge_index, length = edge_index[:, once], length[once]
    chords = _chords(data.pos, edge_index)
    stretch = (length / chords).nan_to_num(nan=1.0, posinf=torch.inf)
    size = data.pos.detach()[edge_index[0]].unsqueeze(-1).flatten(1).abs().amax(dim=1) + length
    kept = (stretch <= _MAX_STRETCH) | (chords > _LEAST_CHORD * size)
    data.surface_edge_index = edge_index[:, kept]
    data.surface_edge_stretch = stretch[kept].to(length.dtype)
    data.surface_node = _numbering(ptr)


def read(data: Data) -> Sequence[Tensor]:
    """The tensors of the stored surface at the present ``pos``."""
    if missing := [key for key in KEYS if key not in data]:
        raise _stale(f"has lost {' and '.join(missing)}")
    edge_index, stretch, numbering = (data[key] for key in KEYS)
    pos, batch, *_ = checks.conform_cloud(data.pos.detach(), data.batch)
    checks.same_device(pos=pos, **{key: data[key] for key in KEYS})
    if numbering.dim() > 0 and len(numbering) != len(pos):
        raise _stale(f"was built on {len(numbering)} points, but 'pos' has {len(pos)}")
    size = torch.tensor([len(pos)])
    if batch is not None:
        size = batch.unique_consecutive(return_counts=True)[1]
    ptr = torch.cat([size.new_zeros(1), size.cumsum(0)]).to(pos.device)
    if not torch.equal(numbering, _numbering(ptr)):
        raise _stale("is stale: points were dropped, repeated or reordered after it was built")
    if stretch.dim() != 1 or stretch.is_complex() or edge_index.shape != (2, len(stretch)):
        raise _stale("has edges and stretches that do not match")
    edge_index = checks.indices(edge_index, "surface_edge_index")
    if graph := graph_from_stored(pos, batch, edge_index, stretch):
        return graph
    checks.all_in_range(edge_index, len(pos), "surface_edge_index")
    return library.from_edges(pos, batch, edge_index, stretch.detach() * _chords(pos, edge_index))


def _chords(pos: Tensor, edge_index: Tensor) -> Tensor:
    """In float64 and summed axis by axis, as in ``csrc/mesh/restore.cpp``."""
    axes = pos.detach().reshape(len(pos), pos.shape[1:].numel()).t().contiguous().double()
    squares = axes.new_zeros(edge_index.size(1))
    for axis in axes:
        offset = axis.index_select(0, edge_index[0]).sub_(axis.index_select(0, edge_index[1]))
        squares += offset.square_()
    return squares.sqrt_()


def _numbering(ptr: Tensor) -> Tensor:
    size = ptr.diff()
    example = torch.repeat_interleave(size)
    node = torch.arange(len(example), device=ptr.device)
    return torch.stack([node - ptr[example], size[example]], dim=1)


def _stale(fault: str) -> ValueError:
    return ValueError(
        f"the surface stored on 'data' {fault}; build it after every transform that chooses "
        "points, or keep all points in 'data' and give the operators a subset with 'surface='"
    )
