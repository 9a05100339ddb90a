"""A WebSocket as an inbox of text, so that a protocol can read and answer at its own pace."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from tokendial.servers.protocols.streaming import race
from tokendial.servers.scope import owner_of

MAX_WAITING = 16
"""Frames read ahead of the one being answered. Further ones wait in the network's buffers."""


class Peer:
    """The client at the other end of one WebSocket."""

    def __init__(self, socket: WebSocket) -> None:
        self.owner = owner_of(socket)
        self.inbox: asyncio.Queue[str] = asyncio.Queue(MAX_WAITING)
        self._socket = socket

    async def serve(
        self, answer: Callable[[], Awaitable[None]], on_frame: Callable[[str], None] | None = None
    ) -> None:
        """Run `answer` until the client leaves. `on_frame` sees each frame as it arrives."""
        with suppress(ClientDisconnect, WebSocketDisconnect, OSError):
            await self._socket.accept()
            await race(answer(), self._read(on_frame))

    async def send(self, text: str) -> None:
        if self._socket.application_state is not WebSocketState.CONNECTED:
            raise ClientDisconnect
        try:
            await self._socket.send_text(text)
        except (WebSocketDisconnect, RuntimeError):  # the latter if uvicorn closed it itself
            raise ClientDisconnect from None

    async def _read(self, on_frame: Callable[[str], None] | None) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            text = message.get("text") or (message.get("bytes") or b"").decode(errors="replace")
            if text := text.strip():
                if on_frame:
                    on_frame(text)
                await self.inbox.put(text)
