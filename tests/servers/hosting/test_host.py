"""These fail when uvicorn moves the undocumented parts that `Host` builds on."""

import asyncio
import socket
import threading
from contextlib import contextmanager

from tokendial.servers.hosting.host import Host
from tokendial.servers.options import ServerOptions


@contextmanager
def one_response(body, **options):
    """A response that never ends, to a client that reads none of it."""
    began, cut_off = threading.Event(), threading.Event()

    async def app(scope, receive, send):
        await receive()
        await send({"type": "http.response.start", "status": 200})
        writing = asyncio.create_task(
            send({"type": "http.response.body", "body": body, "more_body": True})
        )
        began.set()
        if (await receive())["type"] == "http.disconnect":
            cut_off.set()
        await writing

    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = Host("test", {listener: app}, ServerOptions(**options))
        host.start()
        try:
            with socket.create_connection(listener.getsockname()) as client:
                client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                assert began.wait(30)
                yield host, cut_off
        finally:
            host.stop()
            host.join()


def test_a_reader_that_takes_nothing_is_cut_off():
    with one_response(bytes(2**25), stall_timeout=0.2) as (_, cut_off):
        assert cut_off.wait(30)


def test_stopping_cuts_a_response_that_is_still_open():
    with one_response(b"a") as (host, cut_off):
        host.stop()
        assert cut_off.wait(30)
