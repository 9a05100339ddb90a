"""A pool of connections to one HTTP server. Nothing but our own errors comes out of it."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx

from tokendial.core.errors import (
    EngineUnavailable,
    GenerationError,
    GenerationTimeout,
    InvalidRequest,
    ModelError,
    TokendialError,
)
from tokendial.core.unicode import well_formed_json
from tokendial.engines.options import EngineOptions
from tokendial.engines.remote.failures import explanation, failure, is_failure, status_of
from tokendial.engines.remote.sse import MAX_EVENT, EventParser, EventTooLarge

CONNECT_TIMEOUT = 10.0
RETRY_PAUSES = (0.2, 1.0)
PASSING = frozenset({429, 502, 503, 504})
"""Statuses that may be gone a moment later."""
LOOPBACK = ("localhost", "127.0.0.1", "::1")

Json = dict[str, Any]


class _Passing(Exception):
    """A failure that is worth another try, with the error to raise if there is none left."""

    def __init__(self, error: TokendialError) -> None:
        self.error = error


class Client:
    """Use it from one event loop. The key goes only into a header, and follows no redirect."""

    def __init__(self, url: str, options: EngineOptions) -> None:
        self._key = options.remote_key.get_secret_value().strip() if options.remote_key else ""
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError("--remote-key holds a character that HTTP cannot send. Copy it again.")
        address = httpx.URL(url)
        self.url = url
        self.name = f"The server at {address.netloc.decode()}"
        self._silence = options.remote_timeout
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(self._silence, connect=min(CONNECT_TIMEOUT, self._silence)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=32),
            trust_env=address.host not in LOOPBACK,  # a proxy cannot reach this machine's ports
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def fetch(self, url: str, body: Json | None = None) -> Json:
        """One JSON document: a GET, or a POST if there is a body. A bare list comes as `data`."""
        (document,) = [answer async for answer in self._retried(url, body, streamed=False)]
        return document

    def events(self, url: str, body: Json) -> AsyncGenerator[Json, None]:
        """The JSON events of a streamed answer. Closing this early drops the connection."""
        return self._retried(url, body, streamed=True)

    def garbled(self) -> GenerationError:
        return GenerationError(f"{self.name} answered in a form that this engine does not know.")

    async def _retried(
        self, url: str, body: Json | None, *, streamed: bool
    ) -> AsyncGenerator[Json, None]:
        """Only a request of which nothing has been passed on is sent again."""
        request = self._request(url, body)
        for pause in (*RETRY_PAUSES, None):
            begun = False
            try:
                async with aclosing(self._attempt(request, streamed)) as answers:
                    async for answer in answers:
                        begun = True
                        yield answer
                return
            except _Passing as passing:
                if begun or pause is None:
                    raise passing.error from None
            await asyncio.sleep(pause)

    def _request(self, url: str, body: Json | None) -> httpx.Request:
        if body is None:
            return self._http.build_request("GET", url)
        try:
            text = json.dumps(body, ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise InvalidRequest(f"The request cannot be written as JSON: {error}.") from None
        headers = {"Content-Type": "application/json"}
        return self._http.build_request("POST", url, content=text, headers=headers)

    async def _attempt(self, request: httpx.Request, streamed: bool) -> AsyncGenerator[Json, None]:
        try:
            async with aclosing(await self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    error = self._failure(response.status_code, await _document(response))
                    raise _Passing(error) if response.status_code in PASSING else error
                if not streamed:
                    answer = await _document(response)
                    yield self._checked({"data": answer} if isinstance(answer, list) else answer)
                    return
                parser, heard = EventParser(), time.monotonic()
                async for chunk in response.aiter_bytes():
                    for data in parser.feed(chunk):
                        heard = time.monotonic()
                        if data != "[DONE]":  # read on, so that the connection can be reused
                            yield self._checked(_parsed(data))
                    if time.monotonic() - heard > self._silence:  # it sends only keep-alives
                        raise self._silent()
                for data in parser.close():
                    if data != "[DONE]":
                        yield self._checked(_parsed(data))
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            reason = self._without_key(str(error)) or "it does not answer"
            message = f"{self.name} cannot be reached ({reason}). Check that it is running."
            raise _Passing(EngineUnavailable(message)) from None
        except httpx.TimeoutException:
            raise self._silent() from None
        except httpx.TransportError:
            message = f"{self.name} closed the connection before its answer was complete."
            raise _Passing(GenerationError(message)) from None
        except (httpx.DecodingError, EventTooLarge):
            raise self.garbled() from None

    def _checked(self, answer: Any) -> Json:
        if not isinstance(answer, dict):
            raise self.garbled()
        if is_failure(answer):
            raise self._failure(status_of(answer), answer)
        return answer

    def _failure(self, status: int, body: Any) -> TokendialError:
        return failure(self.name, status, self._without_key(explanation(body)))

    def _silent(self) -> GenerationTimeout:
        return GenerationTimeout(
            f"{self.name} sent nothing for {self._silence:g} seconds (--remote-timeout)."
        )

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "***") if self._key else text


async def _document(response: httpx.Response) -> Any:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_EVENT:
            raise EventTooLarge
    # Triton words the failure of a streamed request as an event, whatever the status.
    return _parsed(body.decode("utf-8-sig", errors="replace").removeprefix("data:"))


def _parsed(text: str) -> Any:
    """JSON, or the text itself if it is none."""
    try:
        return json.loads(well_formed_json(text))
    except (ValueError, RecursionError):
        return text
