"""Puts the protocols together behind the middleware. To add one, list it in `PROTOCOLS`."""

from collections.abc import Iterable

from fastapi import APIRouter, FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from tokendial.core.errors import TokendialError
from tokendial.engines.catalog import Catalog
from tokendial.servers.demo import UNNAMED, Demo
from tokendial.servers.errors import Refusal, error_response
from tokendial.servers.exposure import Exposure
from tokendial.servers.middleware import MiddlewareStack
from tokendial.servers.openapi import Failure, add_docs
from tokendial.servers.options import ServerOptions
from tokendial.servers.protocols import (
    anthropic,
    duplex,
    embeddings,
    openai,
    responses,
    sse,
    tokens,
    websocket,
    ws,
)
from tokendial.servers.protocols.responses.store import ResponseStore
from tokendial.servers.protocols.status import health
from tokendial.servers.protocols.status.metrics import Metrics
from tokendial.servers.protocols.tcp import PersonaChat

PROTOCOLS = (
    openai.router,
    embeddings.router,
    anthropic.router,
    tokens.router,
    sse.router,
    ws.router,
    websocket.router,
    duplex.router,
    health.router,
)
ANY_PATH = "/{path:path}"
CLIENT_CLOSED = 499
_CODES = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}


class Api:
    """Makes the ASGI app of each port. They share the catalog, middleware and metrics."""

    def __init__(
        self, catalog: Catalog, options: ServerOptions, exposure: Exposure, demo: Demo = UNNAMED
    ) -> None:
        self.demo = demo
        self._catalog = catalog
        self._options = options
        self._middleware = MiddlewareStack(options, exposure, demo)
        self._metrics = Metrics(catalog, self._middleware.connections)
        self._responses = ResponseStore()
        self.tcp = PersonaChat(catalog, options, self._middleware.connections)

    def everything(self) -> FastAPI:
        """Every HTTP and WebSocket route."""
        routers = [protocol(self._catalog, self._options) for protocol in PROTOCOLS]
        routers += [responses.router(self._catalog, self._responses), self._metrics.router()]
        app = self._behind_middleware(routers)
        add_docs(app, self._options)
        return app

    def chat(self) -> FastAPI:
        return self._at_any_path(websocket.router(self._catalog, self._options, ANY_PATH))

    def duplex(self) -> FastAPI:
        return self._at_any_path(duplex.router(self._catalog, self._options, ANY_PATH))

    def _at_any_path(self, routes: APIRouter) -> FastAPI:
        return self._behind_middleware([routes, health.router(self._catalog, self._options)])

    def _behind_middleware(self, routers: Iterable[APIRouter]) -> FastAPI:
        app = FastAPI(
            title="Tokendial",
            version="1",
            description="WebSockets are at `/ws`, `/ws/chat` and `/ws/duplex`.",
            openapi_url=None,
            middleware=self._middleware.layers,
            responses={"default": {"model": Failure, "description": "A refusal or a failure."}},
            exception_handlers=dict.fromkeys(
                (TokendialError, HTTPException, ClientDisconnect), _answer
            ),
        )
        for routes in routers:
            app.include_router(routes)
        return app


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, TokendialError):
        return error_response(error, request.scope)
    if not isinstance(error, HTTPException):
        return Response(status_code=CLIENT_CLOSED)
    status, hint = error.status_code, ". /docs lists the routes." * (error.status_code != 413)
    response = error_response(
        Refusal(status, _CODES.get(status, "error"), error.detail + hint), request.scope
    )
    response.headers.update(error.headers or {})
    return response
