from collections.abc import Iterable, Mapping, Sequence

import torch
from torch_geometric.data import Data

from .shape_dataset import ShapeDataset, Transform


class PartDataset(ShapeDataset):
    """Shapes with labelled parts, held in memory. The base of the segmentation data sets.

    Each shape has ``pos [N, 3]``, a part id per point in ``y [N]``, and ``category [1]``. Each
    category owns a run of part ids. Both numberings cover the whole data set, whichever of its
    categories were loaded.

    Args:
        shapes: The shapes.
        num_parts: The number of parts of each category, in the order of their numbering.
        transform: Applied to a shape each time it is taken.
        pre_transform: Applied to each shape once, here.

    Attributes:
        category_names: The name of each value of ``category``.
        y_mask: ``[categories, parts]``, true where the part belongs to the category.
    """

    def __init__(
        self,
        shapes: Iterable[Data],
        num_parts: Mapping[str, int],
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
    ) -> None:
        super().__init__(shapes, transform, pre_transform)
        self.category_names = list(num_parts)
        owner = torch.repeat_interleave(torch.tensor(list(num_parts.values())))
        self.y_mask = torch.arange(len(num_parts))[:, None] == owner

    @property
    def num_classes(self) -> int:
        """The number of parts of all categories together."""
        return self.y_mask.size(1)


def category_indices(categories: str | Sequence[str], names: Sequence[str]) -> list[int]:
    """Where the chosen categories stand in ``names``, ascending. Case does not matter."""
    chosen = [categories] if isinstance(categories, str) else list(categories)
    index = {name.lower(): i for i, name in enumerate(names)}
    unknown = [name for name in chosen if str(name).lower() not in index]
    if unknown or not chosen:
        raise ValueError(f"categories must be among {', '.join(names)}; got {unknown}")
    return sorted({index[name.lower()] for name in chosen})


def split_members(split: str) -> list[str]:
    """The stored splits that make up ``split``."""
    if split not in ("train", "val", "trainval", "test"):
        raise ValueError(f"split must be 'train', 'val', 'trainval' or 'test'; got {split!r}")
    return ["train", "val"] if split == "trainval" else [split]
