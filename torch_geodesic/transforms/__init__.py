"""PyG transforms that store a surface on ``Data`` and build graphs along it."""

from .geodesic_graph import GeodesicKNNGraph, GeodesicRadiusGraph
from .sample_surface_points import SampleSurfacePoints
from .store_surface import SurfaceFromMesh, SurfaceFromPoints

__all__ = [
    "GeodesicKNNGraph",
    "GeodesicRadiusGraph",
    "SampleSurfacePoints",
    "SurfaceFromMesh",
    "SurfaceFromPoints",
]
