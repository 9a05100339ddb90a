"""The duplex WebSocket chat: each slice from the client gets at most one slice in return."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import APIRouter, WebSocket
from starlette.requests import ClientDisconnect

from tokendial.core.duplex import IDLE, Slicer, TrainedTurns, TurnTaking, gap_between
from tokendial.core.errors import Busy, TokendialError
from tokendial.core.events import Event, Finish, Token
from tokendial.core.prompt.formats.cpm import DuplexMiniCpm
from tokendial.core.request import Request
from tokendial.engines.base import EngineInfo
from tokendial.engines.catalog import Catalog
from tokendial.engines.duplex import next_slice
from tokendial.engines.stream import Stream
from tokendial.servers.options import ServerOptions
from tokendial.servers.protocols.defaults import default_model, honoured
from tokendial.servers.protocols.sockets import Peer
from tokendial.servers.protocols.streaming import race
from tokendial.servers.protocols.websocket import (
    CONTROLS,
    NEW_SESSION,
    SAMPLING,
    TOO_LONG,
    frame_for,
)


def router(catalog: Catalog, options: ServerOptions, path: str = "/ws/duplex") -> APIRouter:
    routes = APIRouter()

    @routes.websocket(path)
    async def duplex(socket: WebSocket) -> None:
        session = _Session(catalog, Peer(socket), options.max_frame)
        try:
            await session.peer.serve(session.run, session.notice)
        finally:
            session.hush()

    return routes


class _Session:
    def __init__(self, catalog: Catalog, peer: Peer, longest_turn: int) -> None:
        self.catalog = catalog
        self.peer = peer
        self._longest_turn = longest_turn
        self._engaged = False  # since the last failure, the user has spoken
        self._turns, self._trained = TurnTaking(), TrainedTurns()
        self._slicer = Slicer(CONTROLS)
        self._stream: Stream | None = None
        self._batches: AsyncIterator[list[Event]] | None = None  # while there is more to read
        self._unheard = 0  # frames in the inbox that are not idle
        self._interrupted = asyncio.Event()

    def notice(self, frame: str) -> None:
        if frame != IDLE:
            self._unheard += 1
            self._interrupted.set()

    def hush(self) -> None:
        """Stop the model, and drop what it has not yet said."""
        if self._stream:
            self._stream.cancel()
        self._stream = self._batches = None
        self._slicer = Slicer(CONTROLS)

    async def run(self) -> None:
        while True:
            frame = await self.peer.inbox.get()
            self._unheard -= frame != IDLE
            if not self._unheard:
                self._interrupted.clear()
            if frame in NEW_SESSION:
                self.hush()
                self._turns, self._trained = TurnTaking(), TrainedTurns()
            elif answer := await self._step("" if frame == IDLE else frame):
                await self.peer.send(answer)

    async def _step(self, text: str) -> str:
        self._engaged |= bool(text)
        if not self._engaged:  # idle slices never stop, and each would meet the failure again
            return ""
        try:
            model = await default_model(self.catalog)
            if model.prompt_format == DuplexMiniCpm.name:
                return await self._trained_step(text, model)
            return await self._chat_step(text, model)
        except TokendialError as error:
            self.hush()
            self._turns.retract()
            self._engaged = False
            return frame_for(error)

    async def _chat_step(self, text: str, model: EngineInfo) -> str:
        turns, owner = self._turns, self.peer.owner
        move = turns.hear(gap_between(turns.unanswered, text) + text)
        if move == "wait":
            return ""
        if move == "listen":
            self.hush()
            if len(turns.unanswered) > self._longest_turn:
                turns.retract()
                return TOO_LONG
            if "prefill_only" in model.features and not self._unheard:
                request = Request(tuple(turns.messages), prefill_only=True, owner=owner)
                with suppress(Busy):  # reading ahead only saves time
                    self._stream = await self.catalog.astream(None, request)
            return ""
        if move == "answer":
            self.hush()
            request = Request(tuple(turns.messages), honoured(SAMPLING, model), owner=owner)
            self._stream = await self.catalog.astream(None, request)
            self._batches = self._stream.abatches()
        with suppress(ClientDisconnect):
            await race(self._fill_slice(), self._interrupted.wait())
        if self._interrupted.is_set():
            return ""
        turns.say(said := self._slicer.take())
        if not self._slicer and not self._batches:
            turns.finish()
        return said

    async def _fill_slice(self) -> None:
        while self._batches and not self._slicer.full:
            for event in await anext(self._batches, [Finish("cancelled")]):
                if isinstance(event, Token):
                    self._slicer.add(event)
                elif isinstance(event, Finish):
                    self._batches = None

    async def _trained_step(self, text: str, model: EngineInfo) -> str:
        like = Request(IDLE, honoured(SAMPLING, model), owner=self.peer.owner)
        if reply := await next_slice(self.catalog, None, self._trained, text, like):
            self._slicer.add(Token(reply.text))
        return self._slicer.take()
