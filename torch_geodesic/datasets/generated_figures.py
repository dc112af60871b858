from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from ..transforms import SurfaceFromMesh
from ._generated.figures import FIGURES, NUM_PARTS, pose
from ._generated.splits import generate
from .part_dataset import PartDataset
from .shape_dataset import Transform


class GeneratedFigures(PartDataset):
    """Built-in bipeds, insects, octopuses and quadrupeds in random poses.

    Each is a connected mesh with ``face [3, F]``, a part for each vertex, and its surface stored
    for :meth:`Surface.from_data`. Otherwise shapes are as described in :class:`PartDataset`.

    Args:
        mesh_options: Keywords of :meth:`Surface.from_mesh`.
        categories, split, num_shapes, seed, transform, pre_transform: As in
            :class:`GeneratedParts`.
    """

    def __init__(
        self,
        categories: str | Sequence[str] | None = None,
        *,
        split: str = "trainval",
        num_shapes: int = 16,
        mesh_options: Mapping[str, Any] | None = None,
        seed: int = 0,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
    ) -> None:
        # A limb that passes through another is not attached to it there.
        store_surface = SurfaceFromMesh(**{"join": "none", **(mesh_options or {})})

        def make(category: str, rng: np.random.Generator) -> Data:
            (pos, face), part = pose(FIGURES[category], rng)
            mesh = Data(pos=torch.tensor(pos).float(), face=torch.tensor(face).t().contiguous())
            mesh.y = torch.tensor(part).long()
            return store_surface(mesh)

        shapes = generate(make, NUM_PARTS, categories, split, num_shapes, seed)
        super().__init__(shapes, NUM_PARTS, transform, pre_transform)
