from collections.abc import Sequence

import numpy as np
import torch
from torch_geometric.data import Data

from ._objects import OBJECTS, Parts
from .part_dataset import (
    PartDataset,
    Transform,
    category_indices,
    split_members,
)


class GeneratedParts(PartDataset):
    """Built-in bicycles, chairs, lamps and mugs of random proportions, with four parts each.

    They need no download, and have thin parts and parts that nearly touch. Points are drawn
    uniformly from a triangle mesh that fills the unit sphere, with y up. Shapes are as described
    in :class:`PartDataset`. Each depends only on the seed, its split, its category and its place
    in that category.

    Args:
        categories: The names of those to make. By default, all.
        split: ``"train"``, ``"val"``, ``"trainval"`` or ``"test"``.
        num_shapes: The number of shapes per category, in each of train, val and test.
        num_points: The number of points per shape.
        seed: Chooses the shapes. No global random state is used.
        transform: Applied to a shape each time it is taken.
        pre_transform: Applied to each shape once.
    """

    def __init__(
        self,
        categories: str | Sequence[str] | None = None,
        *,
        split: str = "trainval",
        num_shapes: int = 16,
        num_points: int = 2048,
        seed: int = 0,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
    ) -> None:
        if num_shapes < 0 or num_points < 1:
            raise ValueError(
                f"need num_shapes >= 0 and num_points >= 1; got {num_shapes} and {num_points}"
            )
        names = list(OBJECTS)
        chosen = category_indices(names if categories is None else categories, names)
        num_parts = {name: count for name, (_, count) in OBJECTS.items()}
        shapes = []
        for member in split_members(split):
            for category in chosen:
                make, _ = OBJECTS[names[category]]
                first_part = sum(num_parts[name] for name in names[:category])
                for i in range(num_shapes):
                    rng = np.random.default_rng([seed, category, i, *member.encode()])
                    pos, part = _sample(make(rng), num_points, rng)
                    shape = Data(
                        pos=torch.tensor(pos, dtype=torch.float32),
                        y=torch.tensor(first_part + part, dtype=torch.long),
                        category=torch.tensor([category]),
                    )
                    shapes.append(shape)
        super().__init__(shapes, num_parts, transform, pre_transform)


def _sample(parts: Parts, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points spread evenly over the object, fitted into the unit sphere, and the part of each."""
    by_part = [np.concatenate([pos[face] for pos, face in meshes]) for meshes in parts]
    part = np.repeat(np.arange(len(parts)), [len(triangles) for triangles in by_part])
    triangles = np.concatenate(by_part, dtype=float)
    triangles -= (triangles.min(axis=(0, 1)) + triangles.max(axis=(0, 1))) / 2
    triangles /= np.linalg.norm(triangles, axis=2).max()

    a, b, c = triangles.transpose(1, 0, 2)
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    drawn = rng.choice(len(triangles), count, p=area / area.sum())
    barycentric = rng.dirichlet(np.ones(3), count)
    return np.einsum("nc,ncd->nd", barycentric, triangles[drawn]), part[drawn]
