"""Forgives a base URL with a `/v1` or a slash too many, or too few."""

import re

from starlette.types import ASGIApp, Receive, Scope, Send

from tokendial.servers.scope import route_of

_ROUTE = re.compile(
    r"/+(?:v1/+)*(?:"
    r"(?P<versioned>chat/completions|completions|embeddings|messages(?:/count_tokens)?"
    r"|(?:models|responses)(?:/.*[^/])?)"
    r"|(?P<bare>tokenize|detokenize|apply-template)"
    r")/*"
)


class Paths:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (found := _ROUTE.fullmatch(route := route_of(scope))):
            right = f"/v1/{found['versioned']}" if found["versioned"] else f"/{found['bare']}"
            scope["path"] = scope["path"].removesuffix(route) + right
        await self.app(scope, receive, send)
