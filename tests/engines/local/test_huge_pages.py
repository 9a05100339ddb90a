import mmap
import platform
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from tokendial.engines.local import huge_pages

SIZE = 2 * huge_pages.SMALLEST
HUGE = 2 << 20


def kilobytes(array, field):
    """What the kernel says of the mapping that starts at `array`."""
    smaps = Path("/proc/self/smaps").read_text()
    return int(re.search(rf"^{array.ctypes.data:x}-.*?^{field}: +(\d+)", smaps, re.M | re.S)[1])


def half_written():
    """A mapping of its own, in small pages even where the kernel's default is huge ones."""
    region = mmap.mmap(-1, SIZE + mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    region.madvise(mmap.MADV_DONTFORK, 0, SIZE)  # so that it is not merged with a neighbour
    memory = np.frombuffer(region, np.uint8, SIZE)
    region.madvise(mmap.MADV_NOHUGEPAGE)
    memory[: SIZE // 2] = 7
    assert kilobytes(memory, "AnonHugePages") == 0
    region.madvise(mmap.MADV_HUGEPAGE)
    return memory


def kernel_can_collapse():
    """Found without the code under test, so that a fault there cannot excuse itself."""
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[never]" in setting.read_text():
        return False
    return tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_written_memory_is_gathered_unchanged_and_unwritten_memory_stays_free():
    memory = half_written()
    huge_pages.gather()
    assert (memory[: SIZE // 2] == 7).all()
    assert kilobytes(memory, "Rss") * 1024 < SIZE * 0.6
    gathered = kilobytes(memory, "AnonHugePages") * 1024 >= SIZE // 2 - HUGE  # but for an odd start
    assert gathered == huge_pages.available() == kernel_can_collapse()


def test_the_machines_owner_can_forbid_it(tmp_path, monkeypatch):
    monkeypatch.setattr(huge_pages, "SETTING", setting := tmp_path / "enabled")
    assert not huge_pages.available.__wrapped__()
    setting.write_text("always madvise [never]\n")
    assert not huge_pages.available.__wrapped__()
