"""Time and memory."""

import statistics
import time
from pathlib import Path
from typing import NamedTuple

import torch

THREADS = 2


def seconds(call):
    """The median of as many calls as fit in a third of a second, after one to warm up."""
    times = []
    while len(times) < 2 or sum(times) < 0.3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        if times[0] > 1:  # Warming up would change nothing.
            return times[0]
    return statistics.median(times[1:])


class Memory(NamedTuple):
    """Bytes resident in the process, or held by tensors on the GPU."""

    idle: int
    peak: int

    @property
    def step(self):
        return self.peak - self.idle


def memory_now(device):
    if device.type == "cuda":
        return Memory(torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated())
    # getrusage would include the peak of the parent process.
    status = Path("/proc/self/status").read_text()
    return Memory(*(1024 * int(status.split(key)[1].split()[0]) for key in ("VmRSS:", "VmHWM:")))
