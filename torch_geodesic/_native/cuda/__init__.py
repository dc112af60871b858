"""The CUDA back end. ``cpu.py`` has the same functions and gives the same results."""

from .inputs import prepare
from .operators import chords, distance, sample, search

__all__ = ["chords", "distance", "prepare", "sample", "search"]
