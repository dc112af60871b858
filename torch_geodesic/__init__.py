"""Neighbourhoods that follow a shape's surface, for PyTorch Geometric."""

from . import euclidean
from .nn import FPModule, GeodesicSAModule, GlobalSAModule
from .ops import (
    geodesic_distance,
    geodesic_fps,
    geodesic_knn,
    geodesic_knn_graph,
    geodesic_knn_interpolate,
    geodesic_radius,
    geodesic_radius_graph,
)
from .surface import Surface

__all__ = [
    "FPModule",
    "GeodesicSAModule",
    "GlobalSAModule",
    "Surface",
    "euclidean",
    "geodesic_distance",
    "geodesic_fps",
    "geodesic_knn",
    "geodesic_knn_graph",
    "geodesic_knn_interpolate",
    "geodesic_radius",
    "geodesic_radius_graph",
]
