"""Keeps other sites from driving the app through its user's browser."""

import logging
import re
import socket
from collections.abc import Sequence
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokendial.servers.errors import Refusal, refuse
from tokendial.servers.exposure import Exposure, is_loopback
from tokendial.servers.scope import route_of

log = logging.getLogger(__name__)
_AUTHORITY = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(\[[0-9a-f:.]+\]|[a-z0-9._-]+)(?::(\d{1,5}))?")
_BEHIND_A_PROXY = "Behind a proxy, also name the proxy in --trusted-proxies."
_PRIVATE_DOMAINS = (".local", ".lan", ".internal", ".home.arpa")


class Origins:
    """Checks Host and Origin, on HTTP and WebSockets alike.

    CORS alone would not do: it hides an answer but lets the request run, and it ignores
    WebSockets. The Host check stops DNS rebinding, where a site points its own name at this
    machine and so passes for the same origin.
    """

    def __init__(self, app: ASGIApp, allowed: Sequence[str], exposure: Exposure) -> None:
        self.app = app
        self.allowed = allowed
        self.exposure = exposure
        self._warned = False
        self.names = {_split(origin)[0] for origin in allowed if "://" in origin}
        if exposure.shared:
            self.names.add(socket.gethostname().lower())
        framers = " ".join(origin for origin in allowed if origin != "null")
        self.framing = f"frame-ancestors 'self' {framers}".strip().encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        if route_of(scope).startswith("/assets/"):
            self._watch_for_lost_host(headers)
        if refusal := self._check(headers):
            await refuse(refusal, scope, receive, send)
        elif self.exposure.shared or "*" in self.allowed or scope.get("method") != "GET":
            await self.app(scope, receive, send)
        else:
            await self.app(scope, receive, self._unframed(send))

    def _watch_for_lost_host(self, headers: Headers) -> None:
        """Only the page asks for its scripts. If it seems a stranger's, it stays blank or dead."""
        origin, host = headers.get("origin", ""), headers.get("host", "")
        if origin and _split(origin.lower()) != _split(host.lower()) and not self._warned:
            self._warned = True
            log.warning(
                "The page was opened at %.100r, but its requests name the host %.100r, so it "
                "cannot work. A proxy must pass on the Host header, with its port. In nginx: "
                "proxy_set_header Host $http_host;",
                origin,
                host,
            )

    def _check(self, headers: Headers) -> Refusal | None:
        host, origin = headers.get("host", "localhost").lower(), headers.get("origin", "").lower()
        if "*" in self.allowed:
            return None
        if not self._knows(_split(host)[0]):
            return Refusal(
                403,
                "host_not_allowed",
                f"This app does not answer to the name {host[:100]!r}. If that name is yours, "
                "add its address, with http:// or https://, to --allowed-origins. "
                + _BEHIND_A_PROXY,
            )
        if origin and origin not in self.allowed and not self._is_own(origin, host):
            return Refusal(
                403,
                "origin_not_allowed",
                f"Pages from {origin[:100]!r} may not call this app. If that site is yours, add "
                "it to --allowed-origins. " + _BEHIND_A_PROXY,
            )
        return None

    def _knows(self, name: str) -> bool:
        """Whether no stranger could have pointed this name here."""
        if not name:
            return False
        if self.exposure.any_host or name in self.names or name in self.exposure.hosts:
            return True
        if name == "localhost" or name.endswith(".localhost") or _is_address(name):
            return True
        return self.exposure.shared and ("." not in name or name.endswith(_PRIVATE_DOMAINS))

    def _is_own(self, origin: str, host: str) -> bool:
        if "://" not in origin:
            return False
        (their_name, their_port), (name, port) = _split(origin), _split(host)
        same_machine = their_name == name or (is_loopback(their_name) and is_loopback(name))
        return (their_name, their_port) == (name, port) or (
            same_machine and their_port in self.exposure.ports
        )

    def _unframed(self, send: Send) -> Send:
        """Forbid other sites to frame a local app, where they could steer its owner's clicks."""

        async def add_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = (b"content-security-policy", self.framing)
                message["headers"] = [*message.get("headers", ()), policy]
            await send(message)

        return add_policy


def _split(authority: str) -> tuple[str, int | None]:
    """The name and any unusual port in a Host or Origin. The name is empty if it is malformed."""
    found = _AUTHORITY.fullmatch(authority)
    if not found:
        return "", None
    return found[1], None if found[2] in (None, "80", "443") else int(found[2])


def _is_address(name: str) -> bool:
    try:
        ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True
