from collections.abc import Callable, Iterable

import torch
from torch_geometric.data import Data, Dataset

Transform = Callable[[Data], Data]

# Held as small integers until a shape is taken, which saves a large data set gigabytes.
_NARROWED = ("surface_edge_index", "surface_node")


class ShapeDataset(Dataset):
    """Shapes held in memory. The base of every data set here.

    Args:
        shapes: The shapes.
        transform: Applied to a shape each time it is taken.
        pre_transform: Applied to each shape once, here.
    """

    def __init__(
        self,
        shapes: Iterable[Data],
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
    ) -> None:
        super().__init__(transform=transform, pre_transform=pre_transform)
        if pre_transform is not None:
            shapes = (pre_transform(_widened(shape)) for shape in shapes)
        self._shapes = [narrowed(shape) for shape in shapes]

    def len(self) -> int:
        return len(self._shapes)

    def get(self, idx: int) -> Data:
        return _widened(self._shapes[idx].clone())  # a transform may work in place


def narrowed(shape: Data) -> Data:
    """``shape``, with the indices of its stored surface in as few bits as they need."""
    for key in _NARROWED:
        if key in shape:
            fits = (shape[key] <= torch.iinfo(torch.int16).max).all()
            shape[key] = shape[key].to(torch.int16 if fits else torch.int32)
    return shape


def _widened(shape: Data) -> Data:
    for key in _NARROWED:
        if key in shape:
            shape[key] = shape[key].long()
    return shape
