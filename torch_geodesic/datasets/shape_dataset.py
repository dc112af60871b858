from collections.abc import Callable, Iterable

import torch
from torch_geometric.data import Data, Dataset

Transform = Callable[[Data], Data]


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
    """``shape``, with the indices of its stored surface in as few bits as they need.

    They stay so until the shape is taken, which saves a large data set gigabytes.
    """
    if "surface_graph" not in shape:
        return shape
    fits = len(shape.surface_node) <= torch.iinfo(torch.int16).max
    narrow = torch.int16 if fits else torch.int32
    return _with_indices(shape, narrow, narrow)


def _widened(shape: Data) -> Data:
    return _with_indices(shape, torch.int32, torch.long) if "surface_graph" in shape else shape


def _with_indices(shape: Data, ends: torch.dtype, node: torch.dtype) -> Data:
    shape.surface_graph = {**shape.surface_graph, "ends": shape.surface_graph["ends"].to(ends)}
    shape.surface_node = shape.surface_node.to(node)
    return shape
