"""The graph that geodesic distances are measured in, and its builders."""

from .surface import Surface

__all__ = ["Surface"]
