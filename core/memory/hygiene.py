"""Finds memories that had better go. It only proposes: a person forgets or keeps each one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Literal

from core.audit import record_for_gateway
from core.desk import Desk
from core.memory.comparing import Likeness, compare
from core.memory.forgetting import tended
from core.memory.items import Item, items_in, visible_scopes
from core.people.identity import Actor
from storage.transaction import Transaction


@dataclass(frozen=True)
class Finding:
    """The proposal is always to forget `item`. Act on it with `forget` or `keep`."""

    kind: Likeness | Literal["unused"]
    item: Item
    other: Item | None
    """The newer memory that it repeats or contradicts."""
    reason: str


def findings_for(desk: Desk, tx: Transaction, actor: Actor) -> list[Finding]:
    return findings_in(desk, tx, visible_scopes(tx, actor))


def findings_in(desk: Desk, tx: Transaction, scopes: Sequence[str]) -> list[Finding]:
    """At most one for each memory. A narrower scope may differ from the team's on purpose."""
    findings = []
    for _, group in groupby(items_in(tx, scopes), lambda item: item.row.scope):
        items = list(group)
        for at, item in enumerate(items):
            if finding := next(_faults(desk, tx.now, item, items[at + 1 :]), None):
                findings.append(finding)
    return findings


def _faults(desk: Desk, now: datetime, item: Item, newer: list[Item]) -> Iterator[Finding]:
    row = item.row
    for other in newer:
        considered = row.kept_at and row.kept_at >= other.row.changed_at
        if not considered and (likeness := compare(item.text, other.text)):
            verb = "repeats" if likeness == "duplicate" else "may contradict"
            yield Finding(likeness, item, other, f"{verb} the newer {other.row.id}")
    idle = now - max(filter(None, [row.changed_at, row.used_at, row.kept_at]))
    if idle >= desk.rules.memory.unused_after:
        yield Finding("unused", item, None, f"has not been used for {idle.days} days")


def keep(desk: Desk, tx: Transaction, actor: Actor, memory_id: str) -> None:
    """Turn down what hygiene proposes for this memory at present."""
    row = tended(desk, tx, actor, memory_id, "keep")
    tx.memories.update(row.id, kept_at=tx.now)
    record_for_gateway(tx, "memory.reviewed", {"memory": row.id, "person": actor.person.id})
