"""How much memory is left, so that a result which would not fit can be refused.

Linux grants almost any allocation, and kills the process later when its pages are touched.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for cgroup v2 and v1: the file of the limit, and the uses that cannot be reclaimed.
_ACCOUNTS = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def available() -> int:
    """Bytes that the process can still take."""
    in_computer = psutil.virtual_memory().available + psutil.swap_memory().free
    return max(0, min([in_computer, *_left_in_cgroups()]))


def _left_in_cgroups() -> Iterator[int]:
    """A container or a cluster's job may have a limit at any level above the process."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in _ACCOUNTS:
            continue
        (limit_file, uses), own = _ACCOUNTS[controller], Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = _CGROUPS / controller / level
            with suppress(OSError, ValueError):  # A level that is hidden, or has the limit "max".
                limit = int((folder / limit_file).read_text())
                used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield limit - sum(int(used.get(use, 0)) for use in uses)


def exhausted(what: str, remedy: str) -> MemoryError:
    return MemoryError(f"{what} would not fit in the {available() / 1e9:.1f} GB left; {remedy}")
