"""The TCP persona chat: length-prefixed messages in, raw UTF-8 out, then `-`."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import islice

from tokendial.core.dials import Sampling
from tokendial.core.errors import TokendialError
from tokendial.core.events import Notice, Prefill, Token
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.engines.catalog import Catalog
from tokendial.engines.progress import Progress, Report
from tokendial.servers.middleware.limits import Connections
from tokendial.servers.middleware.proxies import client_of
from tokendial.servers.options import ServerOptions
from tokendial.servers.protocols.defaults import as_reply, default_model, honoured
from tokendial.servers.protocols.tcp_framing import CHUNK, END, Deframer, Framer

DISCONNECT = "!DISCONNECT"
SAMPLING = Sampling(temperature=0.4, top_k=80, top_p=1, repetition_penalty=1.1, repeat_last_n=48)
LINGER = 5
PAUSE = 0.1
"""Seconds of silence on each side of the terminator, so that one `recv()` returns it alone."""


class PersonaChat:
    """One persona, and a private conversation with it for each connection."""

    def __init__(self, catalog: Catalog, options: ServerOptions, connections: Connections) -> None:
        self.catalog = catalog
        self.options = options
        self.connections = connections
        self.format = "alpaca" if options.tcp_format == "alpaca" else None
        name = options.tcp_persona_name.strip()
        lines = options.tcp_persona.strip(), name and f"Play the part of {name} in every reply."
        persona = "\n".join(line for line in lines if line)
        self.opening = [Message("system", persona)] if persona else []
        self._talks: set[asyncio.Task[None]] = set()

    def evaluate_persona(self, report: Report) -> None:
        """Read it into the prefix cache as the app's own, so that every connection starts there."""
        if not self.opening or "prefill_only" not in self.catalog.load().info.features:
            return
        prompt = [*self.opening, Message("user", "Hello")]  # many templates need a user's turn
        report(Progress("Reading the persona", 0))
        request = Request(prompt, prompt_format=self.format, prefill_only=True)
        for event in self.catalog.stream(None, request):
            if isinstance(event, Prefill):
                report(Progress("Reading the persona", event.done / event.total))

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        server = await asyncio.start_server(self._accept, sock=listener, limit=CHUNK, backlog=1024)
        try:
            yield
        finally:
            server.close()
            for talk in self._talks:
                talk.cancel()
            await asyncio.gather(*self._talks, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        talk = asyncio.create_task(_Talk(self, reader, writer).run())
        self._talks.add(talk)
        talk.add_done_callback(self._talks.discard)


class _Talk:
    def __init__(
        self, chat: PersonaChat, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.chat = chat
        self.reader = reader
        self.writer = writer
        self.owner = client_of((writer.get_extra_info("peername") or [""])[0])
        self.history: list[Message] = []
        writer.transport.set_write_buffer_limits(0)  # so that `drain` means "handed to the kernel"

    async def run(self) -> None:
        try:
            with suppress(OSError):  # the client left, or stopped reading
                try:
                    with self.chat.connections.hold(self.owner):
                        await self._converse()
                except TokendialError as error:
                    await self._write(as_reply(error).encode())
                    await self._end()
                    await self._linger()
        finally:
            self.writer.transport.abort()

    async def _converse(self) -> None:
        deframer = Deframer(self.chat.options.tcp_header_width, self.chat.options.max_frame)
        while data := await self.reader.read(CHUNK):
            for text in deframer.feed(data):
                if text.strip() == DISCONNECT:
                    return
                framer = Framer()
                try:
                    if text.strip():
                        await self._reply(text, framer)
                except TokendialError as error:
                    await self._write(framer.feed(as_reply(error)))
                await self._write(framer.flush())
                await self._end()

    async def _reply(self, text: str, framer: Framer) -> None:
        chat, options, said = self.chat, self.chat.options, ""
        request = Request(
            [*chat.opening, *self.history, Message("user", text)],
            honoured(SAMPLING, await default_model(chat.catalog)),
            prompt_format=chat.format,
            overflow="drop_oldest",
            owner=self.owner,
        )
        with await chat.catalog.astream(None, request) as stream:
            async for batch in stream.abatches():
                for event in batch:
                    if isinstance(event, Notice) and event.code == "dropped_messages":
                        del self.history[: event.count]
                piece = "".join(event.text for event in batch if isinstance(event, Token))
                said += piece
                await self._write(framer.feed(piece))
        self.history += (
            Message("user", first_words(text, options.tcp_instruction_words)),
            Message("assistant", first_words(said, options.tcp_response_words)),
        )

    async def _end(self) -> None:
        await asyncio.sleep(PAUSE)
        await self._write(END.encode())
        await asyncio.sleep(PAUSE)

    async def _linger(self) -> None:
        """Let a refused client finish sending. Closing on unread data would reset the connection,
        and the client would never see the reason."""
        self.writer.write_eof()
        async with asyncio.timeout(LINGER):
            while await self.reader.read(CHUNK):
                pass

    async def _write(self, data: bytes) -> None:
        if data:
            self.writer.write(data)
            async with asyncio.timeout(self.chat.options.stall_timeout):
                await self.writer.drain()


def first_words(text: str, limit: int | None) -> str:
    """`text` up to the end of its word number `limit`, with its own spacing."""
    if limit is None:
        return text
    excess = next(islice(re.finditer(r"\S+", text), limit, None), None)
    return text[: excess.start()].rstrip() if excess else text
