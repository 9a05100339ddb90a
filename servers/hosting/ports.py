"""Opens the app's listening sockets, before anything slow happens."""

import errno
import logging
import os
import socket
import sys
from contextlib import ExitStack, suppress
from typing import Literal

import psutil

from tokendial.core.errors import SettingsError
from tokendial.servers.exposure import is_loopback, on_space
from tokendial.servers.options import ServerOptions

log = logging.getLogger(__name__)
Role = Literal["page", "api", "ws", "duplex", "tcp"]
SETTINGS: dict[Role, str] = {
    "page": "port",
    "api": "api_port",
    "ws": "ws_port",
    "duplex": "duplex_port",
    "tcp": "tcp_port",
}
SPARE_PAGE_PORTS = 100
DESCRIPTORS = 10_000


def open_ports(options: ServerOptions) -> dict[Role, socket.socket]:
    """A busy port that was asked for raises `SettingsError`; a busy default is a warning."""
    asked = [role for role, name in SETTINGS.items() if name in options.model_fields_set]
    defaults = [role for role in SETTINGS if role not in asked]
    if on_space():  # only one port leads there
        defaults = [role for role in defaults if role == "page"]
    sockets: dict[Role, socket.socket] = {}
    with ExitStack() as opened:
        for role in (*asked, *defaults):
            if listener := _open(options, role, asked=role in asked):
                sockets[role] = opened.enter_context(listener)
        opened.pop_all()
    return {role: sockets[role] for role in SETTINGS if role in sockets}


def address_of(listener: socket.socket) -> str:
    """`host:port`, as a client on this machine writes it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def network_addresses(listener: socket.socket) -> list[str]:
    """`host:port` for other machines, if it listens on every interface."""
    host, port = listener.getsockname()[:2]
    if host != "0.0.0.0":
        return []
    own = [address for each in psutil.net_if_addrs().values() for address in each]
    hosts = [address.address for address in own if address.family == socket.AF_INET]
    return [f"{host}:{port}" for host in hosts if not host.startswith(("127.", "169.254."))]


def allow_many_connections() -> None:
    """Each takes a file descriptor, and macOS starts a process with room for only 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = DESCRIPTORS if hard == resource.RLIM_INFINITY else min(DESCRIPTORS, hard)
        if 0 <= soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _open(options: ServerOptions, role: Role, *, asked: bool) -> socket.socket | None:
    port, flag = getattr(options, SETTINGS[role]), "--" + SETTINGS[role].replace("_", "-")
    if port == "off":
        return None
    host = _host(options, role)
    if listener := _listen(host, port):
        return listener
    if not asked and role != "page":
        log.warning("Port %d is in use, so %s is off. The page's port has its routes.", port, flag)
        return None
    if not asked and not on_space():
        for spare in range(port + 1, port + SPARE_PAGE_PORTS):
            if listener := _listen(host, spare):
                log.warning("Port %d is in use, so the page is on port %d.", port, spare)
                return listener
    raise SettingsError(
        f"Port {port} is in use or reserved. Stop the program that has it, or choose another "
        f"with {flag}."
    )


def _host(options: ServerOptions, role: Role) -> str:
    host = options.host
    if on_space() and "host" not in options.model_fields_set:
        host = "0.0.0.0"
    if role == "tcp" and (options.api_key or options.users):
        log.warning("The TCP chat cannot ask for a key, so it is open to this machine only.")
        return host if is_loopback(host) else "127.0.0.1"
    return host


def _listen(host: str, port: int) -> socket.socket | None:
    """A listening socket, or `None` if the port cannot be had."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with ExitStack() as opened:
            # asyncio turns on TCP_NODELAY only for sockets that name their protocol.
            listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
            opened.enter_context(listener)
            if os.name == "posix":  # on Windows this would let us take a port that is in use
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            listener.bind((host.strip("[]"), port))
            listener.listen(socket.SOMAXCONN)
            opened.pop_all()
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        if getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES):
            return None
        raise SettingsError(
            f"Cannot listen on {host!r}: {error}. Give --host an address of this machine, such as "
            "127.0.0.1 or 0.0.0.0."
        ) from None
    return listener
