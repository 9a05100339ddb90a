"""A small disk of its own, which a test can really fill or make read-only."""

import shutil
import subprocess
from contextlib import suppress

import pytest


class Disk:
    def __init__(self, path):
        self.path = path

    def fill(self):
        with suppress(OSError), (self.path / "filler").open("ab", buffering=0) as file:
            while file.write(bytes(4096)):
                pass
        assert shutil.disk_usage(self.path).free == 0

    def make_read_only(self):
        subprocess.run(["mount", "-o", "remount,ro", self.path], check=True)

    def restore(self):
        subprocess.run(["mount", "-o", "remount,rw", self.path], check=True)
        (self.path / "filler").unlink(missing_ok=True)


@pytest.fixture
def disk(tmp_path):
    (path := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "tokendial-test", path]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("A small disk cannot be mounted: run the tests as root, on Linux")
    yield Disk(path)
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture(params=["fill", "make_read_only"])
def spoil(request, disk):
    """Call it to make the disk unwritable, in each of the two ways."""
    return getattr(disk, request.param)
