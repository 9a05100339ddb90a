import json
import socket
from contextlib import ExitStack

import pytest
import requests
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.servers.clients import llm_text, raw_socket, tcp_rest, tcp_send, websocket
from tests.servers.script import HOLD
from tests.support.app import eventually

UPGRADE = (
    b"GET /ws/chat HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n\r\n"
)


def open_connections(app):
    return "tokendial_connections 0.0" not in requests.get(app.url + "/metrics").text


@pytest.mark.parametrize("path", ["/llm", "/v1/completions", "/gradio_api/queue/join"])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_a_413_that_names_the_setting(scripted, path, chunked):
    body = json.dumps({"content": "a" * 200_000}).encode()
    reply = requests.post(scripted.url + path, data=iter([body]) if chunked else body)
    assert reply.status_code == 413
    assert "--max-body" in reply.text


def test_a_declared_size_is_refused_before_the_body_comes(scripted):
    with raw_socket(scripted.url) as client:
        client.sendall(
            b"POST /llm HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n"
        )
        assert client.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("path", ["/ws", "/ws/chat", "/ws/duplex"])
def test_a_large_frame_closes_with_1009(scripted, path):
    with websocket(scripted.url + path) as ws, pytest.raises(ConnectionClosed) as closed:
        ws.send("a" * 10_001)
        ws.recv(60)
    assert closed.value.rcvd.code == 1009


def test_a_stream_too_many_is_a_429_on_any_port(scripted, script):
    script.replies = [[HOLD]] * 4
    with ExitStack() as held:
        for _ in range(4):
            held.enter_context(
                requests.post(scripted.url + "/llm", json={"content": "a"}, stream=True)
            )
        reply = requests.post(scripted.addresses["api"] + "/llm", json={"content": "a"})
        assert (reply.status_code, reply.headers["Retry-After"]) == (429, "1")
        assert "--max-streams" in reply.text
    eventually(lambda: all(stream.cancelled for stream in script.streams))
    assert llm_text(scripted.url, "Again") == "ok"


def test_connections_count_across_ports_and_are_given_back(scripted):
    eventually(lambda: not open_connections(scripted))
    with ExitStack() as held:
        for url in [
            scripted.url + "/ws",
            scripted.addresses["ws"],
            scripted.addresses["duplex"],
        ] * 2:
            held.enter_context(websocket(url))
        with pytest.raises(InvalidStatus) as refusal:
            held.enter_context(websocket(scripted.url + "/ws"))
        assert refusal.value.response.status_code == 429
        assert "--max-connections" in tcp_rest(
            held.enter_context(raw_socket(scripted.addresses["tcp"]))
        )
    eventually(lambda: not open_connections(scripted))


def test_readers_that_never_read_are_dropped_and_delay_nobody(scripted, script):
    script.replies = [["x" * 100_000] * 200 + [HOLD]] * 3
    with ExitStack() as held:
        urls = scripted.url, scripted.url, scripted.addresses["tcp"]
        sse, ws, tcp = clients = [held.enter_context(raw_socket(url)) for url in urls]
        for client in clients:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        sse.sendall(
            b'POST /llm HTTP/1.1\r\nHost: localhost\r\nContent-Length: 15\r\n\r\n{"content":"a"}'
        )
        ws.sendall(UPGRADE)
        assert b" 101 " in ws.recv(4096)
        ws.sendall(b"\x81\x82\0\0\0\0Go")
        tcp_send(tcp, "Go")
        eventually(lambda: len(script.streams) == 3)
        assert llm_text(scripted.url, "Meanwhile") == "ok"
        eventually(lambda: all(stream.cancelled for stream in script.streams[:3]))
        eventually(lambda: not open_connections(scripted))
