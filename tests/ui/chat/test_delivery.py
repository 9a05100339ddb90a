import asyncio
from contextlib import closing

from tests.ui import parrot
from tokendial.core import Message, Reply, Request
from tokendial.core.duplex import IDLE
from tokendial.engines.catalog import Catalog
from tokendial.engines.options import CatalogOptions
from tokendial.ui.chat.delivery import in_slices
from tokendial.ui.rpc import Call
from tokendial.ui.visitor import Visitor


def test_a_duplex_model_is_fed_silence_until_it_falls_silent(tmp_path):
    async def hear(catalog):
        reply, request = Reply(), Request([Message("user", "hello")])
        async for events in in_slices(
            catalog, "parrot:a", request, Call(Visitor("ada", "ada", local=False), {})
        ):
            for event in events:
                reply.add(event)
        return reply

    with (
        parrot.installed(),
        closing(Catalog(CatalogOptions(model=["parrot:a"], data_dir=tmp_path))) as catalog,
    ):
        reply = asyncio.run(hear(catalog))
    assert (reply.text, reply.finish.reason) == ("hello", "stop")
    assert [turn.content for turn in parrot.requests[-1].messages] == ["hello", "hello", IDLE]
