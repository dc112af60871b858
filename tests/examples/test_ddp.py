"""Two CPU processes on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from data_files import write_classes, write_humans

from torch_geodesic.models import Network

# The example, except that each process notes the surfaces that it builds and its final weights.
SCRIPT = """
import os
import torch
import {example}, training
from torch_geodesic import Surface

def noted(pos, face, build=Surface.from_mesh, **options):
    with open("preprocessed.txt", "a") as log:
        log.write("mesh\\n" * bool(len(pos)))
    return build(pos, face, **options)

Surface.from_mesh = noted
network = training.run({example}.EXAMPLE)
torch.save(network.state_dict(), f"weights{{os.environ['LOCAL_RANK']}}.pt")
"""
# Each has 15 training shapes, and 9 test shapes in 3 batches: none of it divides by two.
EXAMPLES = {
    "modelnet_cls": (
        partial(write_classes, suffix=".off", train=8, test=3),
        "--points 64 --centres 16 4 --validation 0.375",
    ),
    "articulated": (
        partial(write_humans, train=16, test=9),
        "--centres 16 8 4 --validation 0.06 --inflated 0",
    ),
}


@pytest.mark.parametrize(
    ("launcher", "example"), [("lightning", "modelnet_cls"), ("torchrun", "articulated")]
)
def test_two_processes_train_one_network_and_score_as_one_does(run, tmp_path, launcher, example):
    write, arguments = EXAMPLES[example]
    arguments += " --data data --out out --epochs 2 --width 4 --batch-size 4 --lr 0.01"
    meshes = list(write(tmp_path / "data").rglob("*.o*"))
    Path("train.py").write_text(SCRIPT.format(example=example))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = {
        "lightning": "train.py --devices 2",
        "torchrun": "-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 "
        f"--master-port {port} train.py",
    }[launcher]
    settings = {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "OMP_NUM_THREADS": "1",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    done = subprocess.run(
        [sys.executable, *command.split(), *arguments.split()],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr

    saved = Network.load("out/checkpoint.pt")
    assert saved.metadata["progress"]["steps"] == 4  # one process would take 8
    for rank in (0, 1):
        weights = torch.load(f"weights{rank}.pt")
        torch.testing.assert_close(weights, saved.state_dict(), rtol=0, atol=0)
    assert len(Path("preprocessed.txt").read_text().splitlines()) == len(meshes)
    assert done.stdout.count("Test scores") == 1

    two = json.loads(Path("out/metrics.json").read_text())
    one = run(example, "--evaluate --checkpoint out/checkpoint.pt", out="alone")
    assert (two["processes"], one["processes"], two["test_shapes"]) == (2, 1, 9)
    assert two | {"processes": 1} == one
