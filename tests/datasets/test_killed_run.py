"""A run that is killed outright, at the worst moments, loses nothing and blocks no later one."""

import subprocess
import sys
import time

import psutil
import pytest
import torch
from data_files import write_classes

from torch_geodesic.datasets import ModelNet
from torch_geodesic.models import Network, pointnet_classification

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs SIGKILL and forked workers")

SCRIPT = """
import os, signal, sys, psutil, torch
from pathlib import Path
from torch_geodesic.datasets import ModelNet, _parallel
from torch_geodesic.models import pointnet_classification

def die(*_):
    Path("workers").write_text(" ".join(str(child.pid) for child in psutil.Process().children()))
    os.kill(os.getpid(), signal.SIGKILL)

def die_while_writing(value, file):
    file.write(b"half")
    file.flush()
    die()

torch.save = die_while_writing
if sys.argv[1] == "checkpoint":
    pointnet_classification(width=2).save("net.pt")
if sys.argv[1] == "workers":
    _parallel.tqdm = lambda results, *_, **__: map(die, results)
ModelNet("solids", num_points=32, num_workers=2, cache_dir="cache")
"""


def kill_during(step):
    assert subprocess.run([sys.executable, "-c", SCRIPT, step], timeout=300).returncode == -9


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("step", ["workers", "cache"])
def test_during_preprocessing(tmp_path, monkeypatch, step):
    monkeypatch.chdir(tmp_path)
    write_classes(tmp_path / "solids", ".off")
    kill_during(step)

    # A worker that lived on would keep the cache locked.
    workers, deadline = [*map(int, (tmp_path / "workers").read_text().split())], time.time() + 30
    while any(map(is_running, workers)) and time.time() < deadline:
        time.sleep(0.05)
    assert not any(map(is_running, workers))

    again, fresh = (ModelNet("solids", num_points=32, cache_dir=c) for c in ("cache", None))
    torch.testing.assert_close([shape.pos for shape in again], [shape.pos for shape in fresh])
    assert not list(tmp_path.glob("cache/*.partial"))


def test_during_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = pointnet_classification(width=2)
    network.save("net.pt", epoch=1)
    kill_during("checkpoint")
    torch.testing.assert_close(Network.load("net.pt").state_dict(), network.state_dict())
    network.save("net.pt", epoch=2)
    assert Network.load("net.pt").metadata == {"epoch": 2}
    assert not list(tmp_path.glob("*.partial"))
