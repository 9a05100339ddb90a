"""One MCP server, through the official SDK. A connection that fails is made afresh when needed."""

import asyncio
import logging
import sys
from collections.abc import Awaitable
from contextlib import AsyncExitStack, suppress
from typing import Any, TextIO, TypeVar

import httpx
from mcp import ClientSession, McpError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import SecretStr
from pydantic_core import to_json

from tokendial.engines.tools.disclosure import ServerOutput, masked
from tokendial.engines.tools.options import McpServer
from tokendial.engines.tools.tool import ToolFailed

log = logging.getLogger(__name__)
Value = TypeVar("Value")
_LOST = (types.CONNECTION_CLOSED, 32600)
"""The second is the SDK's own code for a session that an HTTP server has forgotten."""
CONNECT_SECONDS = 120
"""`npx` and `uvx` download a server the first time."""
ANSWER_SECONDS = 2
"""A server that takes longer over its list, after a call was given up, is taken to hang."""


class McpClient:
    """Use it on one event loop. `disposable` is for our own server of functions, which cannot
    cancel a call, and whose output is the owner's to see."""

    def __init__(self, name: str, server: McpServer, *, disposable: bool = False) -> None:
        self._name, self._server, self._disposable = name, server, disposable
        self._current: _Connection | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def tools(self) -> tuple[list[types.Tool], str]:
        """With the server's instructions. Raises `ToolFailed`, whose words are for the owner."""
        connection = self._connection()
        await connection.client()
        return connection.tools, connection.instructions

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        connection = self._connection()
        connection.calls += 1
        try:
            try:
                client = await connection.client()
            except ToolFailed as failure:
                log.warning("%s", failure)
                raise ToolFailed("The tool could not be reached.") from None
            result = await connection.while_open(client.call_tool(name, arguments))
        except asyncio.CancelledError:
            self._keep(asyncio.create_task(self._check(connection)))
            raise
        except ToolFailed:
            raise
        except Exception as error:
            if isinstance(error, McpError) and error.error.code not in _LOST:
                raise ToolFailed(self._masked(error.error.message)) from None
            log.warning("%s failed during a call of %s: %s", self._name, name, _cause(error))
            connection.retired = connection.failed = True
            raise ToolFailed("The tool crashed, or its connection was lost.") from None
        finally:
            connection.calls -= 1
            connection.close_if_done()
        text = self._masked(_text_of(result))
        if result.isError:
            raise ToolFailed(text)
        return text

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _masked(self, text: str) -> str:
        return masked(text, self._server)

    def _connection(self) -> "_Connection":
        if not self._current or self._current.retired:
            self._current = _Connection(self._name, self._server, quiet=not self._disposable)
            self._keep(self._current.task)
        return self._current

    async def _check(self, connection: "_Connection") -> None:
        """A call was given up, and may still be running."""
        if not self._disposable:
            with suppress(Exception):
                client = await connection.client()
                await asyncio.wait_for(client.list_tools(), ANSWER_SECONDS)
                return
        connection.retired = True
        connection.close_if_done()

    def _keep(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


class _Connection:
    """The SDK wants one task to open and close it, so it has a task of its own."""

    def __init__(self, name: str, server: McpServer, *, quiet: bool) -> None:
        self._output = ServerOutput(name, server) if quiet and server.command else None
        self.failed = False
        self.tools: list[types.Tool] = []
        self.instructions = ""
        self.calls = 0
        self.retired = False
        """It takes no more calls, and closes after those that it has."""
        self._client: ClientSession | None = None
        self._failure = f"{name} was closed."
        self._opened, self._done = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._hold(name, server))

    async def client(self) -> ClientSession:
        await self._opened.wait()
        if not self._client:
            raise ToolFailed(self._failure)
        return self._client

    async def while_open(self, request: Awaitable[Value]) -> Value:
        """The SDK leaves a request waiting for ever if an HTTP server dies under it. A ping to
        that server fails, and ends the connection."""
        asking, pinging = asyncio.ensure_future(request), asyncio.create_task(self._keep_pinging())
        try:
            await asyncio.wait([asking, self.task], return_when=asyncio.FIRST_COMPLETED)
            if not asking.done():
                raise ConnectionError
            return asking.result()
        finally:
            asking.cancel()
            pinging.cancel()

    async def _keep_pinging(self) -> None:
        with suppress(Exception):
            while True:
                await asyncio.sleep(ANSWER_SECONDS)
                await (await self.client()).send_ping()

    def close_if_done(self) -> None:
        if self.retired and not self.calls:
            self._done.set()

    async def _hold(self, name: str, server: McpServer) -> None:
        errors = self._output.sink if self._output else sys.__stderr__ or sys.stderr
        try:
            async with asyncio.timeout(CONNECT_SECONDS) as opening, AsyncExitStack() as stack:
                streams = await stack.enter_async_context(await _transport(server, errors, stack))
                client = await stack.enter_async_context(ClientSession(*streams[:2]))
                self.instructions = (await client.initialize()).instructions or ""
                self.tools, self._client = await _listed(client), client
                opening.reschedule(None)
                self._opened.set()
                await self._done.wait()
        except Exception as error:
            self.failed = True
            self._failure = masked(f"{name} is not available: {_cause(error)}", server)
        finally:
            self._client, self.retired = None, True
            if self._output:
                self._output.sink.close()
                if self.failed:
                    self._output.log_last_words()
            self._opened.set()


async def _listed(client: ClientSession) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.nextCursor:
        page = await client.list_tools(params=types.PaginatedRequestParams(cursor=page.nextCursor))
        tools += page.tools
    return tools


async def _transport(server: McpServer, errors: TextIO, stack: AsyncExitStack) -> Any:
    if server.url:
        timeout = httpx.Timeout(30, read=None)
        http = httpx.AsyncClient(headers=_revealed(server.headers), timeout=timeout)
        return streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
    parameters = StdioServerParameters(
        command=server.command or "", args=server.args, env=_revealed(server.env), cwd=server.cwd
    )
    return stdio_client(parameters, errlog=errors)


def _revealed(secrets: dict[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}


def _text_of(result: types.CallToolResult) -> str:
    texts = []
    for part in result.content:
        match part:
            case types.TextContent(text=text):
                texts.append(text)
            case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                texts.append(text)
            case types.ResourceLink(uri=uri):
                texts.append(str(uri))
            case _:
                texts.append(f"[A part of the kind {part.type} was left out.]")
    if not texts and result.structuredContent is not None:
        return to_json(result.structuredContent).decode()
    return "\n".join(texts)


def _cause(error: BaseException) -> str:
    """Without an address or a header, either of which may hold a key."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case httpx.HTTPStatusError(response=response):
            return f"it answered with status {response.status_code}."
        case httpx.ConnectError():
            return "nothing answers at its address."
        case OSError(strerror=str(reason), filename=file):
            return f"{reason}: {file}." if file else f"{reason}."
        case McpError(error=types.ErrorData(message=message)):
            return f"{message.rstrip('.')}."
        case TimeoutError():
            return "it did not answer in time."
    return f"{type(error).__name__}."
