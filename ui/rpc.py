"""The link between the page's scripts and Python. `static/wire.js` is the other end.

A *function* answers once. A *stream* becomes a run (`runs.py`), which yields small patches. Both
are asked for in one Gradio event that skips the queue. Following and stopping a run are plain
routes, so neither waits for anything else.
"""

import asyncio
import inspect
import json
from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import gradio as gr
from fastapi import APIRouter, Request
from fastapi.responses import Response, StreamingResponse
from gradio.events import api
from pydantic import BaseModel, Field, ValidationError

from tokendial.core.errors import Busy, InvalidRequest
from tokendial.core.json_size import require_modest
from tokendial.core.unicode import well_formed_json
from tokendial.core.validation import validate
from tokendial.engines.local import zerogpu
from tokendial.ui.refusals import explain
from tokendial.ui.runs import Run, Runs
from tokendial.ui.visitor import AccountChanged, Sender, Visitor, client_of, identify

Json = dict[str, Any]
Arguments = TypeVar("Arguments", bound=BaseModel)
Result = TypeVar("Result")

MAX_CALLS, MAX_THREADS = 32, 2
"""Functions that one client may have waiting or running, and the threads that they share."""
LONGEST_FOLLOWER = 4096
OUT_OF_DATE = "This page is out of date. Reload it."


@dataclass(slots=True)
class Call:
    """One request from a visitor's page."""

    visitor: Visitor
    args: Json
    stopped: bool = False
    _on_stop: list[Callable[[], object]] = field(default_factory=list)

    @property
    def owner(self) -> str:
        return self.visitor.owner

    @property
    def client(self) -> str:
        return self.visitor.client

    def parse(self, model: type[Arguments]) -> Arguments:
        return validate(model, self.args)

    def on_stop(self, callback: Callable[[], object]) -> None:
        """Call back when the visitor stops this stream, or when it ends."""
        if self.stopped:
            callback()
        else:
            self._on_stop.append(callback)

    def stop(self) -> None:
        self.stopped = True
        while self._on_stop:
            self._on_stop.pop()()


Streamer = Callable[[Call], AsyncGenerator[Any, None]]


class _Message(Sender):
    name: str
    args: Json


class _Named(BaseModel):
    run: str = Field(max_length=64)


class _Start(_Named):
    name: str
    args: Json


class _Follower(Sender, _Named):
    offset: int = Field(default=0, ge=0)


class Rpc:
    """Register functions and streams, `render` once, and serve `routes` beside the page."""

    def __init__(self) -> None:
        self.runs = Runs()
        self.routes = APIRouter(prefix="/page", include_in_schema=False)
        self.routes.add_api_route("/follow", self._follow, methods=["POST"])
        self.routes.add_api_route("/stop", self._stop, methods=["POST"])
        self._functions: dict[str, Callable[[Call], Any]] = {
            "ping": lambda _: None,
            "start": self._start,
            "renew": self._renew,
        }
        self._streams: dict[str, tuple[Streamer, str | None]] = {}
        self._in_flight: Counter[str] = Counter()
        self._threads: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def function(self, name: str, function: Callable[[Call], Any]) -> None:
        """Serve `await call(name, args)`. A plain function runs in a thread."""
        self._functions[name] = function

    def stream(self, name: str, streamer: Streamer, *, topic: str | None = None) -> None:
        """Serve `for await (const patch of stream(name, args))`.

        `topic` names the argument that `runs.about` finds the run by.
        """
        self._streams[name] = streamer, topic

    def render(self) -> None:
        # Text goes in and out, or Gradio would search every value of both for files.
        async def page(request: gr.Request, message: str) -> str:
            return await self.answer(message, request.request)

        api(page, api_name="page", queue=False, api_visibility="private")

    async def answer(self, text: str, request: Any) -> str:
        client = client_of(request)
        self._in_flight[client] += 1
        try:
            if self._in_flight[client] > MAX_CALLS:
                raise Busy("Too many requests at once. Try again in a moment.")
            message = await self.in_thread(client, lambda: _read(_Message, text))
            call = Call(identify(message, request), message.args)
            if (function := self._functions.get(message.name)) is None:
                raise InvalidRequest(OUT_OF_DATE)
            zerogpu.visitor_context.set(partial(copy_context))  # this visitor's, and no other's
            if inspect.iscoroutinefunction(function):
                return json.dumps({"result": await function(call)})
            return await self.in_thread(client, lambda: json.dumps({"result": function(call)}))
        except Exception as error:
            changed = isinstance(error, AccountChanged)
            return json.dumps({"error": explain(error), "account_changed": changed})
        finally:
            self._in_flight -= Counter([client])

    async def in_thread(self, client: str, work: Callable[[], Result]) -> Result:
        """One client's slow calls wait for each other, and leave threads for everyone else."""
        async with self._threads.setdefault(client, asyncio.Semaphore(MAX_THREADS)):
            return await asyncio.to_thread(work)

    async def _start(self, call: Call) -> None:
        asked = call.parse(_Start)
        if asked.name not in self._streams:
            raise InvalidRequest(OUT_OF_DATE)
        streamer, argument = self._streams[asked.name]
        own = Call(call.visitor, asked.args)
        topic = argument and str(asked.args.get(argument))
        self.runs.start(call.visitor, asked.run, topic, streamer(own), own.stop)

    async def _renew(self, call: Call) -> None:
        if (run := self.runs.find(call.owner, call.parse(_Named).run)) and not run.ended:
            run.contexts.give()

    async def _follow(self, request: Request) -> Response:
        run, offset = await self._followed(request)
        if run is None:
            return Response(status_code=410)

        async def events() -> AsyncGenerator[str, None]:
            async with aclosing(run.follow(offset)) as batches:
                async for frames in batches:
                    yield "".join(f"data: {frame}\n\n" for frame in frames)

        unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(events(), media_type="text/event-stream", headers=unbuffered)

    async def _stop(self, request: Request) -> Response:
        run, _ = await self._followed(request)
        if run:
            run.stop()
        return Response(status_code=204)

    async def _followed(self, request: Request) -> tuple[Run | None, int]:
        if len(body := await request.body()) > LONGEST_FOLLOWER:
            raise InvalidRequest(OUT_OF_DATE)
        follower = _read(_Follower, body.decode(errors="replace"))
        try:
            owner = identify(follower, request).owner
        except AccountChanged:  # the tab learns that from the call that it makes next
            return None, 0
        return self.runs.find(owner, follower.run), follower.offset


def _read(model: type[Arguments], text: str) -> Arguments:
    require_modest(text)
    try:
        return model.model_validate_json(well_formed_json(text))
    except ValidationError:
        raise InvalidRequest(OUT_OF_DATE) from None
