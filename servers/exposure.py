"""Who can reach the app: only this machine, or strangers too."""

import os
from dataclasses import dataclass, field
from ipaddress import ip_address

from tokendial.servers.options import ServerOptions

LOOPBACK = ("127.0.0.0/8", "::1/128")
PRIVATE = (*LOOPBACK, "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")


@dataclass(slots=True, kw_only=True)
class Exposure:
    """What follows from where the app runs."""

    shared: bool
    """Whether anyone but its owner may be using it."""
    proxies: tuple[str, ...] = ()
    """The networks whose X-Forwarded headers are believed."""
    any_host: bool = False
    """Whether something in front of the app has already chosen it by its host name."""
    hosts: set[str] = field(default_factory=set)
    """Public names that it was given, such as its tunnel's."""
    ports: set[int] = field(default_factory=set)
    """Its own ports. A page from one of them may call the others."""


def exposure_of(options: ServerOptions) -> Exposure:
    proxies = tuple(options.trusted_proxies)
    if on_space():
        return Exposure(shared=True, proxies=(*proxies, *PRIVATE), any_host=True)
    if options.share:  # the tunnel's near end is a proxy on this machine
        proxies += LOOPBACK
    shared = bool(proxies) or not is_loopback(options.host)
    return Exposure(shared=shared, proxies=proxies, hosts={options.host.lower()})


def on_space() -> bool:
    """Whether this is a Hugging Face Space."""
    return bool(os.environ.get("SPACE_ID"))


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
