"""A mission's memories: chosen when it starts, and read again before each of its prompts."""

from contextlib import suppress

from core.audit import record
from core.desk import Desk
from core.memory.items import items_in
from core.memory.relevance import choose
from core.memory.scopes import kind_of, scopes_for
from core.models.contract import Json
from core.search.audience import audience_of_mission
from storage.tables.memory import MemoryStatus, MemoryUse
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction

_HEADING = (
    "The team approved these notes on how it likes things done. Follow those that apply. Where "
    "two disagree, the requester's own goes before the channel's, and that before the team's."
)
_LABELS = {"person": "requester's own", "channel": "channel", "team": "team"}


def recall(desk: Desk, tx: Transaction, mission: Mission, request: str) -> None:
    items = items_in(tx, scopes_for(tx, audience_of_mission(desk, tx, mission)))
    for item, reason in choose(items, request, mission.crew):
        row = item.row
        tx.memory_uses.add(
            MemoryUse(
                mission_id=mission.id,
                memory=row.id,
                version=row.version,
                text=row.text,
                reason=reason,
                used_at=tx.now,
            )
        )
        tx.memories.update(row.id, used_at=tx.now)
        details = {"memory": row.id, "version": row.version, "reason": reason, "text": item.text}
        record(tx, mission.id, "memory.used", details)


def recalled_texts(tx: Transaction, mission_id: str) -> list[tuple[str, str]]:
    """Scope and text as they were at the start, less what has been forgotten since."""
    texts = []
    for use in tx.memory_uses.all(mission_id=mission_id):
        row = tx.memories.need(use.memory)
        if row.status != MemoryStatus.FORGOTTEN:
            with suppress(Erased):
                texts.append((row.scope, tx.load_text(use.text)))
    return texts


def memory_prompt(tx: Transaction, mission_id: str) -> str:
    lines = [
        f"- ({_LABELS[kind_of(scope)]}) " + text.replace("\n", "\n  ")
        for scope, text in recalled_texts(tx, mission_id)
    ]
    return "\n".join([_HEADING, *lines]) if lines else ""


def memories_on_receipt(tx: Transaction, mission_id: str) -> list[Json]:
    return [
        {
            "id": use.memory,
            "version": use.version,
            "scope": kind_of(tx.memories.need(use.memory).scope),
            "reason": use.reason,
        }
        for use in tx.memory_uses.all(mission_id=mission_id)
    ]
