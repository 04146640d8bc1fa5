"""The MCP SDK's own server over streamable HTTP on loopback, behind a bearer token."""

import asyncio
import socket

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.responses import Response

from tests.fakes.server import until

TOKEN = "mcp-token-91be22"


def _stock():
    tools = MCPServer("stock", log_level="WARNING")

    @tools.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    return tools


class FakeMcpHttp:
    port = 0

    def __init__(self, tools=None):
        self._tools = tools

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/mcp"

    async def __aenter__(self):
        app = (self._tools or _stock()).streamable_http_app()

        async def guarded(scope, receive, send):
            signed_in = (b"authorization", f"Bearer {TOKEN}".encode()) in scope.get("headers", ())
            handler = app if signed_in or scope["type"] != "http" else Response(status_code=401)
            await handler(scope, receive, send)

        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self._server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, ws="none"))
        self._task = asyncio.create_task(self._server.serve([listener]))
        await until(lambda: self._server.started)
        return self

    async def __aexit__(self, *error):
        self._server.should_exit = True
        await self._task
