from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from .. import _arguments
from .._native.mesh import conform_mesh
from ..surface import Surface
from ._base import Transform


class SampleSurfacePoints(Transform):
    """Replaces a mesh by points drawn uniformly from it, and stores the mesh's surface on them.

    This is PyG's ``SamplePoints``, except that distances between the points still follow the mesh
    once its faces are gone.

    Args:
        num: The number of points.
        include_normals: Also set ``data.normal``, from the winding of each point's face.
        seed: Fixes the draws. By default they come from torch's CPU generator.
        **options: Keywords of :meth:`Surface.from_mesh`.

    Example:
        >>> mesh = Data(pos=torch.eye(3), face=torch.tensor([[0], [1], [2]]))
        >>> Surface.from_data(SampleSurfacePoints(50)(mesh)).num_pieces
        1
    """

    def __init__(
        self, num: int, *, include_normals: bool = False, seed: int | None = None, **options: Any
    ) -> None:
        self.num = _arguments.count(num, "num", least=1)
        self.include_normals = include_normals
        self.seed = seed
        self.options = options

    def forward(self, data: Data) -> Data:
        if data.batch is not None:
            raise ValueError("SampleSurfacePoints takes one mesh; apply it before batching")
        pos, face = _arguments.attribute(data, "pos"), _arguments.attribute(data, "face")
        generator = None if self.seed is None else torch.Generator().manual_seed(self.seed)
        points, normal = (t.to(pos.device) for t in _sample(pos, face, self.num, generator))
        surface = Surface.from_mesh(pos, face, points=points, **self.options)
        data.pos, data.face = points, None
        data.normal = normal if self.include_normals else None
        if "num_nodes" in data:
            data.num_nodes = self.num
        return surface.store(data)


def _sample(
    pos: Tensor, face: Tensor, num: int, generator: torch.Generator | None
) -> tuple[Tensor, Tensor]:
    """Points and their unit normals, in the precision in which the surface is measured."""
    ((pos, _),), face = conform_mesh(pos, face)
    origin, first, second = torch.nn.functional.pad(pos.double(), (0, 3 - pos.size(1)))[face]
    sides = torch.stack([first - origin, second - origin])
    scale = sides.abs().amax() if face.numel() else 1  # keeps the areas in range
    normal = torch.linalg.cross(*(sides / scale))
    area = normal.norm(dim=1)
    if not area.sum() > 0:
        raise ValueError("the mesh has no area to sample points from; check 'pos' and 'face'")

    draw, u, v = torch.rand(3, num, dtype=torch.float64, device="cpu", generator=generator)
    # Unlike `torch.multinomial`, this has no limit on the number of faces.
    total = area.cumsum(0)
    chosen = torch.searchsorted(total, (1 - draw) * total[-1])
    weights = torch.where(u + v > 1, 1 - torch.stack([u, v]), torch.stack([u, v]))
    points = origin[chosen] + (weights[:, :, None] * sides[:, chosen]).sum(dim=0)
    normal = normal[chosen] / area[chosen, None]
    return points[:, : pos.size(1)].to(pos.dtype), normal.to(pos.dtype)
