"""Meshes, clouds and tables of numbers from files."""

from ._shape import parse_shape, read_shape
from ._table import parse_table

__all__ = ["parse_shape", "parse_table", "read_shape"]
