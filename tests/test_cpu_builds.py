"""Output is the same for every instruction set and thread count."""

from functools import partial
from importlib import import_module
from unittest.mock import patch

import pytest
import torch
import workload
from clouds import caps, radii, scenes, sphere
from hypothesis import given, settings
from torch_geometric.data import Data

from torch_geodesic._native import cpu
from torch_geodesic.models import magnet_segmentation

SETS = ["baseline", "avx2", "avx512"]
RUNNABLE = SETS[: SETS.index(cpu._kernels.__name__.rpartition("_")[2]) + 1]


def under(name, threads, call):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with patch.object(cpu, "_kernels", import_module(f"torch_geodesic._native._cpu_{name}")):
            return call()
    finally:
        torch.set_num_threads(before)


def compare(scene, **options):
    call = partial(workload.results, scene, **options)
    expected = under(RUNNABLE[-1], 1, call)
    for name in RUNNABLE:
        workload.assert_identical(under(name, 3, call), expected)


@settings(max_examples=25)
@given(scene=scenes(), r=radii, cap=caps.filter(bool))
def test_ragged_batches(scene, r, cap):
    compare(scene, r=r, cap=cap)


def test_awkward_clouds():
    compare(workload.awkward_scene())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_one_large_cloud(dtype):
    compare(workload.scene_of(sphere(20_000).to(dtype), queries=500), r=0.1)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-2), (torch.float64, 1e-9)])
def test_a_training_step_agrees_up_to_rounding(dtype, tolerance):
    def step():
        torch.manual_seed(0)
        model = magnet_segmentation(5, width=19, centres=[60, 20, 9], shared_dropout=0.1).to(dtype)
        scores = model(Data(pos=sphere(300).to(dtype)))
        return [scores, *torch.autograd.grad(scores.sin().mean(), model.parameters())]

    expected = under(RUNNABLE[-1], 1, step)
    for name in RUNNABLE:
        torch.testing.assert_close(
            under(name, 3, step), expected, rtol=tolerance, atol=tolerance / 10
        )
