import pytest

from tests.support.app import eventually, running
from tests.support.browser import browser, new_page  # noqa: F401
from tokendial.engines.registry import EngineKind, engine_kinds

PERSONA = "Captain Mirelda sails the northern seas, and keeps a parrot named Biscuit. " * 8


@pytest.fixture(scope="package")
def terse(data_dir):
    """The real model with short replies, since the plain protocols cannot ask for them."""
    persona = {"tcp_persona": PERSONA, "tcp_persona_name": "Mirelda"}
    with running(data_dir, tcp_port=0, max_reply_tokens=24, parallel=8, **persona) as app:
        yield app


@pytest.fixture
def asked(terse, monkeypatch):
    """Every request that reaches `terse`'s model during a test, with its outcome once known."""
    engine, seen = terse.catalog.load(), []
    start = engine.start

    def record(request, stream):
        seen.append(entry := {"request": request})
        stream.on_end(lambda outcome: entry.update(outcome=outcome))
        start(request, stream)

    monkeypatch.setattr(engine, "start", record)
    return seen


@pytest.fixture(scope="package")
def script_kind():
    with pytest.MonkeyPatch.context() as patch:
        kind = EngineKind("script", "tests.servers.script:open_model")
        patch.setitem(engine_kinds(), "script", kind)
        yield


@pytest.fixture(scope="package")
def scripted(data_dir, script_kind):
    limits = {"max_body": 100_000, "max_frame": 10_000, "max_streams": 4, "max_connections": 6}
    tcp = {"tcp_port": 0, "tcp_instruction_words": 3, "tcp_response_words": 2}
    with running(data_dir, model=["script:lines"], stall_timeout=1, **limits, **tcp) as app:
        yield app


@pytest.fixture
def script(scripted):
    """`scripted`'s engine. A test must leave no reply running."""
    engine = scripted.catalog.load()
    engine.reset()
    yield engine
    eventually(lambda: not scripted.catalog.admission.streams(scripted.catalog.default))
