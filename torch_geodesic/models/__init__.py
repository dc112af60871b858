"""Whole networks that take a PyG ``Batch``."""

from .magnet import magnet_segmentation
from .set_abstraction_net import SetAbstractionNet

__all__ = ["SetAbstractionNet", "magnet_segmentation"]
