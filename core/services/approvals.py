"""How an approval stands, for a program: the decision, the text that was signed, and the proof."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from core.base.errors import Missing, Refusal
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.outbox.queue import revision_subject
from core.people.identity import Actor, Scope, name_of
from core.people.permissions import may_see, viewer_of
from core.receipts.issuing import latest_receipt, receipt_url
from core.records.content import current_revision, load_content
from core.records.policy import editors_of, policy_of, signed_by, signers
from core.services.lookup import made_request
from core.services.waiting import wait_until
from storage.queries.pages import Wanted, approvals_after
from storage.statuses import LIVE, ApprovalStatus, Choice, MissionStatus, OutboxStatus
from storage.tables.approvals import Approval, Revision, Vote
from storage.tables.missions import AGAIN, Mission
from storage.transaction import Erased, Transaction


@dataclass(frozen=True, kw_only=True)
class Proof:
    hash: str
    url: str
    envelope: str
    """The exact text of receipt.json."""
    content: str | None
    """The revision as it is stored. Its SHA-256 is the digest that the receipt's votes name."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    id: str
    status: ApprovalStatus
    approved: bool
    mission: str
    kind: str
    revision: int
    digest: str
    title: str | None
    body: str | None
    """None once the content is erased."""
    warnings: list[str]
    edited: bool
    quorum: int
    approved_by: list[str]
    decided_by: list[str]
    note: str | None
    created_at: str
    expires_at: str
    undelivered: str | None
    """Why no copy of an open card reached any chat."""
    callback: str | None
    reopened_as: str | None
    receipt: Proof | None


def may_read(tx: Transaction, actor: Actor, approval: Approval) -> bool:
    if Scope.ASK in actor.scopes and made_request(tx, actor, approval):
        return True
    reads = bool(actor.scopes & {Scope.READ, Scope.APPROVE})
    return reads and may_see(tx, actor.person, tx.missions.need(approval.mission_id))


def find_approval(tx: Transaction, actor: Actor, approval_id: str) -> Approval:
    approval = tx.approvals.get(approval_id) if approval_id.isalnum() else None
    if approval is None or not may_read(tx, actor, approval):
        raise Missing("There is no approval with that id that you may see.")
    return approval


def answer_for(ctx: AppContext, tx: Transaction, actor: Actor, approval_id: str) -> Answer:
    return answer_of(ctx, tx, find_approval(tx, actor, approval_id))


def list_answers(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    status: ApprovalStatus | None,
    before: str | None,
    limit: int,
) -> list[Answer]:
    """Newest first, going on after the approval `before`."""
    last = find_approval(tx, actor, before) if before else None
    page = approvals_after(tx, Wanted(last, limit, {"status": status}), viewer_of(actor.person))
    return [answer_of(ctx, tx, approval) for approval in page]


def answer_of(ctx: AppContext, tx: Transaction, approval: Approval) -> Answer:
    mission, revision = tx.missions.need(approval.mission_id), current_revision(tx, approval)
    against = (Choice.REJECT, Choice.REQUEST_CHANGES)
    objection = tx.votes.first(approval_id=approval.id, revision=revision.number, choice=against)
    request = tx.external_requests.get(mission.id)
    status = _reported_status(approval, mission, objection) if request else approval.status
    approved, is_open = status == ApprovalStatus.APPROVED, approval.status == ApprovalStatus.PENDING
    so_far = [p.name for p in signers(ctx, tx, approval, revision)] if is_open else []
    signed = signed_by(tx, approval) or so_far
    content: Content | None = None
    note: str | None = None
    edited = revision.editor is not None
    with suppress(Erased):
        edited = bool(editors_of(tx, approval, revision))
        content = load_content(tx, revision.digest)
        note = tx.load_text(objection.note) if objection and objection.note else None
    reopened = tx.missions.first(parent=mission.id, relation=AGAIN)
    again = reopened and tx.approvals.first(mission_id=reopened.id, kind=approval.kind)
    return Answer(
        id=approval.id,
        status=status,
        approved=approved,
        mission=mission.id,
        kind=approval.kind,
        revision=revision.number,
        digest=revision.digest,
        title=content.title if content else None,
        body=content.body if content else None,
        warnings=list(content.warnings) if content else [],
        edited=edited,
        quorum=policy_of(approval).quorum,
        approved_by=signed,
        decided_by=[name_of(tx, objection.person)] if objection else signed * approved,
        note=note,
        created_at=approval.created_at.isoformat(),
        expires_at=approval.expires_at.isoformat(),
        undelivered=_undelivered(tx, revision) if is_open else None,
        callback=request.callback_status if request else None,
        reopened_as=again.id if again else None,
        receipt=None if status == ApprovalStatus.PENDING else _proof(ctx, tx, mission, revision),
    )


def _reported_status(
    approval: Approval, mission: Mission, objection: Vote | None
) -> ApprovalStatus:
    """A program acts on what it hears, so it hears nothing before the last receipt is signed."""
    if mission.status in LIVE:
        return ApprovalStatus.PENDING
    if objection and objection.choice == Choice.REQUEST_CHANGES:
        return ApprovalStatus.NEEDS_CHANGES
    if approval.status == ApprovalStatus.APPROVED and mission.status != MissionStatus.COMPLETED:
        return ApprovalStatus.CANCELLED
    return approval.status


def _undelivered(tx: Transaction, revision: Revision) -> str | None:
    # Every copy for the browser counts as sent, whether or not anybody looks there.
    copies = tx.outbox.all(subject=revision_subject(revision.id))
    failed = [copy for copy in copies if copy.status == OutboxStatus.FAILED]
    others = [c for c in copies if c.sent_version or c.status == OutboxStatus.PENDING]
    if others or not failed:
        return None
    return f"The card could not be delivered to {failed[0].address}. {failed[0].error}"


def _proof(ctx: AppContext, tx: Transaction, mission: Mission, revision: Revision) -> Proof | None:
    receipt, stored = latest_receipt(tx, mission.id), tx.blobs.get(revision.digest)
    if receipt is None:
        return None
    return Proof(
        hash=receipt.hash,
        url=receipt_url(ctx, mission),
        envelope=receipt.envelope.decode(),
        content=stored.data.decode() if stored else None,
    )


def is_final(answer: Answer) -> bool:
    return answer.status != ApprovalStatus.PENDING


async def await_answer(
    ctx: AppContext,
    actor: Actor,
    approval_id: str,
    seconds: float | None,
    stop: asyncio.Event | None = None,
    *,
    or_undelivered: bool = False,
) -> Answer:
    """Returns how it stands once it is decided, when the time is up, or on `stop`."""

    def done(tx: Transaction) -> bool:
        answer = answer_for(ctx, tx, actor, approval_id)
        return is_final(answer) or (or_undelivered and answer.undelivered is not None)

    tables = ("approvals", "receipts", *(["outbox"] if or_undelivered else []))
    await wait_until(ctx, tables, done, seconds, stop)
    return await ctx.read(answer_for, actor, approval_id)


def numbered_revision(tx: Transaction, actor: Actor, approval_id: str, number: int) -> Revision:
    approval = find_approval(tx, actor, approval_id)
    revision = tx.revisions.first(approval_id=approval.id, number=number)
    if revision is None:
        raise Missing(f"There is no revision {number}. The newest is {approval.revision}.")
    return revision


def named_revision(
    tx: Transaction, actor: Actor, approval_id: str, number: int, digest: str
) -> Revision:
    approval = find_approval(tx, actor, approval_id)
    revision = tx.revisions.first(approval_id=approval.id, number=number, digest=digest)
    if revision is None or revision.number != approval.revision:
        raise Refusal(
            f"That is not the number and digest of the newest revision, {approval.revision}, so "
            "nothing has changed. Read that revision, then decide on it."
        )
    return revision
