"""What the MCP proxy adds to an allowed call. `python -m tests.bench.proxy` runs it alone."""

import asyncio
import os
import statistics
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from time import perf_counter

from tests.bench.rig import rig
from tests.fakes import mcp_shop

CALLS, WARM_UP = 200, 20
MOST_ADDED = 25


async def _milliseconds(client, tool, number):
    began = perf_counter()
    result = await client.call_tool(tool, {"order": f"A{number}"})
    elapsed = perf_counter() - began
    if result.is_error:
        raise RuntimeError(result.content[0].text)
    return elapsed * 1000


async def added_by_route(gateway, to):
    """The median of a direct call, and what each route adds to it. The routes take turns."""
    from mcp import Client, StdioServerParameters

    from tests.fakes import mcp_clients

    token, query = await mcp_clients.new_token(gateway), {"to": to}
    direct = StdioServerParameters(**gateway.config["tools"]["mcp"]["shop"])
    routes = {
        "direct": Client(direct),
        "stdio": mcp_clients.on_stdio(gateway, query),
        "HTTP": mcp_clients.over_http(gateway, token, query),
    }
    times = {name: [] for name in routes}
    async with AsyncExitStack() as stack:
        clients = {name: await stack.enter_async_context(one) for name, one in routes.items()}
        for number in range(WARM_UP + CALLS):
            for name, client in clients.items():
                tool = "lookup" if name == "direct" else "shop__lookup"
                times[name].append(await _milliseconds(client, tool, number))
    medians = {name: statistics.median(own[WARM_UP:]) for name, own in times.items()}
    plain = medians.pop("direct")
    return plain, {name: median - plain for name, median in medians.items()}


async def _measured(rig):
    gateway = rig.gateway
    shop = mcp_shop.settings(gateway.home.parent / "calls")
    gateway.config["tools"] = {"mcp": {"shop": shop}, "ungated": ["shop__lookup"]}
    async with rig.countersign():
        return await added_by_route(gateway, rig.chat.address("channel"))


async def proxy(rig, report):
    direct, added = await _measured(rig)
    report.note("A call straight to an MCP server", f"{direct:.1f} ms")
    for route, milliseconds in added.items():
        report.below(
            f"The proxy adds to an allowed call, on {route}", milliseconds, MOST_ADDED, "ms"
        )


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with rig(Path(folder) / "home") as fakes:
            direct, added = await _measured(fakes)
    print(f"Direct: {direct:.1f} ms, the median of {CALLS} calls. Load: {os.getloadavg()[0]:.1f}")
    for route, milliseconds in added.items():
        print(f"Added on {route}: {milliseconds:.1f} ms, of {MOST_ADDED} at most")


if __name__ == "__main__":
    asyncio.run(main())
