"""/api/v1/approvals: ask the team, and wait for the answer."""

from typing import Annotated

from fastapi import Header, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from core.people.identity import Actor
from core.services.approval_requests import ApprovalRequest, request_approval, withdraw_request
from core.services.approvals import Answer, answer_for, await_answer, list_answers
from gateway.web.api.auth import TheContext, caller
from gateway.web.api.dependencies import Before, Limit, Stopping, Wait, section_router
from storage.statuses import ApprovalStatus

router = section_router("/approvals")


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
    stopping: Stopping,
    ctx: TheContext,
    actor: Annotated[Actor, caller("ask")],
    idempotency_key: Annotated[str | None, Header()] = None,
    wait: Wait = 0,
) -> Answer:
    """Ask for an approval. A repeat with the same key gets the earlier one, with status 200."""
    wanted = ApprovalRequest(
        to=asked.to, title=asked.title, body=asked.body, callback=asked.callback_url
    )
    approval_id, repeated = await request_approval(ctx, actor, wanted, idempotency_key)
    response.status_code = 200 if repeated else 201
    response.headers["Location"] = f"{request.url.path}/{approval_id}"
    return await await_answer(ctx, actor, approval_id, wait, stopping)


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
    stopping: Stopping,
    ctx: TheContext,
    actor: Annotated[Actor, caller("read", "ask", "approve")],
    wait: Wait = 0,
) -> Answer:
    """How it stands. A token that may only ask sees only its own requests."""
    return await await_answer(ctx, actor, approval_id, wait, stopping)


@router.delete("/{approval_id}")
async def withdraw(
    approval_id: str, ctx: TheContext, actor: Annotated[Actor, caller("ask")]
) -> Answer:
    """Withdraw a request that this token made."""
    await ctx.read(answer_for, actor, approval_id)
    await ctx.write(withdraw_request, actor, approval_id)
    return await ctx.read(answer_for, actor, approval_id)
