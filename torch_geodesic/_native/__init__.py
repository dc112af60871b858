"""The registered operators. Nothing outside this package touches the compiled extensions."""

from . import library
from .records import DEFAULT_K, MAX_EXAMPLES, MAX_SIZE, SELECT

__all__ = ["DEFAULT_K", "MAX_EXAMPLES", "MAX_SIZE", "SELECT", "library"]
