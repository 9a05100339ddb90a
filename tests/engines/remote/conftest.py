from contextlib import ExitStack

import pytest

from tests.engines.remote.scripted import Scripted
from tokendial.engines import open_engine


@pytest.fixture
def connect():
    """Gives a scripted server and the `openai:` engine on it."""
    with ExitStack() as stack:

        def connect(owner="someone", documents=None, **options):
            server = stack.enter_context(Scripted(owner))
            server.documents |= documents or {}
            return server, stack.enter_context(open_engine(f"openai:{server.url}", **options))

        yield connect
