import os
from importlib import import_module

import pytest


def peer(name):
    """A reference library. Without it a test skips, unless TORCH_GEODESIC_REQUIRE_PEERS is set."""
    if os.environ.get("TORCH_GEODESIC_REQUIRE_PEERS"):
        return import_module(name)
    return pytest.importorskip(name)
