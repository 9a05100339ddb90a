"""What this machine can give: cores and memory, within any container's limits."""

import contextlib
import math
import os
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Physical cores that this process may use. In a container `os.cpu_count()` is the host's."""
    limits: list[float] = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    with contextlib.suppress(KeyError, ValueError):
        limits.append(float(os.environ["CPU_CORES"]))  # set on Hugging Face Spaces
    match _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        case [quota, period] if quota > 0:
            limits.append(quota / period)
    return max(1, math.floor(min(limits)))


def free_memory() -> int:
    """Bytes of RAM that can still be taken."""
    free = int(psutil.virtual_memory().available)
    for limit in _numbers("memory.max") or _numbers("memory/memory.limit_in_bytes"):
        # The cgroup's own usage counts file cache, which it gives back on demand.
        free = min(free, limit - psutil.Process().memory_info().rss)
    return max(free, 0)


def _numbers(*names: str) -> list[int]:
    """The numbers in these cgroup files, or none if one is missing or says "max"."""
    try:
        return [int(word) for name in names for word in (CGROUP / name).read_bytes().split()]
    except (OSError, ValueError):
        return []
