"""Hosts a Gradio page behind the API's routes, with only the Gradio routes that a chat needs."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import gradio as gr
from fastapi import FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokendial.core.errors import InvalidRequest, TokendialError
from tokendial.core.json_size import require_modest
from tokendial.servers.demo import UNNAMED, Demo
from tokendial.servers.errors import Refusal, refuse
from tokendial.servers.hosting.preview import LinkPreview
from tokendial.servers.json_codec import LARGE, beside_loop, json_text
from tokendial.servers.scope import USER, route_of

Built = TypeVar("Built")
GRADIO_VALUES = 100_000
"""Gradio walks through every value of a call several times, on the event loop."""

# Left out: uploads, files, the URL fetchers (proxy=, file=URL), live reload, the code editor,
# recordings, deep links to a session's state, run history, profiling and monitoring.
_NEEDED = re.compile(
    r"/(config/?|theme\.css|favicon\.ico|manifest\.json|robots\.txt|login/?|logout)?"
    r"|/(assets|static|svelte|pwa_icon)(/.*)?"
    r"|/gradio_api/(info|openapi\.json|app_id|theme\.css|cancel|reset|component_server)/?"
    r"|/gradio_api/(queue|heartbeat|call|run|api)/.+"
)


def within_loop(build: Callable[[], Built]) -> Built:
    """Call `build` with an event loop running. Without one, Gradio opens one for each of its locks
    and never closes it."""

    async def call() -> Built:
        return build()

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return build()
    return asyncio.run(call())


def add_page(
    api: FastAPI, blocks: gr.Blocks, page_options: Mapping[str, Any], demo: Demo = UNNAMED
) -> None:
    """Mount `blocks` at the root. It runs while `api`'s lifespan does."""
    fixed = {
        "app_kwargs": {"middleware": [Middleware(_OnlyNeeded), Middleware(LinkPreview, demo)]},
        "auth_dependency": _name_of,
        "ssr_mode": False,
        "run_history": False,
        "enable_monitoring": False,
        "mcp_server": False,
        "show_error": False,
    }
    gr.mount_gradio_app(api, blocks, "/", **{**page_options, **fixed})


async def _name_of(request: Request) -> str:
    """Becomes `gr.Request.username`. Whoever gets this far has passed the sign-in."""
    return str(request.scope[USER])


class _OnlyNeeded:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] != "lifespan" and not _NEEDED.fullmatch(route_of(scope)):
                raise Refusal(404, "not_found", "There is no such route. /docs lists them.")
            if scope.get("method") == "POST" and route_of(scope).startswith("/gradio_api/"):
                receive = await _without_files(Request(scope, receive))
        except TokendialError as error:
            await refuse(error, scope, receive, send)
        except ClientDisconnect:
            pass
        else:
            await self.app(scope, receive, send)


async def _without_files(request: Request) -> Receive:
    """The request's body again, once it is known to name no file.

    Gradio fetches any path or URL that is marked as a file, whichever input it is sent to.
    """

    def check(value: dict[str, Any]) -> None:
        if value.get("_type") == "gradio.FileData":
            raise InvalidRequest("This app takes no files through Gradio. Send the text itself.")

    def read(body: bytes) -> None:
        require_modest(text := json_text(body), GRADIO_VALUES)
        json.loads(text or "{}", object_hook=check)  # the parser that Gradio will use

    try:
        body = await request.body()
        await beside_loop(len(body) >= LARGE, lambda: read(body))
    except HTTPException as error:
        raise Refusal(error.status_code, "too_large", error.detail) from None
    except (ValueError, RecursionError):
        raise InvalidRequest("This is not valid JSON.") from None
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await request.receive()

    return replay
