"""Reminders, escalation and expiry. Each approval has one job that waits for the next of them."""

from datetime import timedelta

from core.approvals.cards import NOUNS, card_threads, redraw_revision, revision_subject
from core.approvals.content import current_revision
from core.approvals.opening import audience, close_approval, next_alarm, post_cards
from core.approvals.policy import policy_of
from core.audit import record
from core.chat.cards import Button, Card, Text, say
from core.desk import Desk
from core.missions.ending import end_mission
from core.outbox.queue import post
from core.wording import moment
from storage.runner import cancel_jobs, check_attempt
from storage.statuses import ApprovalStatus, JobKind, MissionStatus
from storage.tables.approvals import Approval
from storage.tables.jobs import Job
from storage.transaction import Transaction


def watch_approval(desk: Desk, tx: Transaction, job: Job) -> None:
    check_attempt(tx, job)
    approval = tx.approvals.need(job.subject)
    if approval.status != ApprovalStatus.PENDING:
        return
    revision = current_revision(tx, approval)
    if approval.expires_at <= tx.now:
        _expire(desk, tx, approval)
        return
    if not tx.outbox.first(subject=revision_subject(revision.id)):
        post_cards(desk, tx, approval, revision)
        tx.approvals.update(approval.id, reminded_at=tx.now)
        approval = tx.approvals.need(approval.id)
    if next_alarm(approval) <= tx.now:
        approval = _ring(desk, tx, approval)
    # Also ends this job, so that a crash just after the commit cannot leave two that watch.
    cancel_jobs(tx, approval.id)
    tx.enqueue(JobKind.WATCH_APPROVAL, approval.id, at=next_alarm(approval))


def _ring(desk: Desk, tx: Transaction, approval: Approval) -> Approval:
    policy = policy_of(approval)
    escalation = approval.created_at + timedelta(seconds=policy.escalate_after)
    escalating = bool(policy.escalate_to) and not approval.escalated and escalation <= tx.now
    tx.approvals.update(approval.id, reminded_at=tx.now)
    if escalating:
        tx.approvals.update(approval.id, escalated=True, deciders=policy.deciders(escalated=True))
    approval = tx.approvals.need(approval.id)
    kind = "approval.escalated" if escalating else "approval.reminded"
    record(tx, approval.mission_id, kind, {"approval": approval.id}, seen=True)
    _remind(desk, tx, approval, escalating)
    return approval


def _expire(desk: Desk, tx: Transaction, approval: Approval) -> None:
    close_approval(desk, tx, approval, ApprovalStatus.EXPIRED)
    card = say(
        f"The {NOUNS[approval.kind]} expired without a decision. Nothing was released.",
        buttons=(Button(f"reopen:{approval.mission_id}", "Reopen"),),
    )
    end_mission(desk, tx, approval.mission_id, MissionStatus.CANCELLED, card, reason="expired")


def _remind(desk: Desk, tx: Transaction, approval: Approval, escalating: bool) -> None:
    policy, revision = policy_of(approval), current_revision(tx, approval)
    text = f"This {NOUNS[approval.kind]} still waits for a decision."
    if escalating:
        text += f" Now {policy.who(escalated=True)} may decide."
    text += f" It expires {moment(approval.expires_at, desk.zone)}."
    has_card = {thread.address for thread in card_threads(tx, approval)}
    for thread, calling in audience(desk, tx, approval, revision):
        if thread.address in has_card:
            spans = (text, "\nFor ", *calling) if calling else (text,)
            card = Card(blocks=(Text(spans),), footer=((f"Mission {approval.mission_id}",),))
            post(desk, tx, thread, card, mission=approval.mission_id)
    # Roles may have changed since the card went up.
    redraw_revision(desk, tx, revision)
    post_cards(desk, tx, approval, revision)
