"""The registered operators. Nothing outside this package touches the compiled extensions."""

from . import operators
from .records import MAX_EXAMPLES, MAX_SIZE, SELECT, Kind, Loop, Search, Select

__all__ = ["MAX_EXAMPLES", "MAX_SIZE", "SELECT", "Kind", "Loop", "Search", "Select", "operators"]
