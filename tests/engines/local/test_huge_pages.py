import mmap
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from tokendial.engines.local import huge_pages

SIZE = 2 * huge_pages.SMALLEST


def kilobytes(array, field):
    """What the kernel says of the mapping that starts at `array`."""
    smaps = Path("/proc/self/smaps").read_text()
    return int(re.search(rf"^{array.ctypes.data:x}-.*?^{field}: +(\d+)", smaps, re.M | re.S)[1])


def own_mapping():
    region = mmap.mmap(-1, SIZE + mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    region.madvise(mmap.MADV_DONTFORK, 0, SIZE)  # so that it is not merged with a neighbour
    return np.frombuffer(region, np.uint8, SIZE)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_written_memory_is_gathered_unchanged_and_unwritten_memory_stays_free():
    memory = own_mapping()
    memory[: SIZE // 2] = 7
    huge_pages.gather()
    assert (memory[: SIZE // 2] == 7).all()
    assert kilobytes(memory, "Rss") * 1024 < SIZE * 0.6
    assert kilobytes(memory, "AnonHugePages") or not huge_pages.available()


def test_the_machines_owner_can_forbid_it(tmp_path, monkeypatch):
    monkeypatch.setattr(huge_pages, "SETTING", setting := tmp_path / "enabled")
    assert not huge_pages.available.__wrapped__()
    setting.write_text("always madvise [never]\n")
    assert not huge_pages.available.__wrapped__()
