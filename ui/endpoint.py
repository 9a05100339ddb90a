"""`/chat`, the one named Gradio endpoint, for `gradio_client`. It stores nothing."""

from collections.abc import AsyncGenerator
from html import escape
from typing import Any

import gradio as gr
from gradio.events import api

from tokendial.core.dials import Sampling
from tokendial.core.errors import InvalidRequest, TokendialError
from tokendial.core.events import Token
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.engines.catalog import Catalog
from tokendial.ui.visitor import client_of

INTERVAL = 0.1


def add_chat_endpoint(catalog: Catalog) -> None:
    async def chat(
        request: gr.Request,
        message: str,
        history: list[dict[str, str]] | None = None,
        model: str | None = None,
        dials: dict[str, Any] | None = None,
    ) -> AsyncGenerator[str, None]:
        """Answer a message. `history` is earlier turns, each with a role and content."""
        text = ""
        try:
            asked = _request(message, history or [], dials or {}, client_of(request.request))
            with await catalog.astream(model, asked) as stream:
                async for events in stream.abatches(INTERVAL):
                    text += "".join(event.text for event in events if isinstance(event, Token))
                    yield text
        except TokendialError as error:
            raise gr.Error(escape(str(error), quote=False), print_exception=False) from None

    api(chat, api_name="chat", concurrency_limit=None)


def _request(message: str, history: Any, dials: Any, owner: str) -> Request:
    try:
        turns = [Message(turn["role"], turn["content"]) for turn in history]
    except (KeyError, TypeError):
        raise InvalidRequest("history is a list of dicts of role and content.") from None
    if not isinstance(dials, dict):
        raise InvalidRequest('dials is a dict, such as {"temperature": 0.5}.')
    prompt = [*turns, Message("user", message)]
    return Request(prompt, Sampling.parse(dials), overflow="drop_oldest", owner=owner)
