import asyncio
from contextlib import closing

import pytest

from tokendial.core import Request
from tokendial.core.duplex import IDLE, TrainedTurns
from tokendial.engines.catalog import Catalog
from tokendial.engines.duplex import next_slice
from tokendial.engines.options import CatalogOptions
from tokendial.engines.registry import EngineKind, engine_kinds


@pytest.mark.parametrize(
    ("pieces", "said", "recorded"),
    [(["Par", "is\ufffd"], "Paris", "Paris"), ([IDLE], "", IDLE), ([], "", IDLE)],
)
def test_a_slice_holds_whole_characters_and_no_word_for_silence(
    tmp_path, monkeypatch, pieces, said, recorded
):
    kind = EngineKind("script", "tests.servers.script:open_model")
    monkeypatch.setitem(engine_kinds(), "script", kind)
    with closing(Catalog(CatalogOptions(model=["script:lines"], data_dir=tmp_path))) as catalog:
        catalog.load().replies, turns = [pieces], TrainedTurns()
        reply = asyncio.run(next_slice(catalog, None, turns, "Hi", Request(IDLE)))
    assert reply.text == said
    assert [message.content for message in turns.messages] == ["Hi", recorded]
