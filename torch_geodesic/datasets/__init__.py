"""Data sets that read the user's own copy, from a folder or an archive, and built-in shapes."""

from torch_geodesic.datasets.generated_parts import GeneratedParts
from torch_geodesic.datasets.part_dataset import PartDataset
from torch_geodesic.datasets.shapenet_part import ShapeNetPart

__all__ = ["GeneratedParts", "PartDataset", "ShapeNetPart"]
