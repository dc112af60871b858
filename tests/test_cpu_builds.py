"""Output is the same for every instruction set and thread count."""

from importlib import import_module
from unittest.mock import patch

import pytest
import torch
import workload
from clouds import caps, radii, scenes, sphere
from hypothesis import given, settings

from torch_geodesic._native import cpu

SETS = ["baseline", "avx2", "avx512"]
RUNNABLE = SETS[: SETS.index(cpu._kernels.__name__.rpartition("_")[2]) + 1]


def results(scene, name, threads, **options):
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with patch.object(cpu, "_kernels", import_module(f"torch_geodesic._native._cpu_{name}")):
            return workload.results(scene, **options)
    finally:
        torch.set_num_threads(before)


def compare(scene, **options):
    expected = results(scene, RUNNABLE[-1], 1, **options)
    for name in RUNNABLE:
        workload.assert_identical(results(scene, name, 3, **options), expected)


@settings(max_examples=25)
@given(scene=scenes(), r=radii, cap=caps.filter(bool))
def test_ragged_batches(scene, r, cap):
    compare(scene, r=r, cap=cap)


def test_awkward_clouds():
    compare(workload.awkward_scene())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_one_large_cloud(dtype):
    compare(workload.scene_of(sphere(20_000).to(dtype), queries=500), r=0.1)
