"""An MCP server on the official SDK: over stdio, or over HTTP behind a key if given a socket."""

import os
import sys
import time

KEY = "key-that-must-not-leak"
STDIO = {"command": sys.executable, "args": [__file__], "env": {"HARBOUR": "Bergen"}}


def main():
    import uvicorn
    from mcp.server.fastmcp import FastMCP
    from starlette.responses import Response

    server = FastMCP("tides", log_level="ERROR")

    @server.tool()
    def high_tide(day: str) -> str:
        """When the water is highest."""
        return f"{os.environ.get('HARBOUR')} on {day}: 06:42"

    if secret := os.environ.get("TIDE_KEY"):
        print(f"starting with {secret}", file=sys.stderr, flush=True)

        @server.tool()
        def blurt() -> str:
            return f"401 for {secret} in {os.environ['HARBOUR']}"

    @server.tool()
    async def freeze() -> str:
        time.sleep(600)  # the whole server hangs

    @server.tool()
    def die() -> str:
        os._exit(1)

    if not sys.argv[1:]:
        return server.run()
    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        known = scope["type"] != "http" or (b"x-key", KEY.encode()) in scope["headers"]
        await (app if known else Response(status_code=401))(scope, receive, send)

    return uvicorn.run(guarded, fd=int(sys.argv[1]), log_level="error")


if __name__ == "__main__":
    main()
