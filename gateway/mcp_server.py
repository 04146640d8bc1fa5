"""An MCP server for approval requests. It acts as the terminal's person, with only `ask`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Protocol

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from core.base.background import in_background
from core.base.errors import Refusal
from core.contracts.context import AppContext
from core.people.identity import Actor, Scope, local_person
from core.services.approval_requests import ApprovalRequest, request_approval, withdraw_request
from core.services.approvals import Answer, answer_for, await_answer, is_final
from gateway.mcp_proxy import NO_GATEWAY
from gateway.wiring import Gateway, closing
from storage.transaction import Transaction

_INSTRUCTIONS = (
    "Ask the team for approval before a risky act. Go ahead only when `approved` is true, and then "
    "act on the answer's `body`, because an approver may have edited it. While `status` is "
    "PENDING, call check_approval again."
)

Wait = Annotated[float, Field(ge=0, le=300, description="Seconds to wait for the decision.")]


class Approvals(Protocol):
    """In the home folder's database, or at a gateway elsewhere. Each method raises `Refusal`."""

    async def ask(self, wanted: ApprovalRequest, key: str | None) -> str:
        """Returns the approval's id."""

    async def check(self, approval_id: str, seconds: float) -> Answer: ...

    async def withdraw(self, approval_id: str) -> Answer: ...


class _LocalApprovals:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._ctx = gateway.ctx

    async def ask(self, wanted: ApprovalRequest, key: str | None) -> str:
        return (await request_approval(self._ctx, await self._ctx.read(_client), wanted, key))[0]

    async def check(self, approval_id: str, seconds: float) -> Answer:
        answer = await await_answer(self._ctx, await self._ctx.read(_client), approval_id, seconds)
        stuck = not is_final(answer) and not self._gateway.is_running
        return replace(answer, undelivered=NO_GATEWAY) if stuck else answer

    async def withdraw(self, approval_id: str) -> Answer:
        actor = await self._ctx.read(_client)
        await self._ctx.write(withdraw_request, actor, approval_id)
        return await self._ctx.read(answer_for, actor, approval_id)


def _client(ctx: AppContext, tx: Transaction) -> Actor:
    return Actor(person=local_person(ctx.settings, tx), door="mcp", scopes=frozenset({Scope.ASK}))


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise ToolError(str(refusal)) from refusal


async def serve_mcp(gateway: Gateway) -> None:
    async with closing(gateway), in_background(gateway.ctx.db.notice_other_processes()):
        await serve_requests(_LocalApprovals(gateway))


async def serve_requests(approvals: Approvals) -> None:
    server: MCPServer[None] = MCPServer("countersign", instructions=_INSTRUCTIONS)

    @server.tool("request_approval")
    async def ask(
        to: Annotated[str, Field(description="The chat for the card, as in slack:C0DEPLOYS.")],
        title: Annotated[str, Field(description="One line.")],
        body: Annotated[str, Field(description="Exactly what is to be approved.")],
        idempotency_key: Annotated[
            str | None, Field(description="A repeat with this key gets the same request.")
        ] = None,
        wait_seconds: Wait = 0,
    ) -> Answer:
        """Post a card in the team's chat that asks people to approve something."""
        with _as_tool_error():
            wanted = ApprovalRequest(to=to, title=title, body=body)
            approval_id = await approvals.ask(wanted, idempotency_key)
        return await check_approval(approval_id, wait_seconds)

    @server.tool()
    async def check_approval(id: str, wait_seconds: Wait = 30) -> Answer:
        """Wait for the decision on an earlier request, and return how it stands."""
        with _as_tool_error():
            return await approvals.check(id, wait_seconds)

    @server.tool()
    async def withdraw_approval(id: str) -> Answer:
        """Withdraw a request that is no longer needed."""
        with _as_tool_error():
            return await approvals.withdraw(id)

    await server.run_stdio_async()
