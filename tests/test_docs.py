"""The code in the docstrings and in the manual runs."""

import doctest
import pkgutil
import re
import runpy
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from clouds import sphere
from data_files import write_classes, write_shapenet

import torch_geodesic

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def test_docstring_examples():
    found = pkgutil.walk_packages(torch_geodesic.__path__, "torch_geodesic.")
    names = [module.name for module in found if "._native" not in module.name]
    runs = [doctest.testmod(import_module(name), extraglobs={"torch": torch}) for name in names]
    assert sum(run.attempted for run in runs) > 10
    assert sum(run.failed for run in runs) == 0


def samples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def write_archives(folder):
    """Small stand-ins for the user's copies that the samples read."""
    labels = {"02958343/car": 8, "03001627/chair": 12}
    clouds = {name: (sphere(100).numpy(), np.full(100, label)) for name, label in labels.items()}
    parts = write_shapenet(folder / "parts", clouds, {"train": list(clouds)})
    shutil.make_archive(folder / "shapenetcore_partanno", "zip", parts)
    shutil.make_archive(folder / "ModelNet40", "zip", write_classes(folder / "solids", ".off"))


@pytest.mark.parametrize("page", [*filter(samples, PAGES)], ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a sample may write a file
    write_archives(tmp_path)
    exec("\n".join(samples(page)), {})


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^ )#]*)#?([^ )]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"


def test_the_api_page_is_current():
    page = runpy.run_path(str(ROOT / "docs/write_api.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text() == page, "run python docs/write_api.py"
