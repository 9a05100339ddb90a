"""`/v1/models`, `/v1/chat/completions` and `/v1/completions`."""

import time
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel
from starlette.responses import Response

from tokendial.core.errors import InvalidRequest
from tokendial.core.validation import validate
from tokendial.engines.catalog import Catalog, Listing
from tokendial.servers.json_codec import read_json
from tokendial.servers.openapi import json_body
from tokendial.servers.options import ServerOptions
from tokendial.servers.protocols.openai import choices, shapes
from tokendial.servers.protocols.openai.bodies import ChatBody, CompletionBody
from tokendial.servers.protocols.openai.exchange import Exchange
from tokendial.servers.protocols.streaming import while_connected
from tokendial.servers.scope import owner_of

_STREAMED = "With `stream`, server-sent events: one for each chunk, then `[DONE]`."


def router(catalog: Catalog, options: ServerOptions) -> APIRouter:
    routes = APIRouter(prefix="/v1", tags=["OpenAI"])
    started = int(time.time())

    def describe(listing: Listing) -> shapes.ModelObject:
        engine = catalog.loaded(listing.id)
        return shapes.ModelObject(
            id=listing.id,
            object="model",
            created=started,
            owned_by=listing.engine,
            max_model_len=engine.info.context if engine else None,
        )

    async def answer(http: Request, shape: type[ChatBody | CompletionBody]) -> Response:
        owner = owner_of(http)

        def prepare(values: object) -> tuple[ChatBody | CompletionBody, Exchange]:
            body = validate(shape, values)
            model, kind = catalog.resolve(body.model), _kind_of_choice(body)
            if body.replies > options.max_choices:
                limit = f"The limit is {options.max_choices} (--max-choices)"
                raise InvalidRequest(f"This asks for {body.replies:,} replies. {limit}.", "n")
            asked = (
                replace(r, owner=owner, choice=n) for r in body.requests() for n in range(body.n)
            )
            return body, Exchange(catalog, model, [kind(*each) for each in enumerate(asked)])

        body, exchange = await read_json(http, prepare)
        with_usage = body.stream_options.include_usage
        response = exchange.streamed(with_usage=with_usage) if body.stream else exchange.whole()
        return await while_connected(http, response)

    @routes.get("/models")
    def list_models() -> shapes.ModelList:
        """The models that can answer here, the default first."""
        usable = [listing for listing in catalog.listings() if listing.state != "unavailable"]
        return shapes.ModelList(object="list", data=[describe(listing) for listing in usable])

    @routes.get("/models/{model:path}")
    def retrieve_model(model: str) -> shapes.ModelObject:
        """One model, by its id or its source."""
        return describe(catalog.listing(model))

    @routes.post("/chat/completions", **_described(ChatBody, shapes.ChatCompletion))
    async def create_chat_completion(http: Request) -> Response:
        """Answer a conversation, with text, JSON or tool calls."""
        return await answer(http, ChatBody)

    @routes.post("/completions", **_described(CompletionBody, shapes.Completion))
    async def create_completion(http: Request) -> Response:
        """Continue raw text or token ids."""
        return await answer(http, CompletionBody)

    return routes


def _kind_of_choice(body: ChatBody | CompletionBody) -> type[choices.Choice]:
    if isinstance(body, ChatBody):
        return choices.FunctionChoice if body.functions else choices.ChatChoice
    return choices.EchoChoice if body.echo else choices.TextChoice


def _described(body: type[BaseModel], response: type[BaseModel]) -> dict[str, Any]:
    success = {"model": response, "description": _STREAMED, "content": {"text/event-stream": {}}}
    return {"openapi_extra": json_body(body), "responses": {200: success}}
