"""Refuses a result that the computer cannot hold.

Linux grants almost any allocation, and kills the process later when its pages are touched.
"""

from pathlib import Path

import psutil

# Asking the system takes longer than a small call does, so this much is taken for granted.
GRANTED_BYTES = 256 << 20

# A container's limit, and where to find its use without the file cache: in cgroup v2, and in v1.
_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_FILES = [
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
]


def available() -> int:
    """Bytes that the process can still take."""
    spare = [psutil.virtual_memory().available + psutil.swap_memory().free]
    for limit_file, statistics_file, in_use in _CGROUP_FILES:
        try:
            statistics = (_CGROUP / statistics_file).read_text().split()
            used = int(statistics[statistics.index(in_use) + 1])
            spare.append(int((_CGROUP / limit_file).read_text()) - used)
        except (OSError, ValueError):  # No such container, or a limit of "max".
            continue
    return max(0, min(spare))


def room_for(wanted: int, bytes_each: int) -> int:
    """How many items may be made, of which there can be about ``wanted``."""
    if wanted * bytes_each <= GRANTED_BYTES:
        return 2**62
    return available() // bytes_each


def exhausted(what: str, remedy: str) -> MemoryError:
    return MemoryError(f"{what} would not fit in the {available() / 1e9:.1f} GB left; {remedy}")
