"""PyG transforms that store a surface on ``Data`` and measure along it."""

from .distance_profile import DistanceProfile
from .geodesic_graph import GeodesicKNNGraph, GeodesicRadiusGraph
from .sample_surface_points import SampleSurfacePoints
from .store_surface import SurfaceFromMesh, SurfaceFromPoints

__all__ = [
    "DistanceProfile",
    "GeodesicKNNGraph",
    "GeodesicRadiusGraph",
    "SampleSurfacePoints",
    "SurfaceFromMesh",
    "SurfaceFromPoints",
]
