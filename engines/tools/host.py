"""An MCP server of the functions that the command line names. The app runs it as a program, so
that a function which hangs or crashes can be ended.

If they cannot be imported, it has no tools, and its instructions say why.
"""

import asyncio
import contextlib
import sys
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from tokendial.core.errors import TokendialError
from tokendial.engines.tools.functions import function_tool, import_function
from tokendial.engines.tools.tool import Tool, ToolFailed


def server_of(tools: list[Tool], problem: str | None) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        listed = [
            types.Tool(name=t.name, description=t.description, input_schema=dict(t.parameters))
            for t in tools
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(_: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        tool = next(tool for tool in tools if tool.name == asked.name)
        try:
            text, failed = await asyncio.wrap_future(tool.start(asked.arguments or {})), False
        except ToolFailed as failure:
            text, failed = str(failure), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    return Server(
        "tokendial", instructions=problem, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def serve(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def main(specs: list[str]) -> None:
    try:
        with contextlib.redirect_stdout(sys.stderr):  # a module may print as it is imported
            server = server_of([function_tool(import_function(spec)) for spec in specs], None)
    except TokendialError as error:
        server = server_of([], str(error))
    asyncio.run(serve(server))


if __name__ == "__main__":
    main(sys.argv[1:])
