"""The plain WebSocket chat of MiniCPM's demo clients: text in, pieces of text out."""

from fastapi import APIRouter, WebSocket

from tokendial.core.dials import Sampling
from tokendial.core.duplex import IDLE, Slicer
from tokendial.core.errors import ContextOverflow, TokendialError
from tokendial.core.events import Token
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.engines.catalog import Catalog
from tokendial.servers.options import ServerOptions
from tokendial.servers.protocols.defaults import as_reply, default_model, honoured
from tokendial.servers.protocols.sockets import Peer

NEW_SESSION = ("<!new_session!>", "<!new_ordinary_session!>")
END, TOO_LONG = "<!end!>", "<!too_long!>"
CONTROLS = (*NEW_SESSION, END, TOO_LONG, IDLE)
SAMPLING = Sampling(temperature=0.8, top_p=0.8, top_k=0, stop=(IDLE, "</s>"))


def router(catalog: Catalog, options: ServerOptions, path: str = "/ws/chat") -> APIRouter:
    routes = APIRouter()

    @routes.websocket(path)
    async def chat(socket: WebSocket) -> None:
        peer = Peer(socket)
        await peer.serve(_Chat(catalog, peer).run)

    return routes


def frame_for(error: TokendialError) -> str:
    return TOO_LONG if isinstance(error, ContextOverflow) else as_reply(error)


class _Chat:
    def __init__(self, catalog: Catalog, peer: Peer) -> None:
        self.catalog = catalog
        self.peer = peer
        self.messages: list[Message] = []

    async def run(self) -> None:
        while True:
            text = await self.peer.inbox.get()
            if text in NEW_SESSION:
                self.messages = []
                continue
            asked = [*self.messages, Message("user", text)]
            try:
                self.messages = [*asked, Message("assistant", await self._reply(asked))]
            except TokendialError as error:
                await self.peer.send(frame_for(error))
            await self.peer.send(END)

    async def _reply(self, messages: list[Message]) -> str:
        sampling = honoured(SAMPLING, await default_model(self.catalog))
        request = Request(messages, sampling, owner=self.peer.owner)
        slicer, said = Slicer(CONTROLS), []
        with await self.catalog.astream(None, request) as stream:
            async for batch in stream.abatches():
                for event in batch:
                    if isinstance(event, Token):
                        slicer.add(event)
                while slicer:
                    said.append(slicer.take())
                    await self.peer.send(said[-1])
        return "".join(said)
