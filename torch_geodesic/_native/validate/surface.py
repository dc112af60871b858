"""Kernels trust a surface's contents, so one that no builder made is checked, once."""

import torch
from torch import Tensor

from ..records import MAX_SIZE, Graph, fetch
from .inputs import working_dtype

_FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}


def graph(given: Graph) -> Graph:
    """A copy of ``given`` as kernels read it, or a ``ValueError``."""
    own = Graph(*(tensor.clone(memory_format=torch.contiguous_format) for tensor in given))
    if fault := _fault_of_layout(own) or _fault_of_edges(own):
        raise ValueError(
            f"the tensors of the surface do not belong together: {fault}; make it with a "
            "Surface.from_* method"
        )
    dtype = working_dtype([own.pos])
    # abs() turns -0 into 0: kernels order lengths by their bits.
    return own._replace(pos=own.pos.to(dtype), length=own.length.to(dtype).abs_())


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
    bits = length.double().view(torch.long)
    balance = ((row - col) * (row * col + 1) * ((bits ^ (bits >> 29)) | 1)).sum()
    holds = {
        "an edge leaves its example": inside.all(),
        "an edge lacks a reverse of the same length": balance == 0,
    }
    return _first_broken(holds)


def _first_broken(holds: dict[str, Tensor]) -> str | None:
    found = fetch(torch.stack(list(holds.values())))
    return next((fault for fault, is_kept in zip(holds, found, strict=True) if not is_kept), None)
