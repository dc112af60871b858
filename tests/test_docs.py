"""The code in the docstrings and in the manual runs."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest
import torch

import torch_geodesic

ROOT = Path(__file__).parents[1]


def test_docstring_examples():
    found = pkgutil.walk_packages(torch_geodesic.__path__, "torch_geodesic.")
    names = [module.name for module in found if "._native" not in module.name]
    runs = [doctest.testmod(import_module(name), extraglobs={"torch": torch}) for name in names]
    assert sum(run.attempted for run in runs) > 10
    assert sum(run.failed for run in runs) == 0


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/operators.md",
        "docs/surfaces.md",
        "docs/models.md",
        "docs/meshes.md",
        "docs/transforms.md",
    ],
)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a sample may write a file
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
