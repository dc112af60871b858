"""Kernels trust a surface's contents, so one that no builder made, or that was changed, is checked.

The check costs about as much as a search. A graph that has passed it, or that comes from a builder,
is therefore remembered for as long as its tensors live and are not written to.
"""

import weakref
from collections.abc import Sequence

import torch
from torch import Tensor

from ..records import MAX_SIZE, Graph, fetch

_FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
# By the id of `col`: the graph's stamp, and references whose callbacks drop the entry.
_sound: dict[int, tuple[object, list[weakref.ref[Tensor]]]] = {}


def _stamp(graph: Sequence[Tensor]) -> object:
    try:
        return [(id(tensor), tensor._version) for tensor in graph]
    except RuntimeError:  # A tensor made under `inference_mode` does not count its writes.
        return [(id(tensor), tensor.is_inference() or tensor._version) for tensor in graph]


def vouch_for(graph: Graph) -> Graph:
    key, entries = id(graph.col), _sound  # At exit, callbacks can outlive this module's names.
    watches = [weakref.ref(tensor, lambda _: entries.pop(key, None)) for tensor in graph]
    _sound[key] = _stamp(graph), watches
    return graph


def is_known(graph: Sequence[Tensor]) -> bool:
    entry = _sound.get(id(graph[3]))
    return entry is not None and entry[0] == _stamp(graph)


def checked(graph: Graph) -> Graph:
    """``graph`` with contiguous tensors, or a ``ValueError``."""
    if not is_known(graph):
        if fault := _fault_of_layout(graph) or _fault_of_edges(graph):
            raise ValueError(
                f"the tensors of 'surface' do not belong together: {fault}; make it with a "
                "Surface.from_* method and leave its tensors unchanged"
            )
        plain = Graph(*(tensor.contiguous().resolve_neg() for tensor in graph))
        return vouch_for(plain)
    return graph


def _fault_of_layout(graph: Graph) -> str | None:
    pos, ptr, rowptr, col, length = graph
    if any(tensor.device != pos.device for tensor in graph):
        return "they are on several devices"
    if not {pos.dtype, length.dtype} <= _FLOATS or (ptr.dtype, rowptr.dtype, col.dtype) != (
        torch.long,
        torch.long,
        torch.int32,
    ):
        return "one has the wrong dtype"
    if (
        [tensor.dim() for tensor in graph] != [2, 1, 1, 1, 1]
        or not (len(pos) <= MAX_SIZE and pos.size(1) > 0 and len(ptr) > 1)
        or (len(rowptr), len(length)) != (len(pos) + 1, len(col))
    ):
        return "their shapes do not match"

    def divides(offsets: Tensor, total: int) -> Tensor:
        return (offsets[0] == 0) & (offsets[-1] == total) & (offsets[1:] >= offsets[:-1]).all()

    holds = {
        "'ptr' does not divide the nodes": divides(ptr, len(pos)),
        "'rowptr' does not divide the edges": divides(rowptr, len(col)),
        "a coordinate is NaN or infinite": pos.isfinite().all(),
        "a length is negative or NaN": (length >= 0).all(),
    }
    return _first_broken(holds)


def _fault_of_edges(graph: Graph) -> str | None:
    pos, ptr, rowptr, col, length = graph
    row = torch.repeat_interleave(rowptr.diff(), output_size=len(col))
    example = torch.repeat_interleave(ptr.diff(), output_size=len(pos)).index_select(0, row)
    inside = (ptr.index_select(0, example) <= col) & (col < ptr[1:].index_select(0, example))
    # The terms of an edge and of its reverse cancel, also where int64 wraps round.
    bits = length.detach().double().contiguous().view(torch.long)
    balance = ((row - col) * (row * col + 1) * ((bits ^ (bits >> 29)) | 1)).sum()
    holds = {
        "an edge leaves its example": inside.all(),
        "an edge lacks a reverse of the same length": balance == 0,
    }
    return _first_broken(holds)


def _first_broken(holds: dict[str, Tensor]) -> str | None:
    found = fetch(torch.stack(list(holds.values())))
    return next((fault for fault, is_kept in zip(holds, found, strict=True) if not is_kept), None)
