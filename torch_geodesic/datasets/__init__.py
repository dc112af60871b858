"""Data sets that read the user's own copy, from a folder or an archive, and built-in shapes."""

from .generated_parts import GeneratedParts
from .modelnet import ModelNet
from .part_dataset import PartDataset
from .shapenet_part import ShapeNetPart

__all__ = ["GeneratedParts", "ModelNet", "PartDataset", "ShapeNetPart"]
