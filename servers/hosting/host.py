"""A background thread that serves some ports on an event loop of its own.

Only this module uses uvicorn's undocumented parts: its protocol classes, and its server's
`startup`, `shutdown` and `server_state`. Nothing public can cut off a stalled reader, so there is
no fallback, and the pin stops at the newest version that was tested.
"""

import asyncio
import socket
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import ClassVar

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from tokendial.servers.options import ServerOptions

WORKERS = 64
"""Threads that tokenise prompts and read the store. They start only when needed."""
WORKER_LIFE = 30
"""Seconds. A pool keeps every thread that a rush once started, so it is replaced this often."""
GRACE = 0.5
"""Seconds that replies get to say why they end, before their connections are cut."""


class Host:
    """Serves each socket with its app. `beside` is held open on the same loop meanwhile."""

    def __init__(
        self,
        name: str,
        apps: Mapping[socket.socket, ASGIApp],
        options: ServerOptions,
        beside: AbstractAsyncContextManager[object] | None = None,
    ) -> None:
        self._sockets = list(apps)
        self._apps = {listener.getsockname()[1]: app for listener, app in apps.items()}
        self._beside = beside or nullcontext()
        timeouts = {"stall_timeout": options.stall_timeout}
        config = uvicorn.Config(
            self._route,
            interface="asgi3",
            http=type("Http", (_DropsStalledReader, H11Protocol), timeouts),
            ws=type("WebSocket", (_DropsStalledReader, WebSocketsSansIOProtocol), timeouts),
            ws_max_size=options.max_frame,
            ws_per_message_deflate=False,  # a few bytes a frame: it would only cost CPU
            ws_ping_timeout=options.stall_timeout,
            lifespan="off",
            proxy_headers=False,  # our middleware decides whose to believe
            server_header=False,
            access_log=False,
            log_config=None,
            log_level="error",
            timeout_graceful_shutdown=2,
        )
        self._server = _Server(config)
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        """Return once it accepts connections."""
        self._thread.start()
        self._server.listening.result()

    def stop(self) -> None:
        """Begin to shut down. `join` waits for the end."""
        self._server.should_exit = True

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout=3)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._apps[scope["server"][1]](scope, receive, send)

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
        except BaseException as error:
            if self._server.listening.done():
                raise
            self._server.listening.set_exception(error)

    async def _serve(self) -> None:
        self._renew_workers()
        async with self._beside:
            await self._server.serve(self._sockets)

    def _renew_workers(self, old: ThreadPoolExecutor | None = None) -> None:
        loop, workers = asyncio.get_running_loop(), ThreadPoolExecutor(WORKERS, self._thread.name)
        loop.set_default_executor(workers)
        if old:
            old.shutdown(wait=False)  # its threads finish what they were given
        if not self._server.should_exit:
            loop.call_later(WORKER_LIFE, self._renew_workers, workers)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.listening: Future[None] = Future()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.listening.set_result(None)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for open responses, and an open page always has one.
        asyncio.get_running_loop().call_later(GRACE, self._cut_connections)
        await super().shutdown(sockets)

    def _cut_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class _DropsStalledReader(asyncio.Protocol):
    """Cuts off a client that takes nothing for too long. A plain close would wait for it."""

    stall_timeout: ClassVar[float]
    transport: asyncio.Transport
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.transport.set_write_buffer_limits(0)  # pause as soon as the kernel's buffer is full

    def pause_writing(self) -> None:
        super().pause_writing()
        loop = asyncio.get_running_loop()
        self._deadline = loop.call_later(self.stall_timeout, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._relent()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._relent()

    def _relent(self) -> None:
        if self._deadline:
            self._deadline.cancel()
