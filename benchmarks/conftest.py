"""Times our calls beside their peers' in one run, and prints the ratios against the targets."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from measure import THREADS

OURS = "torch_geodesic"


class Timing(NamedTuple):
    seconds: float
    target: float | None


_timings = defaultdict(dict)  # case -> (contender, threads) -> Timing


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="the folder of real data; see docs/performance.md")
    parser.addoption("--device", default="cpu", choices=["cpu", "cuda"])


@pytest.fixture(scope="session")
def data(request):
    """The folder of real data, or None if the run is on generated shapes."""
    folder = request.config.getoption("--data")
    if folder is not None and not folder.is_dir():
        raise pytest.UsageError(f"--data {folder} is not a folder")
    return folder


@pytest.fixture(scope="session")
def device(request):
    return torch.device(request.config.getoption("--device"))


@pytest.fixture
def race(benchmark, device):
    """``race(case, contender, call)`` times one contender. A peer's ``target`` is the least number
    of times as fast as it that ``torch_geodesic`` should be."""

    def run(case, contender, call, *, target=None, threads=THREADS, rounds=15):
        def finished():
            result = call()
            if device.type == "cuda":
                torch.cuda.synchronize()
            return result

        torch.set_num_threads(threads)
        benchmark.group = case
        result = benchmark.pedantic(finished, rounds=rounds, warmup_rounds=min(2, rounds - 1))
        if benchmark.stats:
            _timings[case][contender, threads] = Timing(benchmark.stats["median"], target)
        return result

    return run


def pytest_terminal_summary(terminalreporter, config):
    if not _timings:
        return
    source = "real data" if config.getoption("--data") else "generated shapes"
    terminalreporter.section(f"medians on {config.getoption('--device')}, {source}")
    write = terminalreporter.write_line
    write("| case | ours, ms | peer | peer, ms | ratio | ours on one thread | target |")
    write("|---|--:|---|--:|--:|--:|---|")
    for case, timings in _timings.items():
        ours, alone = timings.get((OURS, THREADS)), timings.get((OURS, 1))
        for (peer, _), (seconds, target) in timings.items():
            if peer == OURS or ours is None:
                continue
            ratio, single = seconds / ours.seconds, alone and seconds / alone.seconds
            met = target and ratio >= target and (single is None or single > 1)
            cells = [
                case,
                f"{ours.seconds * 1e3:.4g}",
                peer,
                f"{seconds * 1e3:.4g}",
                f"{ratio:.1f}",
            ]
            cells.append(f"{single:.1f}" if single else "")
            cells.append(f"{target:g} {'met' if met else 'MISSED'}" if target else "")
            write(f"| {' | '.join(cells)} |")
