"""Agents that call a bank's MCP server through the proxy, and the audit of what it was asked."""

import asyncio
import re
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass

from mcp.server.mcpserver import MCPServer

from core.records.content import TOOL_CALL_CREW, brief_of
from tests.fakes import mcp_clients
from tests.fakes.mcp_http import TOKEN, FakeMcpHttp

MOST_OPEN = 4
SECONDS_TO_FINISH = 120
_TAP_AGAIN_AFTER = 4
_TICKET = re.compile(r"P\d{5}")


@dataclass
class Call:
    ticket: str
    tool: str
    """`pay` needs an approval, and `note` does not."""
    route: str
    wanted: bool
    """Whether Ana lets it run."""
    answer: str | None = None
    broken_requests: int = 0


class Proxied:
    def __init__(self, fleet, chat, rng):
        self.fleet, self.chat, self.rng = fleet, chat, rng
        self.calls = {}
        self.runs = Counter()
        """By ticket, as the server counts them."""
        self.asking = True
        self._agents = []
        self._query = {"to": chat.address("channel"), "hold": "1s"}

    def _bank(self):
        bank = MCPServer("bank", log_level="CRITICAL")

        async def act(ticket: str) -> str:
            self.runs[ticket] += 1
            await asyncio.sleep(self.rng.uniform(0, 0.3))
            return f"Done: {ticket}"

        for name in ("pay", "note"):
            bank.tool(name)(act)
        return bank

    @asynccontextmanager
    async def serving(self):
        """Before the fleet starts."""
        async with FakeMcpHttp(self._bank()) as bank:
            entry = {"url": bank.url, "headers": {"Authorization": f"Bearer {TOKEN}"}}
            for member in self.fleet.members:
                member.process.config["tools"] = {"mcp": {"bank": entry}, "ungated": ["bank__note"]}
            yield self

    @asynccontextmanager
    async def traffic(self):
        """After the fleet has started."""
        token = await mcp_clients.new_token(self.fleet.gateway)
        async with (
            mcp_clients.on_stdio(self.fleet.gateway, self._query) as local,
            asyncio.TaskGroup() as group,
        ):
            await local.list_tools()
            routes = {
                "stdio": lambda: nullcontext(local),
                "HTTP": lambda: mcp_clients.over_http(
                    self.fleet.gateway, token, self._query, mode="2026-07-28"
                ),
            }
            self._agents = [group.create_task(self._keep_calling(routes)) for _ in range(MOST_OPEN)]
            deciding = group.create_task(self._keep_deciding())
            yield
            for task in (*self._agents, deciding):
                task.cancel()

    async def finish(self):
        """What has no answer after this, the audit reports."""
        self.asking = False
        await asyncio.wait(self._agents, timeout=SECONDS_TO_FINISH)

    async def _keep_calling(self, routes):
        while self.asking:
            number = len(self.calls)
            # In turn, so that a short run covers each.
            tool, route = ("pay", "pay", "note")[number % 3], list(routes)[number % 2]
            wanted = tool == "note" or number < MOST_OPEN or self.rng.random() < 0.8
            call = self.calls[f"P{number:05}"] = Call(f"P{number:05}", tool, route, wanted)
            while call.answer is None:
                await self._try(call, routes[route])
                await asyncio.sleep(self.rng.uniform(0.1, 0.4))

    async def _try(self, call, connect):
        try:
            async with connect() as client:
                result = await client.call_tool(f"bank__{call.tool}", {"ticket": call.ticket})
                if "pending" not in (text := mcp_clients.text_of(result)):
                    call.answer = text
        except Exception:
            call.broken_requests += 1

    async def _keep_deciding(self):
        choices, tapped_at = {}, defaultdict(float)
        while True:
            await asyncio.sleep(0.05)
            for card in (post for post in self.chat.posts if "Approve" in post.buttons):
                found, due = _TICKET.search(card.text), tapped_at[card.id] + _TAP_AGAIN_AFTER
                if found and self.chat.listening and time.monotonic() > due:
                    # Asked whether to run it again, Ana looks at the bank's records first.
                    to_run = self.calls[found[0]].wanted and not self.runs[found[0]]
                    choice = choices.setdefault(card.id, "Approve" if to_run else "Reject")
                    tapped_at[card.id] = time.monotonic()
                    await self.chat.press("ana", card, card.buttons[choice])

    def audit(self, tx, report):
        missions = defaultdict(list)
        for mission in tx.missions.all("created_at", crew=TOOL_CALL_CREW):
            missions[brief_of(tx, mission).arguments["ticket"]].append(mission)
        for call in self.calls.values():
            own = missions[call.ticket]
            rows = tx.tool_calls.all(mission_id=tuple(mission.id for mission in own))
            lost = sum(row.status == "LOST" for row in rows)
            name = f"{call.ticket} ({call.tool} on {call.route})"
            report.problems += [f"{name} {one}." for one in self._faults(tx, call, own, lost)]
            report.figures[f"proxied calls on {call.route}"] += 1
            report.figures["proxied calls that ran"] += bool(self.runs[call.ticket])
            report.figures["proxied calls cut off by a kill, and put to a person"] += lost
            report.figures["proxied results cut off on their way out"] += max(0, len(own) - 1)

    def _faults(self, tx, call, missions, lost):
        runs = self.runs[call.ticket]
        # A kill between handing a result over and sending it makes the next request a new call.
        if not 1 <= len(missions) <= 1 + call.broken_requests:
            yield f"led to {len(missions)} missions"
        if not call.wanted <= runs <= (len(missions) if call.tool == "note" else call.wanted):
            yield f"ran {runs} times"
        if any(
            not mission.ended_at or not tx.receipts.count(mission_id=mission.id)
            for mission in missions
        ):
            yield "has not ended with a receipt"
        expected = [f"Done: {call.ticket}" if call.wanted else "Ana rejected this call"]
        expected += ["outcome is unknown"] if lost else []
        expected += ["Ana rejected this call"] if len(missions) > 1 else []
        if not any(words in (call.answer or "") for words in expected):
            yield f"was answered with {call.answer!r}"
