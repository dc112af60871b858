from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _arguments
from .._native import operators
from ..surface.surface import Surface, tensors_of


def geodesic_distance(
    surface: Surface, source: Tensor | Sequence[int] | int, *, max_distance: float | None = None
) -> Tensor:
    """Measures from each source to every node of its example.

    Args:
        surface: What to measure on.
        source: ``[S]`` nodes, counted through the whole batch, in any order.
        max_distance: Distances that are not below this come back as ``inf``, and cost no search.

    Returns:
        ``[S, n]`` distances, where ``n`` is the size of the largest example and column ``j`` is
        node ``j`` of the source's own. Unreachable nodes and the padding are ``inf``.

    Example:
        >>> surface = Surface.from_points(torch.tensor([[0.0], [1.0], [3.0]]))
        >>> geodesic_distance(surface, [1]).tolist()
        [[1.0, 0.0, 2.0]]
    """
    graph = tensors_of(surface)
    if not isinstance(source, Tensor):
        source = torch.tensor(source, device=surface.device)
    limit = _arguments.length(max_distance, "max_distance")
    return operators.distance(torch.atleast_1d(source), graph, limit)
