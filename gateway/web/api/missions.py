"""/api/v1/missions"""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from core.base.errors import Missing
from core.contracts.context import AppContext
from core.missions.ending import stop_mission
from core.missions.retry import retry_mission
from core.people.identity import Actor, Scope
from core.records.listing import mission_rows
from core.services.lookup import page_of_missions, reachable_mission
from core.services.mission_status import await_mission, files_of, mission_report
from core.services.tasks import run_crew
from gateway.web.api.auth import Asker, Reader, TheContext, caller
from gateway.web.api.dependencies import Before, Change, Limit, Stopping, Wait
from gateway.web.api.inbox import NewTask
from gateway.web.downloads import download_stored
from storage.statuses import ApprovalKind, ApprovalStatus, CallStatus, MissionStatus
from storage.transaction import Transaction

router = APIRouter(prefix="/api/v1/missions", tags=["missions"])


class NewMission(NewTask):
    crew: str = Field(max_length=200, examples=["assistant"])
    priority: Literal["high", "normal", "low"] = "normal"
    to: str | None = Field(
        None, max_length=200, description="A chat that gets the cards and the result: slack:C0OPS."
    )


class MissionSummary(BaseModel):
    id: str
    status: MissionStatus
    crew: str
    cost_usd: float | None = Field(description="Null if a model's price is unknown.")
    created_at: datetime
    ended_at: datetime | None
    parent: str | None
    schedule: str | None
    objective: str


class ToolUse(BaseModel):
    tool: str
    step: str
    status: CallStatus


class ApprovalLink(BaseModel):
    id: str
    status: ApprovalStatus
    kind: ApprovalKind
    revision: int


class ReceiptLink(BaseModel):
    hash: str
    url: str


class MissionReport(MissionSummary):
    requester: str
    destinations: list[str]
    reason: str | None = Field(description="Why it failed or was cancelled.")
    steps: list[str]
    tools: list[ToolUse]
    approvals: list[ApprovalLink]
    result: str | None = Field(description="What was handed over. Never a draft that waits.")
    warnings: list[str] = Field(description="Such as that a secret in the request was masked.")
    files: list[str]
    receipt: ReceiptLink | None


@router.get("")
async def list_missions(
    ctx: TheContext,
    actor: Reader,
    status: MissionStatus | None = None,
    crew: str | None = None,
    before: Before = None,
    limit: Limit = 50,
) -> list[MissionSummary]:
    """Needs `read`. Those that the token's person may see, newest first."""

    def listed(tx: Transaction) -> list[MissionSummary]:
        page = page_of_missions(tx, actor, before, limit, status=status, crew=crew)
        return [MissionSummary(**row) for row in mission_rows(ctx.settings.zone, tx, page)]

    return await ctx.db.read(listed)


@router.post("", status_code=201)
async def start_mission(
    ctx: TheContext,
    actor: Asker,
    change: Change,
    stopping: Stopping,
    given: NewMission,
    wait: Wait = 0,
) -> MissionReport:
    """Needs `ask`. Gives a task straight to a crew."""

    def start(tx: Transaction) -> str:
        task = given.task()
        return run_crew(ctx, tx, actor, given.crew, task, priority=given.priority, to=given.to).id

    mission_id = await change(actor, start, given)
    await await_mission(ctx, mission_id, wait, stopping)
    return MissionReport(**await ctx.read(mission_report, actor, mission_id))


@router.get("/{mission_id}")
async def get_mission(
    ctx: TheContext,
    actor: Annotated[Actor, caller("read", "ask")],
    stopping: Stopping,
    mission_id: str,
    wait: Wait = 0,
) -> MissionReport:
    """Needs `read`, or `ask` for the token's own."""
    await ctx.read(reachable_mission, actor, mission_id)
    await await_mission(ctx, mission_id, wait, stopping)
    return MissionReport(**await ctx.read(mission_report, actor, mission_id))


@router.get(
    "/{mission_id}/files/{name}", response_class=Response, responses={200: {"content": {"*/*": {}}}}
)
async def get_file(ctx: TheContext, actor: Reader, mission_id: str, name: str) -> Response:
    """Needs `read`. One of the mission's `files`."""

    def found(tx: Transaction) -> Response:
        for file in files_of(tx, actor, reachable_mission(ctx, tx, actor, mission_id)):
            if file.name == name:
                return download_stored(tx, file)
        raise Missing("The mission has no file of that name. Its `files` lists them.")

    return await ctx.db.read(found)


@router.post("/{mission_id}/stop")
async def stop(
    ctx: TheContext,
    actor: Annotated[Actor, caller("ask", "manage")],
    change: Change,
    mission_id: str,
) -> MissionSummary:
    """Needs `manage`, or `ask` for the token's own."""

    def end(tx: Transaction) -> str:
        reachable_mission(ctx, tx, actor, mission_id, Scope.MANAGE)
        stop_mission(ctx, tx, actor, mission_id)
        return mission_id

    return await ctx.read(summary, await change(actor, end))


@router.post("/{mission_id}/retry", status_code=201)
async def retry(ctx: TheContext, actor: Asker, change: Change, mission_id: str) -> MissionSummary:
    """Needs `ask`, and `manage` as well for another's. Returns the mission that goes on from it."""

    def start_again(tx: Transaction) -> str:
        if reachable_mission(ctx, tx, actor, mission_id, Scope.MANAGE).erased_at:
            raise Missing("That mission's content was erased. Start a new one.")
        return retry_mission(ctx, tx, actor, mission_id).id

    return await ctx.read(summary, await change(actor, start_again))


def summary(ctx: AppContext, tx: Transaction, mission_id: str) -> MissionSummary:
    return MissionSummary(**mission_rows(ctx.settings.zone, tx, [tx.missions.need(mission_id)])[0])
