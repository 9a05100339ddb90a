import asyncio
from contextlib import aclosing, closing

import pytest

from tests.ui import parrot
from tokendial.core import GenerationError, Message, Reply, Request
from tokendial.core.duplex import IDLE
from tokendial.engines.catalog import Catalog
from tokendial.engines.options import CatalogOptions
from tokendial.ui.chat.delivery import in_slices, with_heartbeat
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


def test_a_heartbeat_fills_a_stall_and_hides_neither_batches_nor_errors():
    go_on, heard = asyncio.Event(), []

    async def stalling():
        yield ["before"]
        await go_on.wait()
        yield ["after"]
        raise GenerationError("It broke.")

    async def listen():
        async for batch in with_heartbeat(stalling(), 0.001):
            heard.extend(batch)
            if heard and not batch:
                go_on.set()

    with pytest.raises(GenerationError, match="It broke"):
        asyncio.run(asyncio.wait_for(listen(), 60))
    assert heard == ["before", "after"]


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_reader_that_leaves_during_a_stall_ends_the_reply(cancelled):
    ended = []

    async def stalling():
        try:
            yield await asyncio.Future()
        finally:
            ended.append(True)

    async def leave():
        async with aclosing(with_heartbeat(stalling(), 0.001)) as batches:
            assert await anext(batches) == []
            if cancelled:
                reading = asyncio.ensure_future(anext(batches))
                await asyncio.sleep(0)
                reading.cancel()
                await asyncio.wait([reading])
        assert ended

    asyncio.run(leave())
