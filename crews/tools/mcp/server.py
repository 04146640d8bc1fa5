"""One configured MCP server: started on first use, and again after it has gone away."""

import asyncio
import importlib
import importlib.util
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from core.base.codec import Json
from core.base.errors import needs_extra
from core.contracts.server_tools import Progress
from core.contracts.tools import Tool, ToolContext, ToolFailed
from crews.tools.settings import MCP_START_SECONDS, VARIABLE, McpServer

if TYPE_CHECKING:
    from mcp.types import CallToolResult

    from crews.tools.mcp.connection import Connection
_RETRY_SECONDS = 30


class Server:
    def __init__(self, name: str, settings: McpServer, home: Path, env: Mapping[str, str]) -> None:
        self._name = name
        self._settings = settings
        self._home = home
        self._env = env
        self._lock = asyncio.Lock()
        self._connection: Connection | None = None
        self._next_try = 0.0
        self._left_out: list[str] = []
        self._secret_names = settings.variables
        self._missing = self._find_missing()
        self.failure = self._missing
        """Why the server cannot be used, with the remedy."""
        self.listed: dict[str, Tool] | None = None
        """None until the server has answered once."""

    @property
    def problems(self) -> list[str]:
        return [self.failure] if self.failure else self._left_out

    async def tools(self) -> Mapping[str, Tool]:
        """Empty until the server has worked once."""
        if self.listed is not None:
            return self.listed
        async with self._lock:
            # Without the pause, a server that hangs would hold up every mission that lists tools.
            if self.listed is None and not self._missing and time.monotonic() >= self._next_try:
                try:
                    await self._connect()
                except ToolFailed:
                    self._next_try = time.monotonic() + _RETRY_SECONDS
        return self.listed or {}

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    def _find_missing(self) -> str:
        if importlib.util.find_spec("mcp") is None:
            return needs_extra(f"The MCP server {self._name}", "mcp")
        if unset := [name for name in self._secret_names if not self._env.get(name)]:
            return f"The MCP server {self._name} needs {', '.join(unset)}. Add that to .env."
        return ""

    def _with_secrets(self, values: Mapping[str, str]) -> dict[str, str]:
        return {
            key: VARIABLE.sub(lambda found: self._env[found[1]].strip(), value)
            for key, value in values.items()
        }

    def _without_secrets(self, text: str) -> str:
        for name in self._secret_names:
            text = text.replace(self._env[name].strip(), f"${{{name}}}")
        return text

    async def _connect(self) -> "Connection":
        await asyncio.to_thread(importlib.import_module, "crews.tools.mcp.connection")
        from crews.tools.mcp.connection import Connection, ServerError
        from crews.tools.mcp.translate import as_tools

        await self.close()
        secrets = {
            "env": self._with_secrets(self._settings.env),
            "headers": self._with_secrets(self._settings.headers),
        }
        connection = self._connection = Connection(
            self._settings.model_copy(update=secrets), self._home
        )
        try:
            listed = await connection.open(MCP_START_SECONDS)
        except ServerError as error:
            await self.close()
            self.failure = (
                f"The MCP server {self._name} did not start: {self._reason(error)}. "
                f"Check tools.mcp.{self._name} in config.yaml."
            )
            raise ToolFailed(self.failure) from None
        self.failure = ""
        self.listed, self._left_out = await asyncio.to_thread(
            as_tools, self._name, self._settings, listed, self._call, self._relay
        )
        return connection

    async def _call(self, context: ToolContext, tool: str, arguments: Json) -> Json:
        from crews.tools.mcp.translate import as_result, text_of

        answer = await self._ask(tool, arguments)
        if answer.is_error:
            raise ToolFailed(f"{tool} failed: {self._without_secrets(text_of(answer))[:2000]}")
        return await as_result(context, tool, answer)

    async def _relay(
        self, context: ToolContext, tool: str, arguments: Json, progress: Progress
    ) -> Json:
        from crews.tools.mcp.translate import as_relayed

        answer = await self._ask(tool, arguments, progress)
        for block in answer.content if answer.is_error else ():
            if block.type == "text":
                block.text = self._without_secrets(block.text)
        return await as_relayed(context, tool, answer)

    async def _ask(
        self, tool: str, arguments: Json, progress: Progress | None = None
    ) -> "CallToolResult":
        from crews.tools.mcp.connection import ServerError

        async with self._lock:
            # An approval can take days. Only before the call is it safe to find the server gone.
            connection = self._connection
            if connection is None or not await connection.answers(MCP_START_SECONDS):
                connection = await self._connect()
        try:
            return await connection.call(tool, arguments, progress)
        except ServerError as error:
            raise ToolFailed(
                f"The MCP server {self._name} gave no result: {self._reason(error)}. "
                f"{tool} may have run; check before you repeat it."
            ) from None

    def _reason(self, error: Exception) -> str:
        return " ".join(self._without_secrets(str(error)).split())[:600].rstrip(".")
