from contextlib import closing

import pytest

from tests.support.disks import disk, spoil  # noqa: F401
from tokendial.storage.conversations.store import Store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "conversations.sqlite"


@pytest.fixture
def store(path):
    with closing(Store(path)) as store:
        yield store
