"""How a reply reaches the page: as fast as it is written, or in live mode at a speaking pace."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from tokendial.core.duplex import SLICE_TOKENS, TrainedTurns
from tokendial.core.events import Event, Finish, Token, Usage
from tokendial.core.prompt.formats.cpm import DuplexMiniCpm
from tokendial.core.request import Request
from tokendial.engines.catalog import Catalog
from tokendial.engines.duplex import next_slice
from tokendial.ui.rpc import Call

Batches = AsyncGenerator[list[Event], None]

PATCH_INTERVAL = 0.1
BEATS_PER_SLICE = 5
"""Live mode says one duplex slice a second, in this many steps."""
TRAINED_FORMAT = DuplexMiniCpm.name
MAX_SLICES = 64


async def written(catalog: Catalog, model: str, request: Request, call: Call) -> Batches:
    with await catalog.astream(model, request) as stream:
        call.on_stop(stream.cancel)
        async for events in stream.abatches(PATCH_INTERVAL):
            yield events


async def spoken(batches: Batches, call: Call) -> Batches:
    """Slow enough to talk over. An interrupted reply keeps only what was already said."""
    said = 0
    async with aclosing(batches):
        async for events in batches:
            unsaid = deque(events)
            while unsaid:
                beat = _take(unsaid, SLICE_TOKENS // BEATS_PER_SLICE)
                said += sum(isinstance(event, Token) for event in beat)
                yield beat
                if any(isinstance(event, Finish) for event in beat):
                    return
                await asyncio.sleep(1 / BEATS_PER_SLICE)
                if call.stopped:
                    yield [Finish("cancelled", usage=Usage(completion_tokens=said))]
                    return


async def in_slices(catalog: Catalog, model: str, request: Request, call: Call) -> Batches:
    """A duplex-trained model says a slice for each one it hears, so it is then fed silence."""
    turns = TrainedTurns()
    *turns.messages, asked = request.messages
    heard, tokens = asked.content, 0
    finish = Finish("length")
    for step in range(MAX_SLICES):
        if call.stopped or not (reply := await next_slice(catalog, model, turns, heard, request)):
            finish = Finish("cancelled" if call.stopped else "stop")
            break
        opening: list[Event] = [reply.started] if step == 0 and reply.started else []
        yield [*opening, *reply.tokens]
        heard, tokens = "", tokens + len(reply.tokens)
    yield [replace(finish, usage=Usage(completion_tokens=tokens))]


async def with_heartbeat(batches: Batches, interval: float) -> Batches:
    """The batches, and an empty one for each `interval` in which none comes."""
    async with aclosing(batches):
        while True:
            coming = asyncio.ensure_future(anext(batches, None))
            try:
                await asyncio.wait([coming], timeout=interval)
                while not coming.done():
                    yield []
                    await asyncio.wait([coming], timeout=interval)
            finally:
                if coming.cancel():
                    await asyncio.wait([coming])
            if (events := coming.result()) is None:
                return
            yield events


def _take(events: deque[Event], tokens: int) -> list[Event]:
    """Events up to the next few tokens of the answer. Thinking is silent, so it takes no time."""
    taken = []
    while events and (tokens or not isinstance(events[0], Token)):
        taken.append(event := events.popleft())
        tokens -= isinstance(event, Token) and not event.reasoning
    return taken
