"""Keeps a forked child from waiting for OpenMP threads that only its parent has.

GNU OpenMP keeps its threads between loops, and a fork copies only its record of them.
"""

import ctypes
import os
from functools import partial
from types import ModuleType

import torch

_PAUSE_SOFT = 1


def guard(extension: ModuleType) -> None:
    """Ends the idle threads of the extension's runtime before each fork.

    Parent and child then start their own when they next need them.
    """
    library = ctypes.CDLL(extension.__file__)  # A name is also looked up in what it links.
    if hasattr(library, "omp_pause_resource_all"):
        os.register_at_fork(before=partial(library.omp_pause_resource_all, _PAUSE_SOFT))
    elif hasattr(library, "GOMP_parallel"):  # Before GCC 9 they cannot be ended.
        os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))
