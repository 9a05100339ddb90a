"""Keeping a model in pages of 2 MB, on Linux.

Every step reads all the weights. In pages of 4 kB that is tens of thousands of address
translations, each of which is a double walk in a virtual machine.
"""

import ctypes
import re
from functools import cache
from pathlib import Path

SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")
SMALLEST = 16 << 20
"""A smaller mapping may be a thread's stack, which is mostly unused."""
_COLLAPSE = 25  # MADV_COLLAPSE, from Linux 6.1
_OWN_MEMORY = re.compile(rb"^(\w+)-(\w+) rw-p \w+ 00:00 0 +(?:\[heap\])?$", re.MULTILINE)


@cache
def available() -> bool:
    """Whether the kernel can do it, and the machine's owner has not forbidden it."""
    try:
        return b"[never]" not in SETTING.read_bytes() and _collapse(0, 0)
    except OSError:
        return False


def gather() -> None:
    """Move what the process holds into huge pages, where the kernel has some to give.

    llama.cpp does not say where its buffers are, so this takes every large mapping. It leaves out
    mapped files and each 2 MB in which nothing was written, and binds no later allocation.
    """
    if available():
        for span in _OWN_MEMORY.findall(Path("/proc/self/maps").read_bytes()):
            start, end = (int(address, 16) for address in span)
            if end - start >= SMALLEST:
                _collapse(start, end - start)


def _collapse(start: int, length: int) -> bool:
    return not ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), _COLLAPSE)
