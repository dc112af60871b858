"""The layers of PointNet++, measuring along the surface, and a loss for part segmentation."""

from .fp_module import FPModule
from .geodesic_sa_module import GeodesicSAModule
from .global_sa_module import GlobalSAModule
from .lovasz_loss import lovasz_loss

__all__ = ["FPModule", "GeodesicSAModule", "GlobalSAModule", "lovasz_loss"]
