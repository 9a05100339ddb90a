"""The quick form of `python -m benchmarks.soak`."""

import asyncio

import pytest

from benchmarks.crowd.clients import crowd
from benchmarks.crowd.protocols import EMBEDDING_MODEL, PROTOCOLS
from tests.support.app import eventually

pytestmark = pytest.mark.slow


def test_an_unruly_crowd_gets_whole_replies_or_clear_refusals(start_app):
    app = start_app(
        tcp_port=0,
        tcp_format="model",
        max_reply_tokens=16,
        max_queue=12,
        embedding_model=EMBEDDING_MODEL,
    )
    app.catalog.embeddings.preload().result()
    tally = asyncio.run(crowd(app.addresses, clients=3 * len(PROTOCOLS), seconds=10))
    assert tally.faults == []
    assert {protocol for protocol, _ in tally.outcomes} == {p.__name__ for p in PROTOCOLS}
    assert tally.echoes
    eventually(lambda: not app.catalog.admission.streams(app.catalog.default))
