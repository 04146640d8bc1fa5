"""/api/v1/hook-calls: decide a coding agent's tool call."""

from datetime import timedelta
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import Field

from core.services.approvals import await_answer
from core.services.hooks.calls import AgentCall
from core.services.hooks.deciding import Decision, HookRequest, Verdict, decide_call
from gateway.client import HOOK_ROUTE
from gateway.web.api.auth import Asker, TheContext
from gateway.web.api.body import done_with_body
from gateway.web.api.dependencies import Given, Stopping, Wait

router = APIRouter(tags=["hooks"])


class HookCall(Given):
    agent: Literal["claude-code", "codex"]
    to: str = Field(max_length=200, description="The chat that gets the card, if one is needed.")
    tool: str = Field(min_length=1, max_length=200)
    input: dict[str, Any]
    folder: str = Field(max_length=4096)
    session: str = Field("", max_length=200, description="A retry joins only its session's card.")
    timeout: float = Field(540, gt=0, le=86400, description="Seconds that the agent waits in all.")
    takes_edits: bool = Field(False, description="The agent will run the answer's `input`.")
    waiting_for: str | None = Field(None, description="The `approval` of the last answer.")
    giving_up: bool = Field(False, description="Withdraws the call's card.")


@router.post(HOOK_ROUTE)
async def decide(
    given: HookCall,
    request: Request,
    stopping: Stopping,
    ctx: TheContext,
    actor: Asker,
    wait: Wait = 0,
) -> Decision:
    """Needs `ask`. While the verdict is `pending`, send the same call again."""
    call = AgentCall(
        agent=given.agent,
        tool=given.tool,
        input=given.input,
        folder=given.folder,
        session=given.session,
        to=given.to,
    )
    asked = HookRequest(
        call=call,
        patience=timedelta(seconds=given.timeout),
        takes_edits=given.takes_edits,
        waiting_for=given.waiting_for,
        giving_up=given.giving_up,
    )
    decision = await decide_call(ctx, actor, request.app.state.hook_rules, asked)
    await done_with_body(request)
    if decision.verdict == Verdict.PENDING and decision.approval:
        # Only the next request takes the answer, or a hook that was killed would use it up.
        await await_answer(ctx, actor, decision.approval, wait, stopping, or_undelivered=True)
    return decision
