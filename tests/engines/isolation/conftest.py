import contextlib
import shutil

import pytest

from tests.engines.models.conftest import pristine, tiny_gguf  # noqa: F401
from tests.support.browser import browser, new_page, visit  # noqa: F401
from tokendial.engines.catalog import Catalog
from tokendial.engines.options import CatalogOptions


@pytest.fixture
def gguf(tiny_gguf, tmp_path):  # noqa: F811
    """A file of this test's own, so that its process can be told from any other."""
    return shutil.copy(tiny_gguf, tmp_path / "tiny.gguf")


@pytest.fixture
def make(engine_options):
    with contextlib.ExitStack() as stack:

        def make(*models, shared=False, **options):
            settings = CatalogOptions(model=list(map(str, models)), **engine_options | options)
            return stack.enter_context(contextlib.closing(Catalog(settings, shared=shared)))

        yield make


@pytest.fixture
def in_the_child(tmp_path, monkeypatch):
    """Has each model's process run some code first. It is given our `sys.path`."""

    def run(code):
        (folder := tmp_path / "site").mkdir()
        guard = "import sys\nif sys.orig_argv[2:3] == ['-m']:\n"
        (folder / "sitecustomize.py").write_text(f"{guard}    exec({code!r})\n")
        monkeypatch.syspath_prepend(folder)

    return run
