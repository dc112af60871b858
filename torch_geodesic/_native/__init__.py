"""The registered operators. Nothing outside this package touches the compiled extensions."""

from . import operators
from .records import MAX_EXAMPLES, MAX_SIZE, SELECT

__all__ = ["MAX_EXAMPLES", "MAX_SIZE", "SELECT", "operators"]
