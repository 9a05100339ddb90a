"""An MCP server of the functions that the command line names. The app runs it as a program, so
that a function which hangs or crashes can be ended.

If they cannot be imported, it has no tools, and its instructions say why.
"""

import asyncio
import os
import sys
from typing import Any, TextIO, cast

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from tokendial.core.errors import TokendialError
from tokendial.engines.tools.functions import function_tool, import_function
from tokendial.engines.tools.tool import Tool, ToolFailed


def server_of(tools: list[Tool], problem: str | None) -> Server[Any]:
    async def list_tools() -> list[types.Tool]:
        return [
            types.Tool(name=t.name, description=t.description, inputSchema=dict(t.parameters))
            for t in tools
        ]

    async def call_tool(name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        tool = next(tool for tool in tools if tool.name == name)
        try:
            text, failed = await asyncio.wrap_future(tool.start(arguments)), False
        except ToolFailed as failure:
            text, failed = str(failure), True
        content = types.TextContent(type="text", text=text)
        return types.CallToolResult(content=[content], isError=failed)

    server: Any = Server("tokendial", instructions=problem)  # its decorators have no types
    server.list_tools()(list_tools)
    server.call_tool(validate_input=False)(call_tool)
    return cast("Server[Any]", server)


async def serve(server: Server[Any], incoming: TextIO, outgoing: TextIO) -> None:
    async with stdio_server(anyio.wrap_file(incoming), anyio.wrap_file(outgoing)) as streams:
        await server.run(streams[0], streams[1], server.create_initialization_options())


def take_pipes() -> tuple[TextIO, TextIO]:
    """The app's ends, out of reach of a function that prints or reads."""
    pipes = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return pipes


def main(specs: list[str]) -> None:
    pipes = take_pipes()
    try:
        server = server_of([function_tool(import_function(spec)) for spec in specs], None)
    except TokendialError as error:
        server = server_of([], str(error))
    asyncio.run(serve(server, *pipes))


if __name__ == "__main__":
    main(sys.argv[1:])
