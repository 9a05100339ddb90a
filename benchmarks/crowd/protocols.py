"""One exchange on each protocol.

Each is a generator that yields once when its request is sent, then the reply's pieces. It ends
only at the protocol's own end of a reply, and raises `Refused` for a refusal that says why.
"""

import asyncio
import contextlib
import json
import secrets
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx
from websockets.asyncio.client import connect

EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
Pieces = AsyncIterator[str]
_TLS = httpx.create_ssl_context()  # never used, but slow to make for each client


class Refused(Exception):
    pass


class Crashed(Exception):
    """The app said that the model's process was killed."""


@dataclass(frozen=True)
class Visit:
    addresses: Mapping[str, str]
    source: str
    """The loopback address that it comes from, which is who the app takes it for."""
    text: str
    cancel: bool
    """Use the protocol's own way to cancel, if it has one."""

    def http(self) -> httpx.AsyncClient:
        transport = httpx.AsyncHTTPTransport(local_address=self.source, verify=_TLS)
        return httpx.AsyncClient(transport=transport, timeout=None, trust_env=False)

    def websocket(self, url: str) -> connect:
        patient = {"open_timeout": None, "ping_interval": None}
        return connect(url, local_addr=(self.source, 0), proxy=None, **patient)

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": "user", "content": self.text}]


async def openai(visit: Visit) -> Pieces:
    url, body = visit.addresses["api"] + "/v1/chat/completions", {"messages": visit.messages}
    async with visit.http() as http, http.stream("POST", url, json=body | {"stream": True}) as sse:
        yield ""
        async for data in _events(sse):
            if data == "[DONE]":
                return
            yield json.loads(data)["choices"][0]["delta"].get("content") or ""
    raise EOFError("no [DONE]")


async def responses(visit: Visit) -> Pieces:
    url, body = visit.addresses["api"] + "/v1/responses", {"input": visit.text, "stream": True}
    async with visit.http() as http, http.stream("POST", url, json=body) as sse:
        yield ""
        async for data in _events(sse):
            if (event := json.loads(data))["type"] in ("response.completed", "response.incomplete"):
                return
            yield event.get("delta", "")
    raise EOFError("no response.completed")


async def anthropic(visit: Visit) -> Pieces:
    url, body = visit.addresses["api"] + "/v1/messages", {"messages": visit.messages}
    async with visit.http() as http:
        await _whole(http, f"{url}/count_tokens", body)
        async with http.stream("POST", url, json=body | {"stream": True}) as sse:
            yield ""
            async for data in _events(sse):
                if (event := json.loads(data))["type"] == "message_stop":
                    return
                yield event.get("delta", {}).get("text", "")
    raise EOFError("no message_stop")


async def tokens(visit: Visit) -> Pieces:
    root = visit.addresses["api"]
    async with visit.http() as http:
        yield ""
        templated = await _whole(http, f"{root}/apply-template", {"messages": visit.messages})
        ids = await _whole(http, f"{root}/tokenize", {"content": templated["prompt"]})
        if (text := (await _whole(http, f"{root}/detokenize", ids))["content"]) != templated[
            "prompt"
        ]:
            raise RuntimeError(f"another visitor's text: {text}")
        yield text


async def embeddings(visit: Visit) -> Pieces:
    async with visit.http() as http:
        yield ""
        answer = await _whole(
            http, visit.addresses["api"] + "/v1/embeddings", {"input": visit.text}
        )
        yield str(answer["data"][0]["embedding"][0])


async def llm(visit: Visit) -> Pieces:
    url = visit.addresses["api"] + "/llm"
    async with visit.http() as http, http.stream("POST", url, json={"content": visit.text}) as sse:
        yield ""
        async for data in _events(sse):
            yield json.loads(data)["text"]


async def json_socket(visit: Visit) -> Pieces:
    async with visit.websocket(visit.addresses["page"].replace("http", "ws") + "/ws") as socket:
        await socket.send(json.dumps({"type": "generate", "id": 1, "messages": visit.messages}))
        yield ""
        while (frame := json.loads(await socket.recv()))["type"] != "finish":
            if frame["type"] == "error":
                raise _refusal(frame["error"]["message"])
            if visit.cancel:
                await socket.send(json.dumps({"type": "cancel", "id": 1}))
            yield frame.get("text", "")


async def plain_socket(visit: Visit) -> Pieces:
    async with visit.websocket(visit.addresses["ws"]) as socket:
        await socket.send(visit.text)
        yield ""
        while (piece := await socket.recv()) != "<!end!>":
            yield _unless_error(piece)


async def duplex(visit: Visit) -> Pieces:
    """This protocol marks no end, so an exchange is its first slice."""
    async with visit.websocket(visit.addresses["duplex"]) as socket:
        await socket.send(visit.text)
        yield ""
        while True:
            await socket.send("<idle>")
            with contextlib.suppress(TimeoutError):
                yield _unless_error(await asyncio.wait_for(socket.recv(), 2))
                if visit.cancel:
                    await socket.send("Stop.")
                return


async def tcp(visit: Visit) -> Pieces:
    url, body = urlsplit(visit.addresses["tcp"]), visit.text.encode()
    reader, writer = await asyncio.open_connection(
        url.hostname, url.port, local_addr=(visit.source, 0)
    )
    with contextlib.closing(writer):
        writer.write(str(len(body)).encode().ljust(64) + body)
        yield ""
        while piece := await reader.read(65536):
            if piece == b"-":
                return
            yield _unless_error(piece.decode())
            if piece.endswith(b"-"):  # a client that lags finds the terminator joined to the text
                with contextlib.suppress(TimeoutError):
                    piece = await asyncio.wait_for(reader.read(65536), 10)
                    yield piece.decode()
                if piece.endswith(b"-"):
                    return
    raise EOFError("no terminator")


async def page(visit: Visit) -> Pieces:
    """What the page's scripts send, without the cost of a browser for each visitor."""
    root, run = visit.addresses["page"], secrets.token_hex(16)
    sender = {"visitor": secrets.token_hex(16)}
    asked = {"conversation": secrets.token_hex(16), "setup": {}, "text": visit.text}
    start = {"name": "start", "args": {"run": run, "name": "chat.reply", "args": asked}}
    event = {"data": [json.dumps(start | sender)], "session_hash": "page"}
    async with visit.http() as http:
        started = (await http.post(f"{root}/gradio_api/run/page", json=event)).raise_for_status()
        if error := json.loads(started.json()["data"][0]).get("error"):
            raise _refusal(error)
        yield ""
        where: dict[str, Any] = {"run": run, "offset": 0, **sender}
        while True:
            async with http.stream("POST", f"{root}/page/follow", json=where) as sse:
                async for data in _events(sse):
                    where["offset"] += 1
                    if (frame := json.loads(data)).get("error"):
                        raise _refusal(frame["error"])
                    if frame.get("end"):
                        return
                    for message in frame["patch"].get("messages", ()):
                        if error := (message.get("reply") or {}).get("error"):
                            raise _refusal(error)
                    if answer := frame["patch"].get("answer"):
                        if visit.cancel:
                            await http.post(f"{root}/page/stop", json=where)
                        yield json.dumps(answer)


PROTOCOLS = (
    page,
    openai,
    responses,
    anthropic,
    tokens,
    embeddings,
    llm,
    json_socket,
    plain_socket,
    duplex,
    tcp,
)


async def _whole(http: httpx.AsyncClient, url: str, body: Mapping[str, Any]) -> Any:
    if (response := await http.post(url, json=body)).is_error:
        raise _refusal(response.json()["error"]["message"])
    return response.json()


async def _events(response: httpx.Response) -> Pieces:
    if response.is_error:
        raise _refusal(json.loads(await response.aread())["error"]["message"])
    async for line in response.aiter_lines():
        if line.startswith("data:"):
            data = line.removeprefix("data:").strip()
            if data.startswith("{") and isinstance(error := json.loads(data).get("error"), dict):
                raise _refusal(error["message"])
            yield data


def _unless_error(piece: str) -> str:
    if piece.startswith("[error]"):
        raise _refusal(piece)
    return piece


def _refusal(message: str) -> Exception:
    """Under a crowd, the only right reason to refuse is a limit, named by its flag."""
    if "model's process was killed" in message:
        return Crashed(message)
    return Refused(message) if "(--max-" in message else RuntimeError(message)
