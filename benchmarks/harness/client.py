"""The one client that measures every server: OpenAI's chat API over SSE.

It shares the cores with the server, so while a reply streams it only notes when bytes arrive.
"""

import json
import re
import socket
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from benchmarks.harness.server import Server

Conversation = Sequence[Mapping[str, str]]
_TEXT = re.compile(rb'"content": ?"[^"]')


@dataclass(frozen=True)
class Timed:
    """One reply. The times are `perf_counter` readings."""

    text: str
    tokens: int
    sent: float
    first: float
    last: float

    @property
    def speed(self) -> float:
        """Tokens a second, after the first."""
        return (self.tokens - 1) / (self.last - self.first)

    @property
    def wait(self) -> float:
        """Milliseconds to the first token."""
        return (self.first - self.sent) * 1000


def chat(server: Server, messages: Conversation, **fields: Any) -> Timed:
    usage = {"stream": True, "stream_options": {"include_usage": True}}
    body = json.dumps({"messages": messages, **usage, **server.extras, **fields}).encode()
    head = (
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        "Connection: close\r\n\r\n"
    )
    received, first = bytearray(), None
    with socket.create_connection(("127.0.0.1", server.port), timeout=600) as connection:
        sent = time.perf_counter()
        connection.sendall(head.encode() + body)
        while not received.endswith(b"\r\n0\r\n\r\n") and (data := connection.recv(1 << 16)):
            received += data
            if first is None and _TEXT.search(received):
                first = time.perf_counter()
        last = time.perf_counter()
    if first is None:
        raise RuntimeError(f"No text came from {server.url}: {bytes(received[:800])!r}")
    return Timed(*_read(bytes(received)), sent, first, last)


def together(
    server: Server, chats: Sequence[Conversation], gap: float = 0, **fields: Any
) -> list[Timed]:
    """Send all the chats, `gap` seconds apart."""

    def send(index: int) -> Timed:
        time.sleep(index * gap)
        return chat(server, chats[index], **fields)

    with ThreadPoolExecutor(len(chats)) as pool:
        return list(pool.map(send, range(len(chats))))


def total_speed(replies: Sequence[Timed]) -> float:
    """Tokens a second, from the first request to the last token."""
    seconds = max(reply.last for reply in replies) - min(reply.sent for reply in replies)
    return sum(reply.tokens for reply in replies) / seconds


def _read(response: bytes) -> tuple[str, int]:
    """The reply's text and its length in tokens. With no usage given, an event is a token."""
    body, rest = b"", response.partition(b"\r\n\r\n")[2]
    while rest:
        size, _, rest = rest.partition(b"\r\n")
        body, rest = body + rest[: int(size, 16)], rest[int(size, 16) + 2 :]
    events = [json.loads(data) for data in re.findall(rb"^data: ?(\{.*)$", body, re.MULTILINE)]
    deltas = [choice["delta"] for event in events for choice in event.get("choices", ())]
    pieces = [delta["content"] for delta in deltas if delta.get("content") is not None]
    counts = [event["usage"]["completion_tokens"] for event in events if event.get("usage")]
    return "".join(pieces), counts[-1] if counts else len(pieces)
