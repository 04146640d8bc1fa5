"""Approve, Reject and Request changes: the same rules at every door."""

from core.approvals.cards import Settled, redraw_revision, settlement_of
from core.approvals.opening import close_approval
from core.base.audit import record, record_for_gateway
from core.base.errors import Refusal
from core.base.wording import counted, listing
from core.contracts.content import DELIVERABLE
from core.contracts.context import AppContext
from core.people.identity import Actor, Scope, remember_person
from core.people.permissions import may_ask, require_scope
from core.records.drafts import load_content
from core.records.policy import barred, policy_of, signers
from core.records.status import resume
from storage.statuses import ApprovalStatus, Choice
from storage.tables.approvals import Approval, Revision, Vote
from storage.transaction import Transaction

LONGEST_NOTE = 4000
_VERBS = {Choice.APPROVE: "approve", Choice.REJECT: "reject", Choice.REQUEST_CHANGES: "revise"}


class GapsRemain(Refusal):
    """The approval needs to be given once more, knowing that the draft has gaps."""


def open_revision(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, verb: str
) -> tuple[Approval, Revision]:
    """The revision, if it is still open and the actor may act on it."""
    require_scope(actor, Scope.APPROVE)
    revision = tx.revisions.get(revision_id)
    if revision is None:
        raise Refusal("I have no record of that card, so nothing has changed.")
    approval = tx.approvals.need(revision.approval_id)
    policy, mission = policy_of(approval), tx.missions.need(approval.mission_id)
    own = actor.person.id == mission.requester and may_ask(ctx, tx, actor.person, actor.thread)
    if not (policy.admits(actor.person, approval.escalated) or (own and verb == "revise")):
        raise Refusal(f"Only {policy.who(approval.escalated)} can {verb} this.")
    outcome = settlement_of(tx, approval, revision)
    if outcome and outcome.how is Settled.REPLACED:
        raise Refusal(f"Revision {approval.revision} replaced this one. Use the newest card.")
    overdue = outcome is None and approval.expires_at <= tx.now
    if overdue or (outcome and outcome.how is Settled.EXPIRED):
        raise Refusal("This card has expired, so nothing has changed. It can be reopened.")
    if outcome:
        raise Refusal(f"This is settled already: {outcome}. Nothing has changed.")
    return approval, revision


def cast_vote(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    revision_id: str,
    choice: Choice,
    note: str = "",
    *,
    despite_gaps: bool = False,
) -> Approval:
    approval, revision = open_revision(ctx, tx, actor, revision_id, _VERBS[choice])
    note = _checked_note(ctx, note, required=choice == Choice.REQUEST_CHANGES)
    if choice == Choice.APPROVE:
        _check_approver(ctx, tx, actor, approval, revision, despite_gaps)
    person = remember_person(tx, actor.person)
    tx.votes.add(
        Vote(
            approval_id=approval.id,
            revision=revision.number,
            digest=revision.digest,
            person=person.id,
            choice=choice,
            door=actor.door,
            note=tx.store(note) if note else None,
            cast_at=tx.now,
        )
    )
    details = {"approval": approval.id, "revision": revision.number, "digest": revision.digest}
    details |= {"person": person.id, "name": person.name, "choice": choice, "door": actor.door}
    record(tx, approval.mission_id, "vote.cast", details | {"note": note}, seen=True)
    verdict = _tally(ctx, tx, approval, revision, choice)
    if verdict and close_approval(ctx, tx, approval, verdict):
        resume(tx, approval.mission_id)
    else:
        redraw_revision(ctx, tx, revision)
    return tx.approvals.need(approval.id)


def _checked_note(ctx: AppContext, note: str, *, required: bool) -> str:
    if required and not note.strip():
        raise Refusal("The note is empty. Say what should change; the draft stays as it is.")
    if len(note) > LONGEST_NOTE:
        raise Refusal(f"The note is over {LONGEST_NOTE:,} characters. Shorten it, or use Edit.")
    return ctx.services.masker.mask(note.strip())


def _check_approver(
    ctx: AppContext,
    tx: Transaction,
    actor: Actor,
    approval: Approval,
    revision: Revision,
    despite_gaps: bool,
) -> None:
    if actor.person.id in barred(ctx, tx, approval, revision):
        who = policy_of(approval).who(approval.escalated)
        raise Refusal(f"You asked for this or edited it, so it needs {who} other than you.")
    signed = [person.id for person in signers(ctx, tx, approval, revision)]
    # A role that was given back can complete the quorum with no new voter to notice it.
    if actor.person.id in signed and len(signed) < policy_of(approval).quorum:
        raise Refusal("You have approved this already. It needs someone else as well.")
    gaps = load_content(tx, revision.digest).gaps if approval.key == DELIVERABLE else []
    if gaps and not despite_gaps:
        raise GapsRemain(f"This draft still has {counted(len(gaps), 'gap')}: {listing(gaps)}.")


def _tally(
    ctx: AppContext, tx: Transaction, approval: Approval, revision: Revision, choice: Choice
) -> ApprovalStatus | None:
    if choice == Choice.REJECT:
        return ApprovalStatus.REJECTED
    if choice == Choice.REQUEST_CHANGES:
        return ApprovalStatus.NEEDS_CHANGES
    enough = len(signers(ctx, tx, approval, revision)) >= policy_of(approval).quorum
    return ApprovalStatus.APPROVED if enough else None


def own_rejection(tx: Transaction, actor: Actor, revision_id: str) -> tuple[Revision, Vote]:
    revision = tx.revisions.get(revision_id)
    vote = revision and tx.votes.first(approval_id=revision.approval_id, choice=Choice.REJECT)
    if not revision or not vote or vote.person != actor.person.id:
        raise Refusal("Only the person who rejected this can give the reason.")
    if vote.note:
        raise Refusal("This rejection has its reason already.")
    return revision, vote


def add_reason(
    ctx: AppContext, tx: Transaction, actor: Actor, revision_id: str, reason: str
) -> None:
    """The mission has usually ended by now and its log is closed, so the gateway's log has it."""
    revision, vote = own_rejection(tx, actor, revision_id)
    if reason := _checked_note(ctx, reason, required=False):
        tx.votes.update(vote.id, note=tx.store(reason))
        details = {"approval": vote.approval_id, "person": vote.person, "note": reason}
        record_for_gateway(tx, "vote.reason_added", details)
        redraw_revision(ctx, tx, revision)
