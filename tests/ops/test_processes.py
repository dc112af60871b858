"""The operators in a forked child, and under Ctrl-C."""

import multiprocessing
import signal
from unittest.mock import patch

import pytest
import torch
from clouds import batch_of, rand, sphere

import torch_geodesic as tg
from torch_geodesic import Surface, euclidean
from torch_geodesic._native import cpu


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_answers_after_threads_have_run(set_threads):
    def work():
        # Large enough that torch's own conversions and sums use threads too.
        x = sphere(40_000)
        edges = euclidean.knn_graph(x.half(), 4)
        surface = Surface.from_edges(x, edges)
        return edges, tg.geodesic_knn_interpolate(x[::4], x[::4], x, surface=surface)

    set_threads(2)
    expected = work()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: torch.testing.assert_close(work(), expected)
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
    assert torch.get_num_threads() == 2
    torch.testing.assert_close(work(), expected)


def long_calls():
    """Each is one task for a thread, or many, and would take seconds."""
    x, wide = sphere(150_000), rand(30_002, 64)
    surface = Surface.from_points(x, k=10)
    return {
        "search": lambda: tg.geodesic_radius(x, x[:20_000], 9.0, surface=surface),
        "spread": lambda: tg.geodesic_knn_interpolate(x[:99], x[:99], x, k=32, surface=surface),
        # The calling thread is likely to finish the small example, and then has to wait.
        "sample": lambda: euclidean.fps(wide, batch_of([2, 30_000]), 1.0),
        "build": lambda: Surface.from_points(wide, k=10),
    }


@pytest.mark.parametrize("threads", [1, 2])
def test_a_signal_handler_ends_a_kernel(set_threads, threads):
    returned, kernels = [], cpu._kernels

    class Timed:
        def __getattr__(self, name):
            def call(*args):
                # The timer counts the processor's time, so it rings in the kernel under any load.
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
                # `extend` keeps the result before Python would get to run a handler by itself.
                returned.extend(map(getattr(kernels, name), *zip(args, strict=True)))

            return call

    calls = long_calls()
    set_threads(threads)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for name, call in calls.items():
            with patch.object(cpu, "_kernels", Timed()), pytest.raises(KeyboardInterrupt):
                call()
            assert not returned, f"{name} ran to its end"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert euclidean.knn_graph(sphere(3000), 3).shape == (2, 9000)
