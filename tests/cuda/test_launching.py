"""How the back end uses the device: waits, memory, streams and errors."""

import warnings
from unittest.mock import Mock, patch

import emulation
import pytest
import torch
import workload
from clouds import sphere
from torch.profiler import ProfilerActivity, profile

from torch_geodesic import Surface, geodesic_radius
from torch_geodesic._native import cpu, operators
from torch_geodesic._native.cuda import launcher

# These operators wait for the device to learn a value or a size.
WAITING = ("_local_scalar_dense", "nonzero", "unique", "equal", "masked_select", "bincount")


def count_waits(gpu, name, call):
    if gpu.device == "cuda":
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                call()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("called a synchronizing" in str(each.message) for each in caught)
    fetches = Mock(side_effect=torch.Tensor.tolist)
    tolist = patch.object(torch.Tensor, "tolist", lambda tensor: fetches(tensor))
    with tolist, profile(activities=[ProfilerActivity.CPU]) as trace:
        call()

    def is_ours(event):  # Not part of how torch implements another operator on the CPU.
        parent = event.cpu_parent
        while parent is not None and parent.name in ("aten::item", "aten::is_nonzero"):
            parent = parent.cpu_parent
        return parent is None or not parent.name.startswith("aten::")

    others = [e for e in trace.events() if any(w in e.name for w in WAITING) and is_ours(e)]
    return fetches.call_count + len(others) - ("fps" in name)  # The seed is a CPU tensor.


def test_no_call_waits_more_than_twice(gpu):
    scene = workload.scene_of(sphere(200), sphere(90)).to(gpu.device)
    with gpu.active():
        calls, edges = workload.calls(scene), scene.surface().edge_index
        calls["edges"] = lambda: Surface.from_edges(scene.pos, edges, scene.batch)
        waits = {name: count_waits(gpu, name, call) for name, call in calls.items()}
    assert set(waits.values()) == {1, 2}, waits


def test_memory_does_not_grow_as_queries_times_points(gpu):
    x, sizes = sphere(20_000).to(gpu.device), []
    empty = launcher.Launcher.empty

    def recording(*args):
        sizes.append((out := empty(*args)).nbytes)
        return out

    with gpu.active(), patch.object(launcher.Launcher, "empty", recording):
        pairs = geodesic_radius(x, x[::10], 0.05, max_num_neighbors=None)
    assert pairs.size(1) > 2000
    *others, scratch, _ = sorted(sizes)  # Counting and filling each reserve a fixed budget.
    assert scratch <= 256 << 20
    assert sum(others) < 1000 * len(x)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("index", range(max(1, min(2, torch.cuda.device_count()))))
def test_side_stream_of_each_cuda_device(index):
    scene = workload.scene_of(sphere(2000), sphere(500))
    on_device, stream = scene.to(f"cuda:{index}"), torch.cuda.Stream(index)
    pos = torch.full_like(on_device.pos, torch.nan)
    torch.cuda.synchronize(index)
    with torch.cuda.stream(stream):
        # A launch on any other stream would run during the delay, and see NaN.
        torch.cuda._sleep(10**8)
        pos.copy_(on_device.pos)
        with torch.cuda.device(0):
            found = workload.results(on_device._replace(pos=pos, x=pos))
    workload.assert_identical(found, workload.results(scene))


def test_a_build_without_cuda_says_how_to_rebuild():
    missing = patch.object(launcher, "import_module", side_effect=ModuleNotFoundError)
    with missing, pytest.raises(RuntimeError, match=r"without CUDA kernels.*nvcc.*pip install"):
        launcher.extension.__wrapped__()


@pytest.mark.skipif(not emulation.LIBRARY, reason="needs tests/emulator/run.sh")
def test_an_old_emulated_driver_says_how_to_rebuild(monkeypatch):
    monkeypatch.setattr(launcher, "import_module", lambda *_: emulation.extension())
    monkeypatch.setenv("EMULATOR_DRIVER", "12040")
    with pytest.raises(RuntimeError, match=r"CUDA 13\.0 but .* only CUDA 12\.4.*pip install"):
        launcher.extension.__wrapped__()


@pytest.mark.skipif(not emulation.LIBRARY, reason="needs tests/emulator/run.sh")
def test_an_emulated_call_that_the_cpu_answers_fails():
    x = sphere(20)
    with (
        emulation.emulated(),
        patch.object(operators, "_backend", lambda tensor: cpu),
        pytest.raises(AssertionError, match="launched no CUDA kernel"),
    ):
        geodesic_radius(x, x, 0.5)
