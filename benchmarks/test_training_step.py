"""A training step of PointNet++, against PyG's example networks on torch-cluster."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from training_step import CONTENDERS, TASKS, peak_bytes, training_step

CPU_SPEEDUP = 2
CPU_MEMORY = 0.6
THREADS = 2

tasks = pytest.mark.parametrize("task", TASKS)


def is_baseline(contender):
    return contender.startswith("pyg")


@pytest.mark.parametrize("contender", CONTENDERS)
@tasks
def test_time(race, data, device, task, contender):
    on_cpu = device.type == "cpu"
    loss = race(
        f"training step, {task}",
        contender,
        training_step(contender, TASKS[task], data, device),
        target=CPU_SPEEDUP if on_cpu and is_baseline(contender) else None,
        rounds=5 if on_cpu else 31,
    )
    assert loss.isfinite()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@tasks
def test_peak_memory(capsys, data, device, task):
    peaks = {}
    for contender in CONTENDERS:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            job = fresh.submit(peak_bytes, contender, TASKS[task], data, device, THREADS)
            peaks[contender] = job.result()
    least = min(peak for contender, peak in peaks.items() if is_baseline(contender))
    with capsys.disabled():
        print(f"\n| peak memory, {task} | MB | of the smaller baseline |\n|---|--:|--:|")
        for contender, peak in peaks.items():
            print(f"| {contender} | {peak / 1e6:.0f} | {peak / least:.0%} |")
    if device.type == "cpu":
        assert peaks["torch_geodesic"] <= CPU_MEMORY * least
