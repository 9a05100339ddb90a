"""Answering a request with content blocks, whole or as named events."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable
from contextlib import ExitStack

from starlette.responses import Response

from tokendial.core.errors import TokendialError
from tokendial.core.events import Finish
from tokendial.engines.stream import Stream
from tokendial.servers.json_codec import json_response, to_json
from tokendial.servers.protocols.common.blocks import Blocks, Change
from tokendial.servers.protocols.common.objects import Json
from tokendial.servers.protocols.streaming import WRITE_INTERVAL, EventStream, resumed, until_ended


class Answer(ABC):
    """One API's way to write a reply. Each of its events has a `type`."""

    def __init__(self, prefill: str = "") -> None:
        self.blocks = Blocks(prefill)

    @abstractmethod
    def whole(self, finish: Finish) -> Json: ...

    @abstractmethod
    def opening(self) -> Iterable[Json]: ...

    @abstractmethod
    def changed(self, change: Change) -> Iterable[Json]: ...

    @abstractmethod
    def closing(self, finish: Finish) -> Iterable[Json]: ...

    @abstractmethod
    def failure(self, error: TokendialError) -> Iterable[Json]: ...

    async def respond(self, stream: Stream, *, streamed: bool) -> Response:
        """The status waits for the first token: until then, a failure is an HTTP error."""
        with ExitStack() as running:
            running.enter_context(stream)
            if not streamed:
                [finish] = await until_ended([stream])
                self.blocks.read([event async for event in stream])
                return json_response(self.whole(finish))
            writes = self._writes(stream)
            first = await anext(writes)
            running.pop_all()
        return EventStream(resumed(first, writes, lambda e: self._write(self.failure(e))), [stream])

    def numbered(self, event: Json) -> Json:
        """The event as it is sent."""
        return event

    async def _writes(self, stream: Stream) -> AsyncGenerator[str, None]:
        blocks = self.blocks
        async for batch in stream.abatches(WRITE_INTERVAL):
            had_begun = blocks.begun
            blocks.read(batch)
            if not blocks.begun:
                continue
            events = [] if had_begun else list(self.opening())
            events += [event for change in blocks.changes() for event in self.changed(change)]
            events += self.closing(blocks.finish) if blocks.finish else ()
            if events:
                yield self._write(events)

    def _write(self, events: Iterable[Json]) -> str:
        return "".join(f"event: {e['type']}\ndata: {to_json(self.numbered(e))}\n\n" for e in events)
