from tests.support.disks import disk, spoil  # noqa: F401
