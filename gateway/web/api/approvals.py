"""/api/v1/approvals: ask the team and wait for the answer, or read a revision and decide on it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Header, Path, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from core.approvals.deciding import GapsRemain, cast_vote, edit_revision
from core.base.errors import Missing, Refusal
from core.people.identity import Actor
from core.records.content import load_content
from core.services.approval_requests import ApprovalRequest, request_approval, withdraw_request
from core.services.approvals import (
    Answer,
    answer_for,
    await_answer,
    list_answers,
    named_revision,
    numbered_revision,
)
from gateway.web.api.auth import Approver, Asker, Reader, TheContext, caller
from gateway.web.api.body import done_with_body
from gateway.web.api.dependencies import Before, Change, Given, Limit, Stopping, Wait
from storage.statuses import ApprovalStatus, Choice
from storage.transaction import Erased, Transaction

router = APIRouter(prefix="/api/v1/approvals", tags=["approvals"])
_MOST_REVISIONS = 1_000_000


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
    actor: Asker,
    idempotency_key: Annotated[str | None, Header()] = None,
    wait: Wait = 0,
) -> Answer:
    """Ask for an approval. A repeat with the same key gets the earlier one, with status 200."""
    wanted = ApprovalRequest(
        to=asked.to, title=asked.title, body=asked.body, callback=asked.callback_url
    )
    approval_id, repeated = await request_approval(ctx, actor, wanted, idempotency_key)
    await done_with_body(request)
    response.status_code = 200 if repeated else 201
    response.headers["Location"] = f"{request.url.path}/{approval_id}"
    return await await_answer(ctx, actor, approval_id, wait, stopping)


@router.get("")
async def list_approvals(
    ctx: TheContext,
    actor: Reader,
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
async def withdraw(approval_id: str, ctx: TheContext, actor: Asker) -> Answer:
    """Withdraw a request that this token made."""
    await ctx.read(answer_for, actor, approval_id)
    await ctx.write(withdraw_request, actor, approval_id)
    return await ctx.read(answer_for, actor, approval_id)


class OnRevision(Given):
    revision: int = Field(ge=1, le=_MOST_REVISIONS, description="The one that was read.")
    digest: str = Field(description="That revision's.")


class NewVote(OnRevision):
    choice: Literal["APPROVE", "REJECT", "REQUEST_CHANGES"]
    note: str = Field("", description="What should change, or why it is rejected.")
    despite_gaps: bool = False


class NewEdit(OnRevision):
    body: str = Field(description="The whole new text, or a tool's arguments as JSON.")
    title: str | None = None
    to: str | None = Field(None, description="An e-mail's recipient.")


class AfterApproval(BaseModel):
    way: str
    target: str


class RevisionContent(BaseModel):
    revision: int
    digest: str
    title: str
    fields: dict[str, str] = Field(description="Such as an e-mail's To.")
    body: str
    notes: list[str]
    warnings: list[str]
    gaps: list[str]
    files: list[str]
    effects: list[AfterApproval]


@router.get("/{approval_id}/revisions/{number}")
async def get_revision(
    ctx: TheContext,
    actor: Annotated[Actor, caller("read", "approve")],
    approval_id: str,
    number: Annotated[int, Path(ge=1, le=_MOST_REVISIONS)],
) -> RevisionContent:
    """Needs `read` or `approve`. All that a vote on this revision signs."""

    def read(tx: Transaction) -> RevisionContent:
        revision = numbered_revision(tx, actor, approval_id, number)
        try:
            content = load_content(tx, revision.digest)
        except Erased as error:
            raise Missing("That revision was erased. Its receipt still has the digest.") from error
        return RevisionContent(
            revision=revision.number,
            digest=revision.digest,
            title=content.title,
            fields=dict(content.fields),
            body=content.body,
            notes=list(content.notes),
            warnings=list(content.warnings),
            gaps=content.gaps,
            files=[file.name for file in content.files],
            effects=[AfterApproval(way=one.way, target=one.target) for one in content.effects],
        )

    return await ctx.db.read(read)


@router.post("/{approval_id}/votes")
async def vote(
    ctx: TheContext, actor: Approver, change: Change, approval_id: str, given: NewVote
) -> Answer:
    """Needs `approve`. Votes as the token's person, under the approval's policy."""

    def cast(tx: Transaction) -> str:
        revision = named_revision(tx, actor, approval_id, given.revision, given.digest)
        choice, anyway = Choice(given.choice), given.despite_gaps
        try:
            cast_vote(ctx, tx, actor, revision.id, choice, given.note, despite_gaps=anyway)
        except GapsRemain as gaps:
            raise Refusal(f"{gaps} Fill in with an edit, or set despite_gaps.") from gaps
        return revision.approval_id

    return await ctx.read(answer_for, actor, await change(actor, cast, given))


@router.post("/{approval_id}/revisions")
async def edit(
    ctx: TheContext, actor: Approver, change: Change, approval_id: str, given: NewEdit
) -> Answer:
    """Needs `approve`. Corrects the content, which makes a revision that needs a decision."""

    def revise(tx: Transaction) -> str:
        revision = named_revision(tx, actor, approval_id, given.revision, given.digest)
        values = given.model_dump(include={"body", "title", "to"}, exclude_none=True)
        edit_revision(ctx, tx, actor, revision.id, values)
        return approval_id

    return await ctx.read(answer_for, actor, await change(actor, revise, given))
