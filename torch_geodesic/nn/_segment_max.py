import torch
from torch import Tensor

_MAX_MODE = 2  # how torch.embedding_bag spells mode="max"


def segment_max(src: Tensor, index: Tensor, size: int, *, is_sorted: bool) -> Tensor:
    """The maximum ``[size, C]`` of the rows of ``src [E, C]`` per value of ``index [E]``.

    An empty segment gives 0. Finding the winning rows first, and then gathering them, makes the
    backward pass one scatter; that of a scatter maximum searches for the winners again and takes
    several times as long. Of tied rows, the first gets the whole gradient.
    """
    if src.size(0) == 0:
        return src.sum(dim=0).repeat(size, 1)  # zeros that backward() can pass through
    if is_sorted:
        rows = torch.arange(src.size(0), device=src.device)
    else:
        index, rows = index.sort(stable=True)
    bounds = torch.searchsorted(index.contiguous(), torch.arange(size + 1, device=src.device))
    # The one segment reduction in torch that returns its argmax, on every device.
    winner = torch.embedding_bag(src.detach(), rows, bounds[:-1], mode=_MAX_MODE)[3]
    empty = (bounds.diff() == 0)[:, None]
    return src.gather(0, winner.masked_fill(empty, 0)).masked_fill(empty, 0)
