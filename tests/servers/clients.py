"""Clients that behave as the deployed ones of each protocol do."""

import json
import select
import socket
from urllib.parse import urlsplit

import requests
import sseclient
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

TIMEOUT = 120


def websocket(url, **options):
    return connect(url.replace("http", "ws", 1), open_timeout=TIMEOUT, proxy=None, **options)


def handshake_status(url, **options):
    try:
        with websocket(url, **options):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


def plain_reply(connection):
    """The frames up to `<!end!>`."""
    return list(iter(lambda: connection.recv(TIMEOUT), "<!end!>"))


def llm_events(url, content, method="POST", headers=None, **params):
    body = {"content": content, "params": params}
    with requests.request(method, f"{url}/llm", json=body, headers=headers, stream=True) as reply:
        reply.raise_for_status()
        return [json.loads(event.data) for event in sseclient.SSEClient(reply).events()]


def llm_text(url, content, **params):
    return "".join(event["text"] for event in llm_events(url, content, **params))


def generate(connection, id, **fields):
    connection.send(json.dumps({"type": "generate", "id": id, **fields}))


def frames_until_done(connection, *ids):
    """Each id's `/ws` frames, up to its finish or error."""
    frames, running = {id: [] for id in ids}, set(ids)
    while running:
        frame = json.loads(connection.recv(TIMEOUT))
        frames[frame["id"]].append(frame)
        if frame["type"] in ("finish", "error"):
            running.remove(frame["id"])
    return frames


def text_of(frames):
    return "".join(frame["text"] for frame in frames if frame["type"] == "delta")


def raw_socket(url):
    address = urlsplit(url)
    return socket.create_connection((address.hostname, address.port), TIMEOUT)


def tcp_send(connection, text, width=64):
    body = text.encode()
    connection.sendall(str(len(body)).encode().ljust(width) + body)


def tcp_reply(connection):
    """Decodes each `recv()` strictly, and ends when one is exactly `-`."""
    text = ""
    while (data := connection.recv(65536)) != b"-":
        assert data, f"The server closed the connection after {text!r}."
        text += data.decode()
        # On a busy machine this thread can sleep through the server's pause.
        if text.endswith("-") and not select.select([connection], [], [], 5)[0]:
            return text[:-1]
    return text


def tcp_rest(connection):
    """Everything up to the server's close."""
    return b"".join(iter(lambda: connection.recv(65536), b"")).decode()
