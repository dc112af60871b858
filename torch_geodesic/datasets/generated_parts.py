from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from ..surface import Surface
from ._generated.objects import OBJECTS, Parts
from ._generated.solids import Mesh, join
from ._generated.splits import generate
from .part_dataset import PartDataset
from .shape_dataset import Transform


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
        include_normals: Also gives ``normal [N, 3]``, and the same as the features ``x``.
        mesh_options: Keywords of :meth:`Surface.from_mesh`, or ``{}`` for its defaults, with which
            to store each mesh's surface on its points. By default the clouds are bare.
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
        include_normals: bool = False,
        mesh_options: Mapping[str, Any] | None = None,
        seed: int = 0,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
    ) -> None:
        if num_points < 1:
            raise ValueError(f"num_points must be at least 1; got {num_points}")

        def make(category: str, rng: np.random.Generator) -> Data:
            (vertices, face), part = _assemble(OBJECTS[category][0](rng))
            pos, normal, drawn = _sample(vertices[face], num_points, rng)
            shape = Data(pos=torch.tensor(pos).float(), y=torch.tensor(part[drawn]).long())
            if include_normals:
                shape.x = shape.normal = torch.tensor(normal).float()
            if mesh_options is not None:
                mesh = torch.tensor(vertices).float(), torch.tensor(face).t()
                Surface.from_mesh(*mesh, points=shape.pos, **mesh_options).store(shape)
            return shape

        num_parts = {name: count for name, (_, count) in OBJECTS.items()}
        shapes = generate(make, num_parts, categories, split, num_shapes, seed)
        super().__init__(shapes, num_parts, transform, pre_transform)


def _assemble(parts: Parts) -> tuple[Mesh, np.ndarray]:
    """The object as one mesh that fills the unit sphere, and the part of each face."""
    pos, face = join([mesh for meshes in parts for mesh in meshes])
    sizes = [sum(len(face) for _, face in meshes) for meshes in parts]
    pos = pos - (pos.min(axis=0) + pos.max(axis=0)) / 2
    return (pos / np.linalg.norm(pos, axis=1).max(), face), np.repeat(range(len(parts)), sizes)


def _sample(
    triangles: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points spread evenly over ``triangles [F, 3, 3]``, their normals, and the face of each."""
    a, b, c = triangles.transpose(1, 0, 2)
    normal = np.cross(b - a, c - a)
    area = np.linalg.norm(normal, axis=1)
    drawn = rng.choice(len(triangles), count, p=area / area.sum())
    pos = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), count), triangles[drawn])
    return pos, normal[drawn] / area[drawn, None], drawn
