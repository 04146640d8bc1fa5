"""How a mission stands, in words, and its one progress message, which is edited in place."""

from core.contracts.cards import Card, Text
from core.contracts.context import AppContext
from core.models.offline import OFFLINE_LABEL
from core.outbox.queue import post, redraw
from core.records.threads import threads_of
from storage.statuses import MissionStatus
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
