"""Data sets that read the user's own copy, from a folder or an archive, and built-in shapes."""

from .generated_figures import GeneratedFigures
from .generated_parts import GeneratedParts
from .human_segmentation import HumanSegmentation
from .modelnet import ModelNet
from .part_dataset import PartDataset
from .shape_dataset import ShapeDataset
from .shapenet_part import ShapeNetPart
from .shrec11 import SHREC11

__all__ = [
    "SHREC11",
    "GeneratedFigures",
    "GeneratedParts",
    "HumanSegmentation",
    "ModelNet",
    "PartDataset",
    "ShapeDataset",
    "ShapeNetPart",
]
