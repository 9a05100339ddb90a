"""Puts the demo's name in the page's HTML, where Gradio writes its own name and picture."""

import re

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokendial.servers.demo import Demo
from tokendial.servers.scope import route_of

_GRADIOS_TAGS = re.compile(
    rb'<meta\s+(?:property="og|name="twitter):\w+"\s+content="[^"]*"\s*/>\s*'
)


class LinkPreview:
    """Goes inside Gradio's compression. Gradio's `head` is no use, as only a script adds it."""

    def __init__(self, app: ASGIApp, demo: Demo) -> None:
        self.app = app
        self._tags = demo.head_tags().encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") not in ("GET", "HEAD") or route_of(scope) != "/":
            await self.app(scope, receive, send)
            return
        start: Message = {}
        chunks: list[bytes] = []

        async def rewrite(message: Message) -> None:
            if message["type"] == "http.response.start":
                start.update(message)
            elif message["type"] != "http.response.body":
                await send(message)
            else:
                chunks.append(message.get("body", b""))
                if not message.get("more_body"):
                    html = self._renamed(b"".join(chunks))
                    MutableHeaders(scope=start)["content-length"] = str(len(html))
                    await send(start)
                    await send({"type": "http.response.body", "body": html})

        await self.app(scope, receive, rewrite)

    def _renamed(self, html: bytes) -> bytes:
        first = _GRADIOS_TAGS.search(html)
        if not first:
            return html
        return html[: first.start()] + self._tags + _GRADIOS_TAGS.sub(b"", html[first.end() :])
