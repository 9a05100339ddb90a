"""The link between the page's scripts and Python. `static/wire.js` is the other end.

A *function* answers once and skips Gradio's queue. A *stream* is a Gradio event, so it can read
components, and yields small patches. Gradio may merge values that arrive together into the last
one, so patches are numbered and a script that sees a gap asks for what it missed.
"""

import asyncio
import inspect
import json
import logging
import secrets
from collections import Counter, deque
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, TypeVar

import gradio as gr
from gradio.components import Component
from pydantic import BaseModel

from tokendial.core.errors import Busy, InvalidRequest, TokendialError
from tokendial.core.unicode import well_formed
from tokendial.core.validation import validate
from tokendial.ui import assets
from tokendial.ui.gradio_internals import payload_of, user_of
from tokendial.ui.visitor import AccountChanged, Visitor, client_of, identify

log = logging.getLogger(__name__)
Json = dict[str, Any]
Arguments = TypeVar("Arguments", bound=BaseModel)

REPLAY_FRAMES, REPLAY_SECONDS = 256, 30
MAX_CALLS = 32
"""Functions that one client may have running."""
QUIET: Json = {"api_visibility": "private", "show_progress": "hidden"}
"""Options for an event that only the page uses."""


@dataclass(slots=True)
class Call:
    """One request from a visitor's page."""

    visitor: Visitor
    args: Json
    values: Mapping[Component, Any] = field(default_factory=dict)
    """The values of a stream's `inputs`, unchecked."""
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


@dataclass(slots=True)
class _Channel:
    """The frames lately sent to one tab through one component."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    frames: deque[Json] = field(default_factory=lambda: deque(maxlen=REPLAY_FRAMES))
    sent: int = 0
    users: int = 0

    def frame(self, run: str, **content: Any) -> str:
        self.frames.append(frame := {"channel": self.id, "n": self.sent, "run": run, **content})
        self.sent += 1
        # Gradio would take this marker for one of its own and translate what follows it.
        return json.dumps(frame).replace("__i18n__", "\\u005f_i18n__")


class Rpc:
    """Register functions and streams, then `render` once, outside any tab."""

    def __init__(self) -> None:
        self._functions: dict[str, Callable[[Call], Any]] = {
            "ping": lambda _: None,
            "stop": self._stop,
            "replay": self._replay,
        }
        self._streams: dict[str, tuple[Streamer, set[Component]]] = {}
        self._in_flight: Counter[str] = Counter()
        self._runs: dict[tuple[str, str], Call] = {}
        self._channels: dict[tuple[str, str, str], _Channel] = {}

    def function(self, name: str, function: Callable[[Call], Any]) -> None:
        """Serve `await call(name, args)`. A plain function runs in a thread."""
        self._functions[name] = function

    def stream(self, name: str, streamer: Streamer, inputs: Iterable[Component] = ()) -> None:
        """Serve `for await (const patch of stream(name, args))`."""
        self._streams[name] = streamer, set(inputs)

    def render(self) -> None:
        async def call(message: Json, request: gr.Request) -> Json:
            return await self._call(message, request)

        assets.widget("static/wire.js", server_functions=[call], elem_classes="td-wire")
        for name, (streamer, inputs) in self._streams.items():
            self._render_stream(name, streamer, inputs)

    def _render_stream(self, name: str, streamer: Streamer, inputs: set[Component]) -> None:
        port = assets.widget("static/wire.js", value="", stream=name, elem_classes="td-wire")

        async def run(values: Any, event: gr.EventData, request: gr.Request) -> Any:
            message = payload_of(event)
            call = await asyncio.to_thread(
                _call_of, message, request.request, request.username, values
            )
            frames = self._run(name, streamer, call, str(message["run"]), str(request.session_hash))
            async with aclosing(frames):
                async for frame in frames:
                    yield frame

        read: set[Any] = inputs or {gr.Checkbox(visible=False)}  # none would mean no `values`
        port.submit(
            run,
            read,
            port,
            preprocess=False,
            postprocess=False,
            trigger_mode="multiple",
            concurrency_limit=None,
            **QUIET,
        ).failure(None, js=assets.script("static/wire.js", f"lose.bind(null, {name!r})"), **QUIET)

    async def _call(self, message: Json, request: gr.Request) -> Json:
        client = client_of(request)
        self._in_flight[client] += 1
        try:
            if self._in_flight[client] > MAX_CALLS:
                raise Busy("Too many requests at once. Try again in a moment.")
            user = await user_of(request)
            call = await asyncio.to_thread(_call_of, message, request, user, {})
            function = self._functions.get(str(message.get("name")))
            if function is None:
                raise InvalidRequest("This page is out of date. Reload it.")
            if inspect.iscoroutinefunction(function):
                return {"result": await function(call)}
            return {"result": await asyncio.to_thread(function, call)}
        except Exception as error:
            return {"error": explain(error), "account_changed": isinstance(error, AccountChanged)}
        finally:
            self._in_flight -= Counter([client])

    async def _run(
        self, name: str, streamer: Streamer, call: Call, run: str, tab: str
    ) -> AsyncGenerator[str, None]:
        key = call.owner, tab, name
        channel = self._channels.setdefault(key, _Channel())
        channel.users += 1
        self._runs[call.owner, run] = call
        try:
            yield channel.frame(run)  # from now on it can be stopped
            async with aclosing(streamer(call)) as patches:
                async for patch in patches:
                    yield channel.frame(run, patch=patch)
            yield channel.frame(run, end=True)
        except Exception as error:
            yield channel.frame(run, end=True, error=explain(error))
        finally:
            call.stop()
            self._runs.pop((call.owner, run), None)
            asyncio.get_running_loop().call_later(REPLAY_SECONDS, self._release, key)

    def _release(self, key: tuple[str, str, str]) -> None:
        self._channels[key].users -= 1
        if not self._channels[key].users:
            del self._channels[key]

    async def _stop(self, call: Call) -> None:
        if running := self._runs.get((call.owner, str(call.args.get("run")))):
            running.stop()

    async def _replay(self, call: Call) -> list[Json]:
        wanted = call.parse(_Replay)
        return [
            frame
            for (owner, *_), channel in self._channels.items()
            if owner == call.owner and channel.id == wanted.channel
            for frame in channel.frames
            if frame["n"] >= wanted.start
        ]


class _Replay(BaseModel):
    channel: str
    start: int


def explain(error: Exception) -> str:
    """What to tell a visitor. A fault of ours goes to the log, as it may name the host's files."""
    if isinstance(error, TokendialError):
        return str(error)
    log.error("The page failed", exc_info=error)
    return "Something went wrong in the app. Its log has the details."


def _call_of(
    message: object, request: Any, user: str | None, values: Mapping[Component, Any]
) -> Call:
    if not (isinstance(message, dict) and isinstance(message.get("args"), dict)):
        raise InvalidRequest("This page is out of date. Reload it.")
    visitor = identify(message, request, user)
    return Call(visitor, well_formed(message["args"]), well_formed(values))
