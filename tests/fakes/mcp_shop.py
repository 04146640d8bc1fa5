"""A shop's MCP server as a program, built on the SDK.

It notes every call in the file that its first argument names, before it does anything else.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

PICTURE = "iVBORw0KGgo="


def settings(calls: Path):
    """Its entry under `tools.mcp`."""
    return {"command": sys.executable, "args": ["-P", __file__, str(calls)]}


def calls_in(calls: Path):
    return [json.loads(line) for line in calls.read_text().splitlines()] if calls.exists() else []


def serve(calls: Path):
    from mcp import types
    from mcp.server.mcpserver import Context, MCPServer

    shop = MCPServer("shop", log_level="WARNING")

    def count(tool, **arguments):
        with calls.open("a") as file:
            file.write(json.dumps({"tool": tool, **arguments}) + "\n")

    @shop.tool(annotations=types.ToolAnnotations(read_only_hint=True), title="Look up an order")
    async def lookup(order: str) -> dict[str, Any]:
        """Say how an order stands."""
        count("lookup", order=order)
        return {"order": order, "state": "shipped", "returned_on": None}

    @shop.tool(annotations=types.ToolAnnotations(destructive_hint=True))
    async def refund(order: str, amount: int) -> str:
        """Pay an amount back."""
        count("refund", order=order, amount=amount)
        return f"Refunded {amount} on {order}."

    @shop.tool()
    async def label(damaged: bool = False) -> types.CallToolResult:
        """A parcel's label."""
        key = os.environ.get("SHOP_KEY", "")
        blocks = [
            types.TextContent(text="Front"),
            types.ImageContent(data=PICTURE, mime_type="image/png"),
            types.ResourceLink(name="Tracking", uri="shop://parcels/7"),
            types.TextContent(text=f"Printed with {key}"),
        ]
        return types.CallToolResult(content=blocks, is_error=damaged)

    @shop.tool()
    async def stocktake(ctx: Context, until: str = "") -> str:
        """Count three shelves. It ends only once the file `until` exists."""
        count("stocktake")
        for shelf in (1, 2, 3):
            await ctx.report_progress(shelf, 3, f"Shelf {shelf}")
        while until and not await asyncio.to_thread(Path(until).exists):
            await asyncio.sleep(0.02)
        return "Counted."

    shop.run()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
