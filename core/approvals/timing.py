"""Reminders, escalation and expiry. Each approval has one job that waits for the next of them."""

from datetime import timedelta

from core.approvals.cards import NOUNS, mentions, redraw_revision, revision_subject
from core.approvals.content import current_revision
from core.approvals.opening import close_approval, next_alarm, post_cards
from core.approvals.policy import awaited, policy_of
from core.audit import record
from core.chat.addresses import Thread
from core.chat.cards import Button, Card, Text, say
from core.desk import Desk
from core.missions.ending import end_mission
from core.missions.threads import threads_of
from core.outbox.queue import post, thread_of
from core.wording import moment
from storage.runner import cancel_jobs, check_attempt
from storage.statuses import ApprovalStatus, JobKind, MissionStatus
from storage.tables.approvals import Approval
from storage.tables.jobs import Job
from storage.transaction import Transaction


def watch_approval(desk: Desk, tx: Transaction, job: Job) -> None:
    tx.lock(tx.approvals.need(job.subject).mission_id)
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
    tx.approvals.update(approval.id, reminded_at=tx.now, escalated=approval.escalated or escalating)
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
    shared = threads_of(tx, approval.mission_id, cards=True)
    copies = [thread_of(item) for item in tx.outbox.all(subject=revision_subject(revision.id))]
    direct = [at for at in copies if all(at.address != other.address for other in shared)]
    text = f"This {NOUNS[approval.kind]} still waits for a decision."
    if escalating:
        text += f" Now {policy.who(escalated=True)} may decide."
        post_cards(desk, tx, approval, revision, calling_on=policy.escalate_to)
        redraw_revision(desk, tx, revision)
    text += f" It expires {moment(approval.expires_at, desk.zone)}."
    deciders = awaited(desk, tx, approval, revision) if policy.notify == "mention" else []
    threads: list[Thread] = direct if policy.notify == "dm" and direct else [*shared, *direct]
    for thread in threads:
        calling = mentions(deciders, thread) if thread in shared else []
        footer = (f"Mission {approval.mission_id}", *([" · For ", *calling] if calling else []))
        card = Card(blocks=(Text((text,)),), footer=(footer,))
        post(desk, tx, thread, card, mission=approval.mission_id)
