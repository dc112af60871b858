"""Sends CPU tensors through the CUDA back end, with its kernels built for the host.

``tests/emulator/run.sh`` builds them and sets TORCH_GEODESIC_EMULATOR to the library.
"""

import os
from contextlib import contextmanager
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from unittest.mock import patch

from torch_geodesic._native import cuda, launcher, library

LIBRARY = os.environ.get("TORCH_GEODESIC_EMULATOR")
DETECTS_RACES = bool(LIBRARY) and LIBRARY.endswith("races/_cuda.so")


@cache
def extension():
    spec = spec_from_file_location("_cuda", LIBRARY)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def emulated():
    with (
        patch.object(library, "_backend", lambda tensor: cuda),
        patch.object(launcher, "extension", extension),
        patch.object(launcher, "current_stream", lambda device: (1, 7)),
    ):
        yield
