"""Sends approved content where its card said that it would go: once, unless a person says again."""

import base64

from core.approvals.cards import card_threads, copy_for_another_chat, signed_by
from core.base.audit import record
from core.base.codec import Json
from core.base.errors import Refusal
from core.base.ids import random_id
from core.contracts.addresses import Address, Thread
from core.contracts.cards import Button, Card, Text
from core.contracts.content import DELIVERABLE, WEBHOOK, Content, Effect
from core.contracts.context import AppContext, Attempt
from core.contracts.effects import MaybeTaken, NotTaken
from core.engine.effects.webhook import send_signed
from core.missions.ending import begin_waiting
from core.outbox.queue import DISPATCH_PREFIX, post, settle_cards
from core.people.identity import ADMIN, Actor, Scope
from core.people.permissions import require_scope
from core.receipts.issuing import receipt_url
from core.records.dispatches import effects_for, outcome_words, question_subject, record_outcome
from core.records.drafts import current_content, current_revision
from core.records.policy import policy_of
from core.records.progress import show_progress
from core.records.status import mark_running, resume
from storage.statuses import JobKind, OutboxStatus
from storage.tables.approvals import Approval
from storage.tables.external import Dispatch, DispatchStatus
from storage.tables.jobs import Job
from storage.tables.missions import Mission
from storage.transaction import Transaction


def dispatch_effects(ctx: AppContext, tx: Transaction, mission: Mission, content: Content) -> bool:
    """Start what the signed content names. True once none of it is left to wait for."""
    if content.effects and not tx.dispatches.count(mission_id=mission.id):
        for effect in content.effects:
            row = Dispatch(
                id=random_id(24),
                mission_id=mission.id,
                name=effect.name,
                way=effect.way,
                target=effect.target,
                status=DispatchStatus.QUEUED,
            )
            _queue(tx, tx.dispatches.add(row))
        show_progress(ctx, tx, mission, "Approved. Sending it on…")
    return not tx.dispatches.count(mission_id=mission.id, closed=False)


def _queue(tx: Transaction, row: Dispatch) -> None:
    tx.enqueue(JobKind.DISPATCH, row.mission_id, rank=0, details={"dispatch": row.id})


async def dispatch(ctx: AppContext, job: Job) -> None:
    attempt = Attempt(ctx=ctx, job=job, person="", crew="")
    row = await attempt.write(_advance, (job.details or {})["dispatch"])
    if row is None:
        return
    try:
        code = await send_signed(ctx, row.target, row.id, await ctx.read(_payload, row))
    except NotTaken as error:
        await attempt.write(_conclude, row, DispatchStatus.FAILED, str(error))
    except MaybeTaken as error:
        await attempt.write(_conclude, row, DispatchStatus.UNKNOWN, str(error))
    else:
        await attempt.write(_conclude, row, DispatchStatus.SENT, f"The receiver answered {code}.")


def _advance(ctx: AppContext, tx: Transaction, dispatch_id: str) -> Dispatch | None:
    """Returns the row if its webhook is to be sent now."""
    row = tx.dispatches.need(dispatch_id)
    if row.status == DispatchStatus.QUEUED:
        return _begin(ctx, tx, row)
    if row.status == DispatchStatus.STARTED and row.outbox_id:
        _hear_from_outbox(ctx, tx, row, row.outbox_id)
    elif row.status == DispatchStatus.STARTED:
        _conclude(ctx, tx, row, DispatchStatus.UNKNOWN, "The gateway stopped while sending it.")
    return None


def _begin(ctx: AppContext, tx: Transaction, row: Dispatch) -> Dispatch | None:
    mission, approval = tx.missions.need(row.mission_id), _approval(tx, row)
    if Effect(row.name, row.way, row.target) not in effects_for(ctx, mission.crew, approval.kind):
        _conclude(ctx, tx, row, DispatchStatus.SKIPPED, "The settings no longer name it.")
        return None
    tx.dispatches.update(row.id, status=DispatchStatus.STARTED, attempts=row.attempts + 1)
    row = tx.dispatches.need(row.id)
    details = {"name": row.name, "to": row.target, "key": row.id, "attempt": row.attempts}
    record(tx, mission.id, "dispatch.started", details, seen=True)
    if row.way == WEBHOOK:
        return row
    address = Address.parse(row.target)
    if address.platform not in ctx.settings.switched_on:
        _conclude(ctx, tx, row, DispatchStatus.FAILED, f"{address.platform} is not switched on.")
    elif row.outbox_id:
        # The same item goes on from the part where it stopped.
        tx.posts.change({"unknown_outcomes": 0}, outbox_id=row.outbox_id)
        tx.outbox.update(row.outbox_id, status=OutboxStatus.PENDING, attempts=0, not_before=None)
    else:
        card = copy_for_another_chat(tx, mission, approval)
        item = post(ctx, tx, Thread(address), card, subject=DISPATCH_PREFIX + row.id)
        tx.dispatches.update(row.id, outbox_id=item.id)
    return None


def _approval(tx: Transaction, row: Dispatch) -> Approval:
    return tx.approvals.all(mission_id=row.mission_id, key=DELIVERABLE)[0]


def _payload(ctx: AppContext, tx: Transaction, row: Dispatch) -> Json:
    mission, approval = tx.missions.need(row.mission_id), _approval(tx, row)
    content = current_content(tx, approval)
    files = [
        {"name": f.name, "type": f.media_type, "base64": base64.b64encode(tx.load(f.blob)).decode()}
        for f in content.files
    ]
    return {
        "type": "approval.approved",
        "timestamp": (approval.settled_at or tx.now).isoformat(),
        "data": {
            "id": approval.id,
            "kind": approval.kind,
            "mission": mission.id,
            "crew": mission.crew,
            "revision": approval.revision,
            "digest": current_revision(tx, approval).digest,
            "title": content.title,
            "fields": dict(content.fields),
            "body": content.body,
            "files": files,
            "approved_by": signed_by(tx, approval),
            "receipt_url": receipt_url(ctx, mission),
        },
    }


def _hear_from_outbox(ctx: AppContext, tx: Transaction, row: Dispatch, outbox_id: int) -> None:
    item = tx.outbox.need(outbox_id)
    if item.status == OutboxStatus.SENT:
        _conclude(ctx, tx, row, DispatchStatus.SENT, "")
    elif item.status == OutboxStatus.FAILED:
        parts = tx.posts.all(outbox_id=item.id)
        some = any(part.message or part.in_doubt or part.unknown_outcomes for part in parts)
        status = DispatchStatus.UNKNOWN if some else DispatchStatus.FAILED
        _conclude(ctx, tx, row, status, item.error or "")


def _conclude(
    ctx: AppContext, tx: Transaction, row: Dispatch, status: DispatchStatus, detail: str
) -> None:
    row = record_outcome(tx, row, status, ctx.services.masker.mask(detail))
    if row.closed or status == DispatchStatus.SKIPPED:
        _close(tx, row)
        return
    advice = " Check there before sending it again." * (row.status == DispatchStatus.UNKNOWN)
    attempt = f"{row.id}.{row.attempts}"
    card = Card(
        title="Send it again?",
        blocks=(Text((outcome_words(row) + advice,)),),
        footer=(
            ("It is approved, and is not sent again unasked.",),
            (f"Mission {row.mission_id}",),
        ),
        buttons=(Button(f"resend:{attempt}", "Send again"), Button(f"leave:{attempt}", "Leave it")),
    )
    for thread in card_threads(tx, _approval(tx, row)):
        post(ctx, tx, thread, card, subject=question_subject(row), mission=row.mission_id)
    begin_waiting(ctx, tx, row.mission_id, "Approved. Waiting for a choice about sending it.")


def _close(tx: Transaction, row: Dispatch) -> None:
    tx.dispatches.update(row.id, closed=True)
    if not tx.dispatches.count(mission_id=row.mission_id, closed=False):
        resume(tx, row.mission_id)


def resend_or_leave(
    ctx: AppContext, tx: Transaction, actor: Actor, attempt: str, again: bool
) -> None:
    """`attempt` is the dispatch's id, a dot, and the number of the attempt that did not succeed."""
    require_scope(actor, Scope.APPROVE)
    dispatch_id, _, number = attempt.partition(".")
    row = tx.dispatches.get(dispatch_id)
    undecided = (DispatchStatus.FAILED, DispatchStatus.UNKNOWN)
    if row is None or row.closed or row.status not in undecided or str(row.attempts) != number:
        raise Refusal("That was decided already, so nothing has changed.")
    approval = _approval(tx, row)
    policy = policy_of(approval)
    if not (ADMIN in actor.person.roles or policy.admits(actor.person, approval.escalated)):
        raise Refusal(f"Only an admin or {policy.who(approval.escalated)} can choose this.")
    name = actor.person.name
    details = {"key": row.id, "person": actor.person.id, "name": name, "door": actor.door}
    record(tx, row.mission_id, f"dispatch.{'repeated' if again else 'left'}", details, seen=True)
    outcome = f"{name} chose to {'send it again' if again else 'leave it'}"
    settle_cards(ctx, tx, question_subject(row), outcome)
    if again:
        tx.dispatches.update(row.id, status=DispatchStatus.QUEUED)
        mark_running(tx, row.mission_id)
        _queue(tx, row)
    else:
        _close(tx, row)
