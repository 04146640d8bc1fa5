"""Reading memories. Every read names the scopes that its reader may see."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from core.approvals.diff import Piece, word_diff
from core.errors import Refusal
from core.memory.scopes import of_channel, scopes_for
from core.people.identity import ADMIN, APPROVER, Actor
from core.search.audience import audience_of_actor
from storage.queries.memory import scopes_starting
from storage.tables.memory import Memory, MemoryStatus, MemoryUse, MemoryVersion
from storage.transaction import Erased, Transaction

EVERY_STATUS = tuple(MemoryStatus)


@dataclass(frozen=True)
class Item:
    row: Memory
    text: str


@dataclass(frozen=True)
class Version:
    row: MemoryVersion
    text: str
    diff: list[Piece]
    """From the version before it."""


def visible_scopes(tx: Transaction, actor: Actor) -> tuple[str, ...]:
    """In private, approvers and admins also see every channel's. Nobody sees another's own."""
    scopes = scopes_for(tx, audience_of_actor(actor))
    if actor.direct and actor.person.roles & {APPROVER, ADMIN}:
        return (*scopes, *scopes_starting(tx, of_channel("")))
    return scopes


def items_in(
    tx: Transaction,
    scopes: Sequence[str],
    statuses: tuple[MemoryStatus, ...] = (MemoryStatus.ACTIVE,),
) -> list[Item]:
    """In the order of the scopes, and within one, oldest first. Erased ones are left out."""
    rows = tx.memories.all("changed_at id", scope=tuple(scopes), status=statuses)
    items = []
    for row in sorted(rows, key=lambda row: scopes.index(row.scope)):
        with suppress(Erased):
            items.append(Item(row, tx.load_text(row.text)))
    return items


def list_items(tx: Transaction, actor: Actor, *, past: bool = False) -> list[Item]:
    """With `past`, also those that were forgotten or merged."""
    statuses = EVERY_STATUS if past else (MemoryStatus.ACTIVE,)
    return items_in(tx, visible_scopes(tx, actor), statuses)


def find_item(tx: Transaction, actor: Actor, memory_id: str) -> Item:
    row = tx.memories.first(id=memory_id.lower(), scope=visible_scopes(tx, actor))
    if row is None:
        raise Refusal(f"I know of no memory {memory_id} here. Write `memory` to see the list.")
    return Item(row, _text(tx, row.text))


def versions_of(tx: Transaction, item: Item) -> list[Version]:
    """Oldest first."""
    versions: list[Version] = []
    for row in tx.memory_versions.all("number", memory=item.row.id):
        text = _text(tx, row.text)
        versions.append(Version(row, text, word_diff(versions[-1].text if versions else "", text)))
    return versions


def uses_of(tx: Transaction, item: Item, limit: int = 50) -> list[MemoryUse]:
    """Newest first."""
    return tx.memory_uses.all("-id", limit, memory=item.row.id)


def _text(tx: Transaction, blob: str) -> str:
    try:
        return tx.load_text(blob)
    except Erased:
        return "(erased)"
