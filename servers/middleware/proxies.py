"""Finds the real client, scheme and host behind a reverse proxy that is trusted."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send


class Proxies:
    """Applies a trusted proxy's X-Forwarded headers, then removes them whoever sent them.

    Gradio believes those headers from anyone, so they must not reach it.
    """

    def __init__(self, app: ASGIApp, trusted: Iterable[str]) -> None:
        self.app = app
        self.trusted = [ip_network(network) for network in trusted]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            if scope.get("client") and self._trusts(scope["client"][0]):
                self._apply(scope)
            scope["headers"] = [h for h in scope["headers"] if not h[0].startswith(b"x-forwarded-")]
        await self.app(scope, receive, send)

    def _apply(self, scope: Scope) -> None:
        headers = MutableHeaders(scope=scope)
        # Each proxy appends its peer. Anything left of the first stranger is the stranger's word.
        for hop in reversed(",".join(headers.getlist("x-forwarded-for")).split(",")):
            if (address := _parse(hop)) is None:
                break
            scope["client"] = (str(address), 0)
            if not self._trusts(hop):
                break
        if host := _first(headers.get("x-forwarded-host", "")):
            headers["host"] = host
        if _first(headers.get("x-forwarded-proto", "")) in ("https", "wss"):
            scope["scheme"] = "https" if scope["type"] == "http" else "wss"

    def _trusts(self, host: str) -> bool:
        address = _parse(host) if self.trusted else None
        return address is not None and any(address in network for network in self.trusted)


def client_of(host: str) -> str:
    """What limits count by. One IPv6 customer has a whole /64 to pick addresses from."""
    address = _parse(host)
    if isinstance(address, IPv6Address):
        return str(IPv6Network((int(address), 64), strict=False))
    return str(address or host or "unknown")


def _parse(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host.strip())
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _first(values: str) -> str:
    return values.partition(",")[0].strip().lower()
