"""Our errors as HTTP statuses and JSON bodies."""

from collections.abc import Mapping
from typing import Any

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
from tokendial.engines.isolation.crashes import Crashed
from tokendial.servers.json_codec import to_json
from tokendial.servers.scope import route_of

_STATUSES: Mapping[type[TokendialError], int] = {
    InvalidRequest: 400,
    UnknownModel: 404,
    Busy: 429,
    ModelError: 503,
    GenerationTimeout: 504,
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_ANTHROPIC_TYPES = _TYPES | {404: "not_found_error", 413: "request_too_large", 504: "timeout_error"}


class Refusal(TokendialError):
    """A request that is turned away before any model sees it."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code  # type: ignore[misc]


def status_of(error: TokendialError) -> int:
    if isinstance(error, Refusal):
        return error.status
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def error_body(error: TokendialError) -> dict[str, Any]:
    """OpenAI's shape, which most clients read. Every route but Anthropic's uses it."""
    status = status_of(error)
    kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    field = error.field if isinstance(error, InvalidRequest) else None
    return {"error": {"message": str(error), "type": kind, "param": field, "code": error.code}}


def anthropic_error_body(error: TokendialError) -> dict[str, Any]:
    status = status_of(error)
    kind = _ANTHROPIC_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {"type": "error", "error": {"type": kind, "message": str(error)}}


def error_response(error: TokendialError, scope: Scope) -> Response:
    """What a route's caller gets when the route raises `error`."""
    status = status_of(error)
    headers = {}
    if isinstance(error, Busy | Crashed):
        headers["Retry-After"] = str(error.retry_after)
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    body = anthropic_error_body if route_of(scope).startswith("/v1/messages") else error_body
    return Response(to_json(body(error)).encode(), status, headers, "application/json")


async def refuse(error: TokendialError, scope: Scope, receive: Receive, send: Send) -> None:
    """Answer a request, or a WebSocket's handshake, with an error."""
    if scope["type"] == "http" or "websocket.http.response" in scope.get("extensions", {}):
        await error_response(error, scope)(scope, receive, send)
    else:
        await send({"type": "websocket.close"})  # which the server reports as a bare 403
