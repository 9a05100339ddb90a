"""Replies that stop generating as soon as their client leaves."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing, suppress
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from tokendial.core.errors import TokendialError
from tokendial.core.events import Finish
from tokendial.engines.stream import Outcome, Stream

Result = TypeVar("Result")
WRITE_INTERVAL = 0.04
"""Seconds between two writes of a reply. Each wakes threads that compete with the model's."""


async def race(work: Awaitable[Result], departure: Awaitable[object]) -> Result:
    """The result of `work`. If `departure` comes first, cancel it and raise `ClientDisconnect`."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(departure)
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        leaving.cancel()
        await asyncio.gather(working, leaving, return_exceptions=True)
    if not working.cancelled():
        return working.result()
    leaving.result()
    raise ClientDisconnect


async def while_connected(request: Request, work: Awaitable[Result]) -> Result:
    """Await `work`, and cancel it if the client leaves. Read the request's body first."""
    return await race(work, _disconnection(request.receive))


async def until_ended(streams: Sequence[Stream]) -> list[Finish]:
    """Sleep through the tokens. The first failure is raised at once."""
    loop, outcomes = asyncio.get_running_loop(), asyncio.Queue[Outcome]()

    def report(outcome: Outcome) -> None:
        with suppress(RuntimeError):  # the event loop has closed
            loop.call_soon_threadsafe(outcomes.put_nowait, outcome)

    for stream in streams:
        stream.on_end(report)
    finishes = []
    for _ in streams:
        if isinstance(outcome := await outcomes.get(), TokendialError):
            raise outcome
        finishes.append(outcome)
    return finishes


async def resumed(
    first: str, writes: AsyncGenerator[str, None], failure: Callable[[TokendialError], str]
) -> AsyncGenerator[str, None]:
    """`writes` with its first put back. A failure is too late for a status, so it is written."""
    async with aclosing(writes):
        yield first
        try:
            async for write in writes:
                yield write
        except TokendialError as error:
            yield failure(error)


class EventStream(StreamingResponse):
    """Server-sent events. Each chunk is one write, so join a batch's events into one chunk.

    However the response ends, even before its first chunk, `streams` are cancelled.
    """

    media_type = "text/event-stream"

    def __init__(self, chunks: AsyncGenerator[str, None], streams: Iterable[Stream] = ()) -> None:
        super().__init__(chunks, headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
        self._chunks = chunks
        self._streams = streams

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with aclosing(self._chunks):
                with suppress(ClientDisconnect, OSError):
                    await race(self.stream_response(send), _disconnection(receive))
        finally:
            for stream in self._streams:
                stream.cancel()


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
