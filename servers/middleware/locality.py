"""Tells the person at the app's own machine from a visitor whom a proxy has brought there."""

import logging
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tokendial.servers.exposure import Exposure, is_loopback
from tokendial.servers.scope import LOCAL

log = logging.getLogger(__name__)
PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via", "cf-connecting-ip")
"""How the names of the headers begin that proxies add."""


class Locality:
    """A proxy on this machine connects from loopback too, so the address proves nothing."""

    def __init__(self, app: ASGIApp, exposure: Exposure) -> None:
        self.app = app
        self.exposure = exposure
        self._warned = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            # A copy, since a mounted app's scope is also its parent's.
            scope = {**scope, LOCAL: not self.exposure.shared and self._is_direct(scope)}
        await self.app(scope, receive, send)

    def _is_direct(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        # An nginx that is told to add no header still speaks HTTP/1.0, which no browser does.
        if scope.get("http_version") == "1.0" or any(h.startswith(PROXY_HEADERS) for h in headers):
            self._warn()
            return False
        addresses = [f"//{headers.get('host', '')}", *headers.getlist("origin")]
        return all(map(_names_this_machine, addresses))

    def _warn(self) -> None:
        if not self._warned:
            self._warned = True
            log.warning(
                "A request came through a proxy. If other people use this app, name the proxy in "
                "--trusted-proxies, so that a shared app's limits protect it."
            )


def _names_this_machine(address: str) -> bool:
    try:
        name = urlsplit(address).hostname or ""
    except ValueError:
        return False
    return is_loopback(name) or name.endswith(".localhost")
