"""One message for each mission, edited in place."""

from core.chat.cards import Card, Text
from core.desk import Desk
from core.missions.threads import threads_of
from core.models.offline import OFFLINE_LABEL
from core.outbox.queue import post, redraw
from storage.tables.missions import Mission
from storage.transaction import Transaction


def _card(desk: Desk, mission: Mission, text: str) -> Card:
    label = "" if desk.models.configured else f" · {OFFLINE_LABEL}"
    footer = (f"{mission.crew} · mission {mission.id}{label}",)
    return Card(blocks=(Text((text,)),), footer=(footer,))


def begin_progress(desk: Desk, tx: Transaction, mission: Mission, text: str) -> None:
    """Only where somebody asked just now: a scheduled report arrives without any."""
    for thread in threads_of(tx, mission.id):
        if thread.root:
            card, subject = _card(desk, mission, text), f"progress:{mission.id}"
            post(desk, tx, thread, card, subject=subject, mission=mission.id, droppable=True)


def show_progress(desk: Desk, tx: Transaction, mission: Mission, text: str) -> None:
    redraw(desk, tx, f"progress:{mission.id}", lambda *_: _card(desk, mission, text))
