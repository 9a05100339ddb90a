"""What every route of the JSON APIs does before and after its own work."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from tokendial.core.validation import validate
from tokendial.servers.ignored import Ignored
from tokendial.servers.json_codec import read_json
from tokendial.servers.openapi import json_body
from tokendial.servers.protocols.streaming import while_connected

Shape = TypeVar("Shape", bound=BaseModel)
Read = TypeVar("Read")


async def serve(
    http: Request,
    shape: type[Shape],
    interpret: Callable[[Shape], Read],
    respond: Callable[[Shape, Read], Awaitable[Response]],
) -> Response:
    """A large body is interpreted off the event loop. `respond` ends if the client leaves."""
    ignored = Ignored.of(http)

    def read(values: object) -> tuple[Shape, Read]:
        body = validate(shape, values, context=ignored)
        return body, interpret(body)

    response = await while_connected(http, respond(*await read_json(http, read)))
    response.headers.update(ignored.headers())
    return response


def described(
    body: type[BaseModel], response: type[BaseModel], streamed: str = ""
) -> dict[str, Any]:
    """Keywords for a route's decorator. `streamed` says what its events are."""
    success: dict[str, Any] = {"model": response}
    if streamed:
        success |= {"description": streamed, "content": {"text/event-stream": {}}}
    return {"openapi_extra": json_body(body), "responses": {200: success}}
