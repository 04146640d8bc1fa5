"""The MCP proxy on standard input and output, for a client on the gateway's own machine.

This process runs its client's allowed calls itself. An approved call is run by the gateway.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from core.base.errors import BadSetting
from core.contracts.context import AppContext
from core.people.identity import Actor, Scope, local_person
from core.services.proxy_calls import Caller, chat_for
from core.services.waiting import wait_until
from gateway.cli.terminal_chat import running_own_jobs
from gateway.mcp_proxy import Request, Visit, build_proxy, client_name, serve_on_stdio
from gateway.wiring import Gateway
from storage.runner import UNFINISHED
from storage.transaction import Transaction


async def serve_proxy(gateway: Gateway, to: str | None, hold: float) -> None:
    config = gateway.home / "config.yaml"
    at_start = _contents(config)

    async def visit_of(request: Request) -> Visit:
        return Visit(
            caller=replace(await ctx.read(_caller, to), client=client_name(request)),
            hold=hold,
            given_up=asyncio.Event(),
            # A client keeps this process for days, and the rules may have been tightened since.
            runs_here=_contents(config) == at_start,
            no_gateway=lambda: not gateway.is_running,
        )

    async with running_own_jobs(gateway) as ctx:
        if not gateway.config.tools.mcp:
            raise BadSetting(
                "There is nothing to serve. Name a server under tools.mcp in config.yaml."
            )
        await ctx.read(chat_for, await ctx.read(_caller, to))
        await serve_on_stdio(build_proxy(ctx, visit_of))
        # A call that was cut off now would have an unknown outcome.
        ours = {"holder": ctx.db.holder, "status": UNFINISHED}
        await wait_until(ctx, ["jobs"], lambda tx: not tx.jobs.count(**ours))


def _caller(ctx: AppContext, tx: Transaction, to: str | None) -> Caller:
    person = local_person(ctx.settings, tx)
    return Caller(actor=Actor(person=person, door="mcp", scopes=frozenset({Scope.ASK})), to=to)


def _contents(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None
