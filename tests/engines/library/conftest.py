from contextlib import ExitStack, closing

import pytest

from tests.engines.models.conftest import hub, options, pristine, tiny, tiny_gguf  # noqa: F401
from tests.support.other_programs import move_home
from tokendial.engines.catalog import Catalog
from tokendial.engines.library import Library
from tokendial.engines.options import CatalogOptions


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    move_home(tmp_path / "home", monkeypatch)
    return tmp_path / "home"


@pytest.fixture
def start(tmp_path, tiny_gguf):  # noqa: F811
    """Each call is a new start of the app, on the same data folder."""
    with ExitStack() as stack:

        def start(*, shared=False, **settings):
            usual = {"model": [str(tiny_gguf)], "data_dir": tmp_path / "data", "threads": 1}
            usual["isolate"] = False  # a process takes a second to start, and these load often
            catalog = Catalog(CatalogOptions(**usual | settings), shared=shared)
            return Library(stack.enter_context(closing(catalog)))

        yield start


@pytest.fixture
def quantised(hub, tiny_gguf):  # noqa: F811
    """A repository as their publishers fill them. Every file is the tiny model, padded."""
    names = ["m-Q4_K_M", "m-UD-Q4_K_XL", "m-Q8_0", "mmproj-F16", "mtp-m-Q4_K_M", "imatrix_acme"]
    data = tiny_gguf.read_bytes()
    files = {f"{name}.gguf": data + bytes(32 * at) for at, name in enumerate(names)}
    return hub.publish("acme/m-GGUF", files)
