"""One reply, from the click to the stored message.

Sending, editing, retrying, continuing and branching are one operation: add a reply under some
message, perhaps after a new user message, perhaps with a forced start.
"""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from pydantic import BaseModel, Field

from tokendial.core.dials import Sampling
from tokendial.core.errors import InvalidRequest, TokendialError
from tokendial.core.events import Event
from tokendial.core.request import Request
from tokendial.engines import Engine
from tokendial.lab import trace
from tokendial.storage.conversations.tree import Attachment, Conversation, Id, Node
from tokendial.ui.chat import delivery
from tokendial.ui.chat.pending_reply import PendingReply
from tokendial.ui.chat.views import message_views
from tokendial.ui.context import PageContext
from tokendial.ui.models.selector import loading
from tokendial.ui.panel import Choices
from tokendial.ui.rpc import Call, Json

SAVE_INTERVAL, HEARTBEAT = 0.75, 0.25
"""Their sum is the most of a reply, in seconds, that killing the app can lose."""
MAX_TEXT, MAX_ATTACHMENTS = 1_000_000, 8


class Branch(BaseModel):
    """Keep `index` tokens of a reply, or all of them, and go on with `choice` or a fresh draw."""

    message: Id
    index: int | None = None
    choice: int | str | None = None


class Ask(BaseModel):
    conversation: Id
    parent: Id | None = None
    text: str | None = Field(default=None, max_length=MAX_TEXT)
    """A new user message, if there is one."""
    attachments: list[Attachment] = Field(default=[], max_length=MAX_ATTACHMENTS)
    edits: Id | None = None
    """The message that `text` is a new version of. Its attachments are kept."""
    branch: Branch | None = None
    tokens: bool = False
    """Whether the token view is on."""
    live: bool = False


async def reply(context: PageContext, call: Call) -> AsyncGenerator[Json, None]:
    ask, model = call.parse(Ask), context.settings.model(call.values)
    async for listing in loading(context.catalog, model, call):
        yield {"status": {"step": listing.detail, "fraction": listing.fraction}}
    if call.stopped:
        return
    turn = await asyncio.to_thread(Turn, context, call, ask)
    async with aclosing(turn.run()) as patches:
        async for patch in patches:
            yield patch


class Turn:
    """Nothing is stored until the engine has accepted the request."""

    def __init__(self, context: PageContext, call: Call, ask: Ask) -> None:
        """Reads the store and may load the model, so make it in a thread."""
        self._context, self._call, self._ask = context, call, ask
        engine = context.catalog.load(context.settings.model(call.values))
        choices = context.settings.read(call.values)
        self._conversation = conversation = context.store.load(call.owner, ask.conversation)
        # Blank text is not sent, so the context would not bound how much of it is stored.
        conversation.system = choices.system if choices.system.strip() else ""
        self._asked = [] if ask.text is None else [conversation.add(_question(conversation, ask))]
        parent = self._asked[0].id if self._asked else ask.parent
        self._request = _request_for(conversation, parent, choices, engine, call.client)
        origin = self._branch(ask.branch, engine) if ask.branch else None
        self._pending = PendingReply(self._request, engine.info, parent, origin)
        self._model, self._info = choices.model, engine.info
        self._stored = self._unsaved = False
        self._save_at = 0.0

    async def run(self) -> AsyncGenerator[Json, None]:
        record = self._pending.record
        try:
            async with aclosing(delivery.with_heartbeat(self._batches(), HEARTBEAT)) as batches:
                async for events in batches:
                    patch = await self._take(events) if events else {}
                    await self._save_if_due()
                    if patch:
                        yield patch
        except TokendialError as error:
            if not self._stored:
                raise
            record.finish, record.error = "error", str(error)
        finally:
            if self._stored:
                record.finish = record.finish or "cancelled"  # the tab was closed
                await asyncio.shield(asyncio.to_thread(self._save, self._pending.trace))
        yield await asyncio.to_thread(self._show, [self._pending.node()])

    def _batches(self) -> delivery.Batches:
        trained = self._ask.live and self._info.prompt_format == delivery.TRAINED_FORMAT
        source = delivery.in_slices if trained else delivery.written
        batches = source(self._context.catalog, self._model, self._request, self._call)
        return delivery.spoken(batches, self._call) if self._ask.live else batches

    async def _take(self, events: list[Event]) -> Json:
        patch = {} if self._stored else await asyncio.to_thread(self._open)
        patch |= self._pending.add(events)
        if "used" in patch and self._ask.tokens:
            patch |= self._pending.new_steps()
        self._unsaved = True
        return patch

    async def _save_if_due(self) -> None:
        if self._unsaved and time.monotonic() >= self._save_at:
            await asyncio.to_thread(self._save)
            self._unsaved, self._save_at = False, time.monotonic() + SAVE_INTERVAL

    def _open(self) -> Json:
        """Store and show the question, and a reply that is still empty."""
        nodes = [*self._asked, self._conversation.add(self._pending.node())]
        visitor = self._call.visitor
        self._context.store.add(
            visitor.owner, self._conversation, nodes, by_visitor=not visitor.local
        )
        self._stored = True
        return self._show(nodes)

    def _branch(self, branch: Branch, engine: Engine) -> trace.Trace | None:
        node = self._conversation.node(branch.message)
        origin: trace.Trace | None = self._context.store.trace(
            self._call.owner, self._conversation.id, node.id
        )
        start: str | list[int] = node.content
        if origin:
            whole = sum(not step.get("end") for step in origin["tokens"])
            tokenizer = engine.tokenizer if "token_ids" in engine.info.features else None
            index = whole if branch.index is None else branch.index
            start = trace.branch(origin, index, branch.choice, tokenizer)
        sampling = self._request.sampling
        if node.reply and "seed" in engine.info.dials:
            sampling = sampling.over(Sampling.parse({"seed": node.reply.sampling.get("seed")}))
        self._request = replace(self._request, reply_start=start, sampling=sampling)
        return origin

    def _show(self, nodes: list[Node]) -> Json:
        return {"messages": message_views(self._conversation, nodes)}

    def _save(self, tokens: trace.Trace | None = None) -> None:
        self._context.store.update(
            self._call.owner, self._conversation.id, self._pending.node(), tokens
        )


def _request_for(
    conversation: Conversation, last: str | None, choices: Choices, engine: Engine, owner: str
) -> Request:
    return Request(
        conversation.messages(last, choices.system),
        choices.sampling,
        reply_start=choices.reply_start,
        template_options=choices.template_options,
        json_schema=choices.json_schema,
        logprobs=trace.ALTERNATIVES if "logprobs" in engine.info.features else None,
        overflow="drop_oldest",
        owner=owner,
    )


def _question(conversation: Conversation, ask: Ask) -> Node:
    files = conversation.node(ask.edits).attachments if ask.edits else ask.attachments
    if not (ask.text or "").strip() and not files:
        raise InvalidRequest("Write a message first.")
    return Node(parent=ask.parent, role="user", content=ask.text or "", attachments=files)
