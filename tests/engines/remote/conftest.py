from contextlib import ExitStack

import pytest

from tests.engines.remote.scripted import Scripted
from tokendial.engines import open_engine


@pytest.fixture
def connect():
    """Gives a scripted server and the `openai:` engine on it."""
    with ExitStack() as stack:

        def connect(owner="someone", documents=None, refuse=None, model="", **options):
            server = stack.enter_context(Scripted(owner))
            server.documents |= documents or {}
            server.refuse = refuse or server.refuse
            spec = f"openai:{server.url}" + f"#{model}" * bool(model)
            return server, stack.enter_context(open_engine(spec, **options))

        yield connect
