"""`/llm`, the server-sent events API of CPM-9G's clients."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import replace
from typing import Any

import fastapi
from pydantic import Field
from starlette.responses import Response

from tokendial.core.dials import MANY, Sampling
from tokendial.core.errors import InvalidRequest, TokendialError
from tokendial.core.events import Event, Finish, Token
from tokendial.core.images import MAX_IMAGES, images_from_client
from tokendial.core.messages import MAX_MESSAGES, Message, Role
from tokendial.core.request import Request
from tokendial.core.validation import Items, validate
from tokendial.engines.catalog import Catalog
from tokendial.engines.stream import Stream
from tokendial.servers.errors import error_body
from tokendial.servers.json_codec import to_json
from tokendial.servers.openapi import json_body
from tokendial.servers.options import ServerOptions
from tokendial.servers.protocols.common.objects import Object
from tokendial.servers.protocols.common.routing import serve
from tokendial.servers.protocols.defaults import default_model
from tokendial.servers.protocols.streaming import WRITE_INTERVAL, EventStream
from tokendial.servers.scope import owner_of

USER, AI = "<用户>", "<AI>"
ROLES: dict[str, Role] = {USER: "user", AI: "assistant"}
DEFAULT_LENGTH = 4096


class LlmParams(Object):
    within = "params"

    max_length: int | None = Field(None, ge=1, le=MANY, description="New tokens; 4096 if unset.")
    interval: int | None = Field(None, ge=0, description="Tokens in one event; 1 if unset.")
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    repetition_penalty: float | None = None
    ngram_penalty: float | None = None
    seed: int | None = None

    def sampling(self) -> Sampling:
        dials = self.model_dump(exclude={"max_length", "interval"})
        return Sampling.parse({**dials, "max_tokens": self.max_length or DEFAULT_LENGTH})


class LlmBody(Object):
    content: str = Field(description=f"Turns marked {USER} and {AI}.", examples=[f"{USER}Hi{AI}"])
    images: Items[str] = Field(
        [], max_length=MAX_IMAGES, description="Data URLs, for the user's last turn."
    )
    params: LlmParams | None = Field(None, examples=[{"max_length": 32}])


def router(catalog: Catalog, options: ServerOptions) -> fastapi.APIRouter:
    routes = fastapi.APIRouter(tags=["CPM"])

    async def submit(body: LlmBody, sampling: Sampling, owner: str) -> Stream:
        content = body.content
        if not content.strip():
            raise InvalidRequest("content is empty: send some text.", "content")
        if (await default_model(catalog)).prompt_format == "cpm" and not body.images:
            return await catalog.astream(None, Request(cpm_prompt(content), sampling, owner=owner))
        turns, start = split_turns(content)
        if body.images:
            [images] = await asyncio.to_thread(images_from_client, [body.images])
            turns[-1] = replace(turns[-1], images=images)
        return await catalog.astream(None, Request(turns, sampling, reply_start=start, owner=owner))

    async def respond(body: LlmBody, owner: str) -> Response:
        params = body.params or validate(LlmParams, {})
        stream = await submit(body, params.sampling(), owner)
        batches = stream.abatches(WRITE_INTERVAL)
        # A remote engine refuses here, while a status can still say so.
        first = await anext(batches)
        return EventStream(_events(first, batches, params.interval or 1), [stream])

    @routes.get("/llm", include_in_schema=False)  # OpenAPI has no GET with a body
    @routes.post(
        "/llm",
        response_class=Response,
        responses={200: {"content": {"text/event-stream": {}}}},
        openapi_extra=json_body(LlmBody),
    )
    async def llm(http: fastapi.Request) -> Response:
        """Stream a reply as events of `{"text": "..."}`. GET takes the same body."""
        return await serve(http, LlmBody, lambda _: owner_of(http), respond)

    return routes


def cpm_prompt(content: str) -> str:
    return content.replace(USER, "<sep>用户：").replace(AI, "<sep>AI：").removeprefix("<sep>")


def split_turns(content: str) -> tuple[list[Message], str]:
    """The conversation in `content`, and the words that its reply must start with."""
    if content.count(USER) + content.count(AI) > MAX_MESSAGES:
        raise InvalidRequest(f"content has more than {MAX_MESSAGES:,} turns.", "content")
    opening, *rest = re.split(f"({USER}|{AI})", content)
    marked = zip(rest[::2], rest[1::2], strict=True)
    messages = [Message(ROLES[marker], text) for marker, text in marked]
    if opening.strip():
        messages.insert(0, Message("system" if rest[:1] == [USER] else "user", opening))
    start = messages.pop().content if messages and messages[-1].role == "assistant" else ""
    if not messages:
        raise InvalidRequest(f"content has nothing to answer: put text before {AI}.", "content")
    return messages, start


async def _events(
    batch: list[Event], later: AsyncIterator[list[Event]], interval: int
) -> AsyncGenerator[str, None]:
    text, tokens = "", 0
    try:
        while batch:
            chunk = ""
            for event in batch:
                if isinstance(event, Token) and not event.forced:
                    text, tokens = text + event.text, tokens + 1
                if text and (tokens >= interval or isinstance(event, Finish)):
                    chunk += _event({"text": text})
                    text, tokens = "", 0
            if chunk:
                yield chunk
            batch = await anext(later, [])
    except TokendialError as error:  # clients read "text" from every event, so it stays
        yield _event({"text": text, **error_body(error)})


def _event(data: dict[str, Any]) -> str:
    return f"data:{to_json(data)}\n\n"
