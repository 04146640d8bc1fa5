"""Sends approved content where its card said that it would go: once, unless a person says again."""

from core.approvals.cards import card_threads
from core.base.audit import record
from core.base.errors import Refusal
from core.base.i18n import tr
from core.base.ids import random_id
from core.contracts.cards import Button, Card, Text
from core.contracts.content import Content
from core.contracts.context import AppContext, Attempt
from core.contracts.effects import SENT, SKIPPED, Outcome
from core.effects.outcomes import outcome_words, question_subject, record_outcome
from core.effects.registry import HANDLERS
from core.missions.ending import begin_waiting
from core.outbox.queue import post, settle_cards
from core.people.identity import Actor, Scope
from core.people.permissions import is_admin, require_scope
from core.records.content import approval_behind, current_content
from core.records.policy import policy_of
from core.records.status import mark_running, resume, show_progress
from storage.statuses import JobKind
from storage.tables.approvals import Dispatch, DispatchStatus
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
        show_progress(ctx, tx, mission, tr("Approved. Sending it on…"))
    return not tx.dispatches.count(mission_id=mission.id, closed=False)


def _queue(tx: Transaction, row: Dispatch) -> None:
    tx.enqueue(JobKind.DISPATCH, row.mission_id, rank=0, details={"dispatch": row.id})


async def dispatch(ctx: AppContext, job: Job) -> None:
    attempt = Attempt(ctx=ctx, job=job, person="", crew="")
    row = await attempt.write(_advance, (job.details or {})["dispatch"])
    if row and (outcome := await HANDLERS[row.way].send(ctx, row)):
        await attempt.write(_conclude, row, outcome)


def _advance(ctx: AppContext, tx: Transaction, dispatch_id: str) -> Dispatch | None:
    """Returns the row if an attempt has just started and is to be sent now."""
    row = tx.dispatches.need(dispatch_id)
    if row.status == DispatchStatus.QUEUED:
        return _start(ctx, tx, row)
    if row.status == DispatchStatus.STARTED and (outcome := HANDLERS[row.way].look_up(tx, row)):
        _conclude(ctx, tx, row, outcome)
    return None


def _start(ctx: AppContext, tx: Transaction, row: Dispatch) -> Dispatch | None:
    approval, handler = approval_behind(tx, row), HANDLERS[row.way]
    if (
        handler.targets(ctx, tx, approval, current_content(tx, approval)).get(row.name)
        != row.target
    ):
        _conclude(ctx, tx, row, Outcome(SKIPPED, tr("The settings no longer name it.")))
        return None
    tx.dispatches.update(row.id, status=DispatchStatus.STARTED, attempts=row.attempts + 1)
    row = tx.dispatches.need(row.id)
    details = {"name": row.name, "to": row.target, "key": row.id, "attempt": row.attempts}
    record(tx, row.mission_id, "dispatch.started", details, seen=True)
    if outcome := handler.start(ctx, tx, row):
        _conclude(ctx, tx, row, outcome)
        return None
    return row


def _conclude(ctx: AppContext, tx: Transaction, row: Dispatch, outcome: Outcome) -> None:
    mask = ctx.services.masker.mask
    if outcome.proof:
        said = {name: mask(text) for name, text in outcome.proof.items()}
        tx.dispatches.update(row.id, proof=(tx.dispatches.need(row.id).proof or {}) | said)
    row = record_outcome(tx, row, outcome.status, mask(outcome.detail))
    if outcome.status == SENT:
        HANDLERS[row.way].after_sent(tx, row)
    if row.closed or outcome.status == SKIPPED:
        _close(tx, row)
        return
    doubtful = row.status == DispatchStatus.UNKNOWN
    advice = " " + HANDLERS[row.way].doubt() if doubtful else ""
    attempt = f"{row.id}.{row.attempts}"
    card = Card(
        title=tr("Send it again?"),
        blocks=(Text((outcome_words(row) + advice,)),),
        footer=((tr("It is approved, and is not sent again unasked."),),),
        buttons=(
            Button(f"resend:{attempt}", tr("Send again")),
            Button(f"leave:{attempt}", tr("Leave it")),
        ),
    )
    for thread in card_threads(tx, approval_behind(tx, row)):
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
        raise Refusal(tr("That was decided already, so nothing has changed."))
    approval = approval_behind(tx, row)
    policy = policy_of(approval)
    if not (is_admin(actor.person) or policy.admits(actor.person, approval.escalated)):
        who = policy.who(approval.escalated)
        raise Refusal(tr("Only an admin or {who} can choose this.", who=who))
    name = actor.person.name
    details = {"key": row.id, "person": actor.person.id, "name": name, "door": actor.door}
    record(tx, row.mission_id, f"dispatch.{'repeated' if again else 'left'}", details, seen=True)
    outcome = tr("{name} chose to send it again") if again else tr("{name} chose to leave it")
    settle_cards(ctx, tx, question_subject(row), outcome.format(name=name))
    if again:
        tx.dispatches.update(row.id, status=DispatchStatus.QUEUED)
        mark_running(tx, row.mission_id)
        _queue(tx, row)
    else:
        _close(tx, row)
