from typing import NamedTuple

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_true

_MAX_MODE = 2  # how torch.embedding_bag spells mode="max"


class Segments(NamedTuple):
    """Segment ``i`` has the rows ``order[ptr[i]:ptr[i + 1]]``. No ``order`` means 0, 1, 2, ..."""

    ptr: Tensor
    order: Tensor | None = None


def segments_of(index: Tensor, size: int, *, is_sorted: bool) -> Segments:
    """The rows that have each value of ``index [E]`` below ``size``."""
    order = None
    if not is_sorted:
        index, order = index.sort(stable=True)
    values = torch.arange(size + 1, device=index.device)
    return Segments(torch.searchsorted(index.contiguous(), values), order)


def segment_max(src: Tensor, segments: Segments) -> Tensor:
    """The maximum ``[size, C]`` of the rows of ``src [E, C]`` in each segment.

    An empty segment gives 0. Finding the winning rows first, and then gathering them, makes the
    backward pass one scatter; that of a scatter maximum searches for the winners again and takes
    several times as long. Of tied rows, the first gets the whole gradient.
    """
    ptr, rows = segments
    if rows is None:
        rows = torch.arange(src.size(0), device=src.device)
    if guard_or_true(src.size(0) == 0):
        src = torch.nn.functional.pad(src, (0, 0, 0, 1))  # a row for empty segments to gather
    # NaN has to win, or a network that has diverged would look healthy.
    keys = src.detach().nan_to_num(nan=torch.inf)
    # The one segment reduction in torch that returns its argmax, on every device.
    winner = torch.embedding_bag(keys, rows, ptr[:-1], mode=_MAX_MODE)[3]
    empty = (ptr.diff() == 0)[:, None]
    cell = winner.masked_fill(empty, 0) * src.size(1) + torch.arange(src.size(1), device=src.device)
    # `gather` would keep all of `src` for the backward pass, and this keeps only the winners.
    return src.flatten().index_select(0, cell.flatten()).view_as(cell).masked_fill(empty, 0)
