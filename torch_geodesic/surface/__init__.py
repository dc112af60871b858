"""The graph that geodesic distances are measured in, and its builders."""

from .mesh_options import THESIS_MESH_OPTIONS
from .surface import Surface
from .tracked import TrackedPoints

__all__ = ["THESIS_MESH_OPTIONS", "Surface", "TrackedPoints"]
