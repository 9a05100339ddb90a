"""What this machine can give: cores and memory, within any container's limits."""

import contextlib
import math
import os
import re
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")
_HELD = re.compile(rb"^(?:anon|file_mapped|total_rss|total_mapped_file) (\d+)$", re.MULTILINE)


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
        free = min(free, limit - _held_in_container())
    return max(free, 0)


def on_zerogpu() -> bool:
    """By the variable alone: in a checkout, `import spaces` finds a folder of ours."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def _held_in_container() -> int:
    """By all its processes. Its own total also counts file cache, which it gives back on demand."""
    for name in ("memory.stat", "memory/memory.stat"):
        with contextlib.suppress(OSError):
            return sum(map(int, _HELD.findall((CGROUP / name).read_bytes())))
    return int(psutil.Process().memory_info().rss)


def _numbers(*names: str) -> list[int]:
    """The numbers in these cgroup files, or none if one is missing or says "max"."""
    try:
        return [int(word) for name in names for word in (CGROUP / name).read_bytes().split()]
    except (OSError, ValueError):
        return []
