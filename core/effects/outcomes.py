"""Records how each effect ended, and puts that into words."""

from core.base.audit import notice, record
from core.base.i18n import joined, recalled, tr
from core.contracts.content import Effect
from core.contracts.context import AppContext
from core.effects.registry import HANDLERS
from core.outbox.queue import DISPATCH_PREFIX, remove_buttons
from storage.statuses import JobKind, OutboxStatus
from storage.tables.approvals import Dispatch, DispatchStatus
from storage.transaction import Transaction

CALLBACK_PREFIX = "callback:"
"""Begins the subject of a callback's job. The mission's id follows."""


def question_subject(row: Dispatch) -> str:
    return f"doubt:{row.id}.{row.attempts}"


def outcome_words(row: Dispatch) -> str:
    done = HANDLERS[row.way].words(Effect(row.name, row.way, row.target), in_full=False)
    if row.status == DispatchStatus.SENT:
        return tr("It was {done}.", done=done)
    doubtful = row.status in (DispatchStatus.UNKNOWN, DispatchStatus.STARTED)
    fate = tr("It may have been {done}.") if doubtful else tr("It was not {done}.")
    return fate.format(done=done) + (" " + recalled(row.detail) if row.detail else "")


def dispatch_summary(tx: Transaction, mission_id: str, but: Dispatch | None = None) -> str:
    """Empty if the mission triggered no effect."""
    rows = tx.dispatches.all("name", mission_id=mission_id)
    return joined(" ", (outcome_words(row) for row in rows if not (but and row.id == but.id)))


def record_outcome(tx: Transaction, row: Dispatch, status: DispatchStatus, detail: str) -> Dispatch:
    details = {"name": row.name, "key": row.id, "status": status, "detail": detail}
    record(tx, row.mission_id, "dispatch.ended", details, seen=True)
    if status == DispatchStatus.UNKNOWN:
        doubt = tr("An attempt at {name} had an unknown outcome.", name=row.name)
        notice(tx, row.mission_id, "medium", doubt)
    elif status != DispatchStatus.SENT and row.status != status and _was_in_doubt(tx, row):
        status = DispatchStatus.UNKNOWN
        detail = tr("The last attempt did not get through.") + f" {detail}"
    closed = status in (DispatchStatus.SENT, DispatchStatus.SKIPPED)
    tx.dispatches.update(row.id, status=status, detail=detail, closed=closed)
    return tx.dispatches.need(row.id)


def _was_in_doubt(tx: Transaction, row: Dispatch) -> bool:
    """A later refusal does not undo what an earlier attempt may have done."""
    ended = (tx.load_json(e.blob) for e in tx.events.all(log=row.mission_id, kind="dispatch.ended"))
    return any((e["key"], e["status"]) == (row.id, DispatchStatus.UNKNOWN) for e in ended)


def close_dispatches(ctx: AppContext, tx: Transaction, mission_id: str) -> None:
    """The mission is ending: nothing more leaves, and a program that asked hears of it."""
    for row in tx.dispatches.all(mission_id=mission_id, closed=False):
        remove_buttons(ctx, tx, question_subject(row))
        tx.outbox.change(
            {"status": OutboxStatus.DROPPED},
            subject=DISPATCH_PREFIX + row.id,
            status=OutboxStatus.PENDING,
        )
        if row.status == DispatchStatus.STARTED:
            record_outcome(tx, row, DispatchStatus.UNKNOWN, tr("The work was ended meanwhile."))
        elif row.status == DispatchStatus.QUEUED:
            record_outcome(tx, row, DispatchStatus.SKIPPED, tr("The work was ended first."))
        tx.dispatches.update(row.id, closed=True)
    if (request := tx.external_requests.get(mission_id)) and request.callback:
        tx.external_requests.update(request.id, callback_status=DispatchStatus.QUEUED)
        tx.enqueue(JobKind.CALL_BACK, CALLBACK_PREFIX + mission_id)
