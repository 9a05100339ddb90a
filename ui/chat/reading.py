"""Has the model read ahead while a visitor types, so that the reply starts sooner."""

import asyncio
from contextlib import suppress

from pydantic import BaseModel, Field

from tokendial.core.errors import TokendialError
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.storage.conversations.tree import Id
from tokendial.ui.chat.turn import MAX_TEXT
from tokendial.ui.context import PageContext
from tokendial.ui.rpc import Call


class _Opening(BaseModel):
    model: str
    system: str


class _Typed(_Opening):
    conversation: Id
    parent: Id | None = None
    text: str = Field(max_length=MAX_TEXT)


class Reader:
    def __init__(self, context: PageContext) -> None:
        self._context = context
        self._reading: set[str] = set()
        context.rpc.function("chat.prime", self._prime)
        context.rpc.function("chat.listen", self._listen)

    async def _prime(self, call: Call) -> None:
        """The owner's prompts are read in the app's own name, so all visitors share the cache."""
        asked = call.parse(_Opening)
        if asked.system in self._context.options.prompts:
            await self._read(asked.model, [Message("system", asked.system)], owner="")

    async def _listen(self, call: Call) -> None:
        typed = call.parse(_Typed)
        conversation = await asyncio.to_thread(
            self._context.store.load, call.owner, typed.conversation
        )
        messages = [*conversation.messages(typed.parent, typed.system), Message("user", typed.text)]
        await self._read(typed.model, messages, call.client)

    async def _read(self, model: str, messages: list[Message], owner: str) -> None:
        engine = self._context.catalog.loaded(model)
        if not engine or engine.info.why_not("prefill_only") or owner in self._reading:
            return
        request = Request(messages, prefill_only=True, overflow="drop_oldest", owner=owner)
        self._reading.add(owner)
        try:
            with suppress(
                TokendialError
            ):  # it only saves time, and the reply will say what is wrong
                await (await self._context.catalog.astream(model, request)).areply()
        finally:
            self._reading.discard(owner)
