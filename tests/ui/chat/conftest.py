import pytest

from tests.support.app import running
from tests.support.disks import disk, spoil  # noqa: F401
from tests.ui import parrot

MODELS = ["parrot:grey", "parrot:slow", "parrot:plain", "dodo:last"]


@pytest.fixture(scope="module")
def parrots():
    with parrot.installed():
        yield


@pytest.fixture(autouse=True)
def _own_signal():
    parrot.renew()


@pytest.fixture(scope="module")
def local(data_dir, parrots):
    with running(data_dir, model=MODELS) as app:
        yield app


@pytest.fixture
def chat(local, visit):
    return visit(local.url, permissions=["clipboard-read", "clipboard-write"])
