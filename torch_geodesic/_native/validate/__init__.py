"""Every check on tensors, and the errors that they raise."""

from .inputs import *  # noqa: F403
from .surface import graph as graph
