import importlib
import json
import sys
from pathlib import Path

import pytest

import training


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs an example from ``tmp_path``, in this process so as not to import torch again.

    Returns the ``metrics.json`` in ``out``, if there is one.
    """
    monkeypatch.chdir(tmp_path)

    def run(name, arguments, out="out"):
        monkeypatch.setattr(sys, "argv", [f"{name}.py", "--out", out, *arguments.split()])
        training.run(importlib.import_module(name).EXAMPLE)
        metrics = Path(out, "metrics.json")
        return json.loads(metrics.read_text()) if metrics.exists() else None

    return run
