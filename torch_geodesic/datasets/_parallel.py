"""Preprocessing the files of a data set in worker processes."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from pathlib import PurePosixPath
from typing import TypeVar

import torch
from tqdm import tqdm

from .. import _arguments
from ._files import Files

T = TypeVar("T")
Process = Callable[[PurePosixPath, bytes], T]

# Enough files in hand that one slow mesh does not leave the other workers idle.
_BACKLOG_PER_WORKER = 8


def read_in_parallel(
    files: Files, processes: Mapping[PurePosixPath, Process[T]], num_workers: int | None = None
) -> dict[PurePosixPath, T]:
    """Each file's ``process(name, content)``, under a progress bar. An error names its file."""
    if num_workers is None:
        # A DataLoader's worker may not have children, and one worker would only add overhead.
        alone = multiprocessing.current_process().daemon or torch.get_num_threads() == 1
        num_workers = 0 if alone else torch.get_num_threads()
    num_workers = min(_arguments.count(num_workers, "num_workers"), len(processes))
    in_order = [name for name in files if name in processes]
    results: Iterator[T]
    if num_workers == 0:
        results = (files.read(name, partial(processes[name], name)) for name in in_order)
    else:
        results = _in_workers(files, in_order, processes, num_workers)
    title = f"Preprocessing {files.path.name}"
    progress = tqdm(results, title, len(processes), unit="file", disable=None)  # on a terminal only
    return dict(zip(in_order, progress, strict=True))


def _start_worker() -> None:
    torch.set_num_threads(1)

    # If the parent is killed, a worker would wait for ever, and hold the cache's lock.
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _in_workers(
    files: Files,
    names: list[PurePosixPath],
    processes: Mapping[PurePosixPath, Process[T]],
    num_workers: int,
) -> Iterator[T]:
    """This process reads, so an archive is opened once and read from front to back."""
    pending: deque[tuple[PurePosixPath, Future[T]]] = deque()

    def oldest() -> T:
        name, future = pending.popleft()
        with files.blame(name):
            return future.result()

    pool = ProcessPoolExecutor(num_workers, initializer=_start_worker)
    try:
        for name in names:
            pending.append((name, pool.submit(processes[name], name, files.read(name, bytes))))
            if len(pending) >= _BACKLOG_PER_WORKER * num_workers:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        pool.shutdown(cancel_futures=True)
