from tests.support.browser import browser, new_page, visit  # noqa: F401
from tests.support.disks import disk, spoil  # noqa: F401
