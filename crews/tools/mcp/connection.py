"""A live session with an MCP server, over stdio or streamable HTTP."""

import asyncio
import os
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TextIO

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from core.base.codec import Json
from core.contracts.server_tools import Progress
from crews.tools.settings import McpServer

MAX_TOOLS = 500


class ServerError(Exception):
    """The server gave no usable answer. The message may hold a secret that the server printed."""


class Connection:
    """The SDK's session must end in the task that began it, and cancels that task when it breaks.

    So it lives in a task of its own, and never in a mission's.
    """

    def __init__(self, settings: McpServer, home: Path) -> None:
        self._settings = settings
        self._home = home
        self._client: Client | None = None
        self._closing = asyncio.Event()
        self._listed: asyncio.Future[list[types.Tool]] = asyncio.Future()
        self._failure = "the connection was closed"
        self._stderr_tail = b""
        self._task = asyncio.create_task(self._run_session())

    async def open(self, seconds: float) -> list[types.Tool]:
        waits: list[asyncio.Future[Any]] = [self._listed, self._task]
        done, _ = await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self._listed.done():
            return self._listed.result()
        reason = self._failure if done else f"no answer within {seconds:g} s"
        last_line = self._stderr_tail.decode(errors="replace").strip().rpartition("\n")[2]
        raise ServerError(f"{reason}; it printed: {last_line}" if last_line else reason)

    async def answers(self, seconds: float) -> bool:
        if self._client is None:
            return False
        try:
            async with asyncio.timeout(seconds):
                await _ping(self._client)
        except TimeoutError:
            # It may be busy with another mission's call, which a restart would cut off.
            return True
        except Exception:
            return False
        return True

    async def call(
        self, tool: str, arguments: Json, progress: Progress | None = None
    ) -> types.CallToolResult:
        if self._client is None:
            raise ServerError(self._failure)
        seconds = self._settings.timeout.total_seconds()
        try:
            async with asyncio.timeout(seconds):
                return await self._client.call_tool(tool, arguments, progress_callback=progress)
        except TimeoutError as error:
            raise ServerError(f"no answer within {seconds:g} s") from error
        except Exception as error:
            raise ServerError(_describe(error)) from error

    async def close(self) -> None:
        self._closing.set()
        if self._client is None:
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _run_session(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                client = await stack.enter_async_context(await self._new_client(stack))
                self._listed.set_result(await _list_tools(client))
                self._client = client
                await self._closing.wait()
        except Exception as error:
            self._failure = _describe(error)
        finally:
            self._client = None

    async def _new_client(self, stack: AsyncExitStack) -> Client:
        settings = self._settings
        if settings.command:
            program = StdioServerParameters(
                command=settings.command, args=list(settings.args), env=settings.env, cwd=self._home
            )
            return Client(stdio_client(program, errlog=self._stderr(stack)), cache=None)
        if not all(value.isascii() and value.isprintable() for value in settings.headers.values()):
            raise ServerError("a header holds a line break or a character outside ASCII")
        # Building a client reads the system's certificates from disk.
        http = await asyncio.to_thread(
            httpx2.AsyncClient,
            headers=settings.headers,
            timeout=httpx2.Timeout(10, read=None),
            event_hooks={"response": [_refuse_bad_credentials]},
        )
        await stack.enter_async_context(http)
        return Client(streamable_http_client(settings.url, http_client=http), cache=None)

    def _stderr(self, stack: AsyncExitStack) -> TextIO:
        """Keeps the end of what the program prints. In our own log, a secret would go unmasked."""
        reading, writing = os.pipe()
        os.set_blocking(reading, False)
        loop = asyncio.get_running_loop()

        def read() -> None:
            self._stderr_tail = (self._stderr_tail + os.read(reading, 65536))[-8192:]

        stack.callback(os.close, reading)
        stream = stack.enter_context(os.fdopen(writing, "w"))
        loop.add_reader(reading, read)
        stack.callback(loop.remove_reader, reading)
        return stream


async def _refuse_bad_credentials(response: httpx2.Response) -> None:
    if response.request.method == "POST" and response.status_code in (401, 403):
        raise ServerError(f"it refused the credentials ({response.status_code})")


async def _ping(client: Client) -> None:
    """A listing of many tools takes longer than most calls."""
    version = client.session.protocol_version
    try:
        if version and version in MODERN_PROTOCOL_VERSIONS:
            await client.session.send_discover(version)
        else:
            await client.session.send_ping()
    except MCPError as error:
        if error.code != types.METHOD_NOT_FOUND:
            raise
        await client.list_tools()


async def _list_tools(client: Client) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) <= MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    if len(tools) > MAX_TOOLS:
        raise ServerError(f"it lists more than {MAX_TOOLS} tools")
    return tools


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
