"""Bounds what one client can make the app hold: bodies, frames and open connections."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokendial.core.errors import Busy
from tokendial.servers.errors import Refusal, refuse
from tokendial.servers.options import ServerOptions
from tokendial.servers.scope import OWNER

LOCAL_CONNECTIONS, SHARED_CONNECTIONS = 512, 32
MESSAGE_TOO_BIG = 1009  # RFC 6455, section 7.4.1


class Connections:
    """Counts each client's WebSocket and TCP connections. Safe from any thread."""

    def __init__(self, options: ServerOptions, *, shared: bool) -> None:
        self.limit = options.max_connections or (
            SHARED_CONNECTIONS if shared else LOCAL_CONNECTIONS
        )
        self._open: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def hold(self, owner: str) -> Iterator[None]:
        with self._lock:
            if self._open[owner] >= self.limit:
                raise Busy(
                    f"You have {self.limit} connections open, which is the limit "
                    "(--max-connections). Close one first."
                )
            self._open[owner] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open[owner] -= 1
                if not self._open[owner]:
                    del self._open[owner]

    def total(self) -> int:
        with self._lock:
            return self._open.total()


class Limits:
    def __init__(self, app: ASGIApp, options: ServerOptions, connections: Connections) -> None:
        self.app = app
        self.options = options
        self.connections = connections

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._http(scope, receive, send)
        elif scope["type"] == "websocket":
            await self._websocket(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _http(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit, size = self.options.max_body, 0
        too_large = f"A request's body is at most {limit:,} bytes (--max-body)."

        async def bounded() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > limit:  # FastAPI turns any other exception from here into a 400
                raise HTTPException(413, too_large)
            return message

        declared = Headers(scope=scope).get("content-length", "")
        if declared.isdecimal() and float(declared) > limit:
            await refuse(Refusal(413, "too_large", too_large), scope, receive, send)
        else:
            await self.app(scope, bounded, send)

    async def _websocket(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit = self.options.max_frame

        async def bounded() -> Message:
            # Our own server refuses such a frame before reading it; a user's server may not.
            message = await receive()
            if len(message.get("bytes") or (message.get("text") or "").encode()) <= limit:
                return message
            reason = f"A message is at most {limit:,} bytes (--max-frame)."
            await send({"type": "websocket.close", "code": MESSAGE_TOO_BIG, "reason": reason})
            return {"type": "websocket.disconnect", "code": MESSAGE_TOO_BIG}

        with ExitStack() as held:
            try:
                held.enter_context(self.connections.hold(scope[OWNER]))
            except Busy as error:
                await refuse(error, scope, receive, send)
            else:
                await self.app(scope, bounded, send)
