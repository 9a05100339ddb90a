"""Running the replies of one HTTP request, and answering with them whole or as a stream."""

import asyncio
import secrets
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import ExitStack, aclosing

from starlette.responses import Response

from tokendial.core.errors import TokendialError
from tokendial.core.events import Event
from tokendial.engines.catalog import Catalog
from tokendial.engines.stream import Stream
from tokendial.servers.errors import error_body
from tokendial.servers.json_codec import json_response, to_json
from tokendial.servers.protocols.common.objects import Json
from tokendial.servers.protocols.openai.choices import Choice
from tokendial.servers.protocols.streaming import WRITE_INTERVAL, EventStream, resumed, until_ended

Batch = tuple[Choice, list[Event]]


class Exchange:
    """If one reply fails, or the client leaves, all of them are cancelled."""

    def __init__(self, catalog: Catalog, model: str, choices: Sequence[Choice]) -> None:
        self._catalog, self._model, self._choices = catalog, model, choices
        self._streams: list[Stream] = []
        self._id = f"{choices[0].id_prefix}-{secrets.token_hex(12)}"
        self._created = int(time.time())

    async def whole(self) -> Response:
        with ExitStack() as running:
            await self._submit(running)
            await until_ended(self._streams)
            choices = [
                choice.whole([event async for event in stream])
                for choice, stream in zip(self._choices, self._streams, strict=True)
            ]
        head = self._head(self._choices[0].whole_object)
        figures = {"usage": self._usage(), "timings": self._choices[0].timings}
        return json_response(head | {"choices": choices, **figures})

    async def streamed(self, *, with_usage: bool) -> Response:
        """The status waits for the first token: until then, a failure is an HTTP error."""
        with ExitStack() as running:
            await self._submit(running)
            writes = self._writes(with_usage)
            first = await anext(writes)
            running.pop_all()
        return EventStream(resumed(first, writes, _failure), self._streams)

    async def _submit(self, running: ExitStack) -> None:
        for choice in self._choices:
            stream = await self._catalog.astream(self._model, choice.request)
            self._streams.append(running.enter_context(stream))

    async def _writes(self, with_usage: bool) -> AsyncGenerator[str, None]:
        head = self._head(self._choices[0].chunk_object)
        before = f'data: {to_json(head)[:-1]},"choices":['
        after = ',"usage":null}\n\n' if with_usage else "}\n\n"

        def written(choice: Choice, chunk: Json) -> str:
            timings = f',"timings":{to_json(choice.timings)}' if chunk["finish_reason"] else ""
            return f"{before}{to_json(chunk)}]{timings}{after}"

        async with aclosing(self._arrivals()) as arrivals:
            async for batches in arrivals:
                if chunks := [written(c, one) for c, events in batches for one in c.chunks(events)]:
                    yield "".join(chunks)
        usage = _event(head | {"choices": [], "usage": self._usage()}) if with_usage else ""
        yield f"{usage}data: [DONE]\n\n"

    async def _arrivals(self) -> AsyncGenerator[list[Batch], None]:
        """What has arrived for any of the choices."""
        if len(self._streams) == 1:  # the usual case, spared a task and a queue
            async for events in self._streams[0].abatches(WRITE_INTERVAL):
                yield [(self._choices[0], events)]
            return
        readers = [stream.abatches(WRITE_INTERVAL) for stream in self._streams]
        waiting = {asyncio.ensure_future(anext(r, None)): i for i, r in enumerate(readers)}
        try:
            while waiting:
                done, _ = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
                batches = []
                for task in sorted(done, key=waiting.__getitem__):
                    index = waiting.pop(task)
                    if arrived := task.result():
                        batches.append((self._choices[index], arrived))
                        waiting[asyncio.ensure_future(anext(readers[index], None))] = index
                yield batches
        finally:
            for task in waiting:
                task.cancel()
            await asyncio.gather(*waiting, return_exceptions=True)

    def _head(self, kind: str) -> Json:
        return {"id": self._id, "object": kind, "created": self._created, "model": self._model}

    def _usage(self) -> Json:
        """A prompt counts once, however many replies it gets."""
        prompts = [choice.usage for choice in self._choices if choice.request.choice == 0]
        prompt = sum(usage.prompt_tokens for usage in prompts)
        completion = sum(choice.usage.completion_tokens for choice in self._choices)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": sum(u.cached_tokens for u in prompts)},
        }


def _failure(error: TokendialError) -> str:
    return _event(error_body(error))  # OpenAI's clients raise on an event with "error"


def _event(data: Json) -> str:
    return f"data: {to_json(data)}\n\n"
