"""Has the model read ahead while a visitor types, so that the reply starts sooner."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

from pydantic import BaseModel

from tokendial.core.errors import TokendialError
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.engines.base import Engine
from tokendial.engines.stream import Stream
from tokendial.ui.chat.asking import Draft, request_for
from tokendial.ui.context import PageContext
from tokendial.ui.rpc import Call

MAX_DRAFTS = 16
"""Drafts that wait to be read, one for each client. A new one pushes the oldest out."""


class _Opening(BaseModel):
    model: str
    system: str


class Reader:
    """A draft goes into the model's cache, and nowhere else."""

    def __init__(self, context: PageContext) -> None:
        self._context = context
        self._reading: set[str] = set()
        self._drafts = WeakValueDictionary[str, Stream]()  # the engine holds one until it is read
        context.rpc.function("chat.prime", self._prime)
        context.rpc.function("chat.listen", self._listen)
        context.rpc.function("chat.read_ahead", self._read_ahead)

    def drop_draft(self, client: str) -> None:
        """What the model has read of it stays cached."""
        if draft := self._drafts.pop(client, None):
            draft.cancel()

    async def _prime(self, call: Call) -> None:
        """The owner's prompts are read in the app's own name, so all visitors share the cache."""
        asked = call.parse(_Opening)
        offered = asked.system in self._context.options.prompts
        if offered and self._engine(asked.model, "prefill_only"):
            opening = [Message("system", asked.system)]
            request = Request(opening, prefill_only=True, overflow="drop_oldest")
            await self._read(asked.model, request)

    async def _listen(self, call: Call) -> None:
        """In a live chat every moment counts, so each few words are read at once."""
        draft = call.parse(Draft)
        if engine := self._engine(draft.setup.model, "prefill_only"):
            make = partial(self._request, call, draft, engine)
            await self._read(
                draft.setup.model, await self._context.rpc.in_thread(call.client, make)
            )

    async def _read_ahead(self, call: Call) -> None:
        """It goes past the catalog, since it must not count as one of the visitor's replies."""
        draft = call.parse(Draft)
        if not (engine := self._engine(draft.setup.model, "background")):
            return

        def start() -> Stream:
            return engine.stream(replace(self._request(call, draft, engine), background=True))

        with suppress(TokendialError):  # it only saves time, and the reply will say what is wrong
            stream = await self._context.rpc.in_thread(call.client, start)
            self.drop_draft(call.client)
            self._drafts[call.client] = stream
            for oldest in list(self._drafts.values())[:-MAX_DRAFTS]:
                oldest.cancel()

    def _engine(self, model: str, feature: str) -> Engine | None:
        engine = self._context.catalog.loaded(model)
        return engine if engine and feature in engine.info.features else None

    def _request(self, call: Call, draft: Draft, engine: Engine) -> Request:
        """It begins as the one that Send will make. Reads the store, so call it in a thread."""
        conversation = self._context.store.load(call.owner, draft.conversation)
        question = draft.add_to(conversation, self._context, call.visitor)
        history = conversation.messages(question.parent, draft.setup.system)
        messages = [*history, question.as_message(conversation.images)]
        setup = draft.setup.model_copy(update={"start": "", "schema_text": ""})
        request, _ = request_for(self._context, call.visitor, setup, messages, engine.info)
        request = replace(request, prefill_only=True)
        return self._context.catalog.admission.within_limits(request)

    async def _read(self, model: str, request: Request) -> None:
        if request.owner in self._reading:
            return
        self._reading.add(request.owner)
        try:
            with suppress(TokendialError):
                await (await self._context.catalog.astream(model, request)).areply()
        finally:
            self._reading.discard(request.owner)
