"""What every protocol module needs: who is asking, JSON in and out, and errors as statuses."""

import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from tokendial.core.errors import (
    Busy,
    GenerationTimeout,
    InvalidRequest,
    ModelError,
    TokendialError,
    UnknownModel,
)

Model = TypeVar("Model", bound=BaseModel)
OWNER, USER = "tokendial.owner", "tokendial.user"
"""Where in an ASGI scope the guard leaves the caller's identity, and their name if any."""

_LONE_SURROGATE = re.compile(
    rb"(\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..)|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
)
_STATUSES: Mapping[type[TokendialError], int] = {
    InvalidRequest: 400,
    UnknownModel: 404,
    Busy: 429,
    ModelError: 503,
    GenerationTimeout: 504,
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class Refusal(TokendialError):
    """A request that is turned away before any model sees it."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code  # type: ignore[misc]


def owner_of(connection: HTTPConnection) -> str:
    """For `Request.owner`: the signed-in user, or else the client's address."""
    return str(connection.scope[OWNER])


def route_of(scope: Scope) -> str:
    """The request's path, without the prefix that the app is mounted under."""
    return str(scope["path"].removeprefix(scope.get("root_path", "")))


async def read_json(request: Request) -> dict[str, Any]:
    """The body as a JSON object, whatever its content type. The guard has bounded its size."""
    return parse_json(await request.body())


def parse_json(data: bytes | str) -> dict[str, Any]:
    """A JSON object from outside. NaN and nesting deeper than 200 raise `InvalidRequest`.

    Half a surrogate pair, which JavaScript makes by cutting an emoji, becomes U+FFFD.
    """
    data = data.encode(errors="replace") if isinstance(data, str) else data
    try:
        if (encoding := json.detect_encoding(data)) != "utf-8":
            data = data.decode(encoding).encode()
        mended = _LONE_SURROGATE.sub(lambda found: found[1] or rb"\ufffd", data)
        value = from_json(mended, allow_inf_nan=False)
    except ValueError as error:
        raise InvalidRequest(f"This is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidRequest("Send a JSON object, in curly brackets.")
    return value


def validate(model: type[Model], values: object) -> Model:
    """`values` as a `model`. The first fault raises `InvalidRequest`, which names its place."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(str(step)[:40] for step in first["loc"])
        raise InvalidRequest(f"{place or 'The request'}: {first['msg']}.", place or None) from None


def to_json(value: object) -> str:
    """Compact JSON, with non-ASCII text as it is."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def status_of(error: TokendialError) -> int:
    if isinstance(error, Refusal):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def error_body(error: TokendialError) -> dict[str, Any]:
    """Every route reports errors in OpenAI's shape, which most clients already read."""
    status = status_of(error)
    kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    field = error.field if isinstance(error, InvalidRequest) else None
    return {"error": {"message": str(error), "type": kind, "param": field, "code": error.code}}


def error_response(error: TokendialError) -> Response:
    """What a route's caller gets when the route raises `error`."""
    status = status_of(error)
    headers = {}
    if isinstance(error, Busy):
        headers["Retry-After"] = str(error.retry_after)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = to_json(error_body(error)).encode(errors="replace")
    return Response(body, status, headers, "application/json")


async def refuse(error: TokendialError, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer a request, or a WebSocket's handshake, with an error."""
    if scope["type"] == "http" or "websocket.http.response" in scope.get("extensions", {}):
        await error_response(error)(scope, receive, send)
    else:
        await send({"type": "websocket.close"})  # which the server reports as a bare 403
