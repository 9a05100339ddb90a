"""Serves `static/api.js` the snippets for a visitor's conversation."""

from dataclasses import replace
from functools import partial
from html import escape

from pydantic import BaseModel, Field
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from tokendial.core.messages import Message
from tokendial.storage.conversations.tree import Conversation, Id, Node
from tokendial.ui import assets
from tokendial.ui.api.snippets import CLIENTS, VARIABLES, Credential, Server, embeddings
from tokendial.ui.chat.asking import UNSEEN, request_for, without_images
from tokendial.ui.context import PageContext
from tokendial.ui.markdown.blocks import MAX_HIGHLIGHTED
from tokendial.ui.rpc import Call, Json
from tokendial.ui.setup import Setup


class _Ask(BaseModel):
    url: str = Field(pattern=r"^https?://[!-~]+$", max_length=2000)
    """Only the browser knows what proxies and prefixes stand before the app."""
    conversation: Id
    message: Id | None = None
    """The last one on show."""
    example: str = Field(min_length=1)
    """What to ask if the conversation is empty."""
    setup: Setup
    current: bool = False
    """Use `setup`, and not the one that made the reply."""


def build(context: PageContext) -> None:
    assets.widget("api/static/api.js")
    context.rpc.function("api.snippets", partial(_describe, context))


def _describe(context: PageContext, call: Call) -> Json:
    ask = call.parse(_Ask)
    conversation = context.store.load(call.owner, ask.conversation)
    last = conversation.node(ask.message) if ask.message else None
    record = last.reply if last and not ask.current else None
    if last and record:
        model, request = record.model, conversation.request(last.id)
        if UNSEEN in record.notices:
            request = replace(request, prompt=without_images(request.messages))
        if not record.dropped_messages:
            request = replace(request, overflow="refuse")  # the default, so it goes unsaid
    else:
        model = context.catalog.resolve(ask.setup.model)
        engine = context.catalog.loaded(model)
        messages = _to_retry(conversation, last, ask)
        if engine:
            request, _ = request_for(context, call.visitor, ask.setup, messages, engine.info)
        else:
            request = ask.setup.request(messages, None)
        request = replace(request, overflow="drop_oldest" if len(messages) > 2 else "refuse")
    server = Server(ask.url.rstrip("/"), _credential(context, call))
    snippets = {
        name: _shown(client.write(server, model, request), client.language)
        for name, client in CLIENTS.items()
    }
    if embedder := context.catalog.embeddings:
        snippets["Embeddings"] = _shown(embeddings(server, embedder.id, [ask.example]), "python")
    return {
        "model": model,
        "messages": len(request.messages),
        "seed": None if request.sampling.seed is None else str(request.sampling.seed),
        "replays": record is not None,
        "needs": server.needs,
        "variable": server.needs and VARIABLES[server.needs],
        "snippets": snippets,
    }


def _to_retry(conversation: Conversation, last: Node | None, ask: _Ask) -> list[Message]:
    """What the chat would send if the visitor asked for the last reply again."""
    question = None if last is None else last.id if last.role == "user" else last.parent
    messages = conversation.messages(question, ask.setup.system)
    return messages if question else [*messages, Message("user", ask.example)]


def _credential(context: PageContext, call: Call) -> Credential | None:
    """A user from the list has a password, and may not know the key."""
    if call.owner.startswith("user:"):
        return "login"
    return "key" if context.site.needs_key else None


def _shown(code: str, language: str) -> Json:
    if len(code) > MAX_HIGHLIGHTED:
        return {"code": code, "html": escape(code)}
    formatter = HtmlFormatter(nowrap=True, classprefix="hl-")
    return {"code": code, "html": highlight(code, get_lexer_by_name(language), formatter)}
