"""A tool of an MCP server, as the proxy passes it on to another program."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext

STORED_FILE = "countersign/file"
"""In a relayed block, the name of the mission's file that has the block's bytes."""


class Progress(Protocol):
    async def __call__(self, progress: float, total: float | None, message: str | None) -> None: ...


@dataclass(frozen=True, kw_only=True)
class ServerTool(Tool):
    listing: Json
    """Its entry in the server's `tools/list`, under our name for it."""
    relay: Callable[[ToolContext, Json, Progress], Awaitable[Json]]
    """Like `run`, but gives the server's own result, also one that says `isError`."""


def bytes_in(block: Json) -> tuple[Json, str] | None:
    """The object and the key under which a content block holds base64, if it does."""
    if block["type"] in ("image", "audio"):
        return block, "data"
    if block["type"] == "resource" and "blob" in block["resource"]:
        return block["resource"], "blob"
    return None
