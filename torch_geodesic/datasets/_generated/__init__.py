"""The meshes behind ``GeneratedParts`` and ``GeneratedFigures``."""
