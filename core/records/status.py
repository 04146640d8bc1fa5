"""A mission's status: every change of it, its wording, and the progress message that shows it.

A mission that has ended never changes again.
"""

from core.contracts.cards import Card, Text
from core.contracts.context import AppContext
from core.models.calls import OFFLINE_LABEL
from core.outbox.queue import post, redraw
from core.records.threads import threads_of
from storage.statuses import LIVE, JobKind, MissionStatus
from storage.tables.missions import Mission
from storage.transaction import Transaction

_WORDS = {
    MissionStatus.DRAFT: "not started",
    MissionStatus.RUNNING: "running",
    MissionStatus.WAITING_APPROVAL: "waiting for a decision",
    MissionStatus.COMPLETED: "finished",
    MissionStatus.REJECTED: "rejected",
    MissionStatus.CANCELLED: "cancelled",
    MissionStatus.FAILED: "failed",
}


def mark_running(tx: Transaction, mission_id: str) -> bool:
    return _change(tx, mission_id, status=MissionStatus.RUNNING)


def mark_waiting(tx: Transaction, mission_id: str) -> bool:
    return _change(tx, mission_id, status=MissionStatus.WAITING_APPROVAL)


def mark_ended(tx: Transaction, mission_id: str, status: MissionStatus) -> bool:
    """Only the row. `end_mission` does everything else that an ending needs."""
    return _change(tx, mission_id, status=status, ended_at=tx.now)


def resume(tx: Transaction, mission_id: str) -> None:
    """What it waited for has been decided."""
    mark_running(tx, mission_id)
    tx.enqueue(JobKind.RESUME_AFTER_APPROVAL, mission_id, rank=0)


def _change(tx: Transaction, mission_id: str, **values: object) -> bool:
    """False if the mission has ended, or if there is none with that id."""
    return bool(tx.missions.change(values, id=mission_id, status=LIVE))


def status_words(mission: Mission) -> str:
    return _WORDS[mission.status]


def _card(ctx: AppContext, mission: Mission, text: str) -> Card:
    label = "" if ctx.services.models.configured else f" · {OFFLINE_LABEL}"
    footer = (f"{mission.crew} · mission {mission.id}{label}",)
    return Card(blocks=(Text((text,)),), footer=(footer,))


def begin_progress(ctx: AppContext, tx: Transaction, mission: Mission, text: str) -> None:
    """Only where somebody asked just now: a scheduled report arrives without any."""
    for thread in threads_of(tx, mission.id):
        if thread.root:
            card, subject = _card(ctx, mission, text), f"progress:{mission.id}"
            post(ctx, tx, thread, card, subject=subject, mission=mission.id, droppable=True)


def show_progress(ctx: AppContext, tx: Transaction, mission: Mission, text: str) -> None:
    redraw(ctx, tx, f"progress:{mission.id}", lambda *_: _card(ctx, mission, text))
