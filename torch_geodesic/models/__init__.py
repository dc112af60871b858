"""Whole networks that take a PyG ``Batch``."""

from .catalogue import CLASSIFIERS, SEGMENTERS
from .magnet import magnet_classification, magnet_segmentation
from .network import Network
from .pointnet import PointNet, pointnet_classification, pointnet_segmentation
from .pointnet2 import pointnet2_classification, pointnet2_segmentation
from .set_abstraction_net import SetAbstractionNet

__all__ = [
    "CLASSIFIERS",
    "SEGMENTERS",
    "Network",
    "PointNet",
    "SetAbstractionNet",
    "magnet_classification",
    "magnet_segmentation",
    "pointnet2_classification",
    "pointnet2_segmentation",
    "pointnet_classification",
    "pointnet_segmentation",
]
