"""/api/v1/approvals: ask the team, and wait for the answer."""

import asyncio
from typing import Annotated

from fastapi import Header, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from core.contracts.context import AppContext
from core.people.identity import Actor
from core.services.approval_requests import ApprovalRequest, request_approval, withdraw_request
from core.services.approvals import Answer, answer_for, await_answer, list_answers
from gateway.web.api.acts import Before, Limit, part
from gateway.web.api.auth import TheContext, caller
from storage.statuses import ApprovalStatus

LONGEST_WAIT = 300

router = part("/approvals")
Wait = Annotated[
    float, Query(ge=0, le=LONGEST_WAIT, description="Seconds to wait for the decision.")
]


class NewRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    to: str = Field(description="The chat that gets the card, as in slack:C0DEPLOYS.")
    title: str
    body: str
    callback_url: str | None = Field(None, description="Gets the answer as a signed POST.")


@router.post("", status_code=201)
async def ask(
    asked: NewRequest,
    request: Request,
    response: Response,
    ctx: TheContext,
    actor: Annotated[Actor, caller("ask")],
    idempotency_key: Annotated[str | None, Header()] = None,
    wait: Wait = 0,
) -> Answer:
    """Ask for an approval. A repeat with the same key gets the earlier one, with status 200."""
    wanted = ApprovalRequest(
        to=asked.to, title=asked.title, body=asked.body, callback=asked.callback_url
    )
    approval, is_new = await request_approval(ctx, actor, wanted, idempotency_key)
    response.status_code = 201 if is_new else 200
    response.headers["Location"] = f"{request.url.path}/{approval.id}"
    return await _after_waiting(request, ctx, actor, approval.id, wait)


@router.get("")
async def list_approvals(
    ctx: TheContext,
    actor: Annotated[Actor, caller("read")],
    status: ApprovalStatus | None = None,
    before: Before = None,
    limit: Limit = 50,
) -> list[Answer]:
    """Those that the token's person may see, newest first."""
    return await ctx.read(list_answers, actor, status, before, limit)


@router.get("/{approval_id}")
async def show(
    approval_id: str,
    request: Request,
    ctx: TheContext,
    actor: Annotated[Actor, caller("read", "ask", "approve")],
    wait: Wait = 0,
) -> Answer:
    """How it stands. A token that may only ask sees only its own requests."""
    return await _after_waiting(request, ctx, actor, approval_id, wait)


@router.delete("/{approval_id}")
async def withdraw(
    approval_id: str, ctx: TheContext, actor: Annotated[Actor, caller("ask")]
) -> Answer:
    """Withdraw a request that this token made."""
    await ctx.read(answer_for, actor, approval_id)
    await ctx.write(withdraw_request, actor, approval_id)
    return await ctx.read(answer_for, actor, approval_id)


async def _after_waiting(
    request: Request, ctx: AppContext, actor: Actor, approval_id: str, seconds: float
) -> Answer:
    """A gateway that is stopping answers at once, and the caller asks again."""
    answer = await ctx.read(answer_for, actor, approval_id)
    if not seconds:
        return answer
    waiting = asyncio.create_task(await_answer(ctx, actor, approval_id, seconds))
    stopping = asyncio.create_task(request.app.state.stopping.wait())
    try:
        await asyncio.wait([waiting, stopping], return_when=asyncio.FIRST_COMPLETED)
        return waiting.result() if waiting.done() else answer
    finally:
        waiting.cancel()
        stopping.cancel()
