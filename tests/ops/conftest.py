from types import SimpleNamespace

import pytest

import torch_geodesic
from torch_geodesic import euclidean


@pytest.fixture(params=["geodesic", "euclidean"])
def ops(request):
    """The operators of one metric under their PyG names."""
    if request.param == "euclidean":
        return euclidean
    names = euclidean.__all__
    return SimpleNamespace(**{name: getattr(torch_geodesic, f"geodesic_{name}") for name in names})
