"""What a memory's card says, and what its approval does."""

from dataclasses import replace

from core.base.audit import record
from core.base.codec import Json
from core.base.errors import Refusal
from core.base.ids import short_id
from core.base.screening import screen
from core.base.wording import listing
from core.contracts.cards import Card, code, say
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.knowledge.memory.hygiene import compare, findings_in
from core.knowledge.memory.items import Item, items_in, require_active, scope_words
from storage.tables.approvals import Approval
from storage.tables.memory import Memory, MemoryStatus, MemoryVersion
from storage.tables.missions import Mission
from storage.transaction import Transaction

LONGEST_MEMORY = 1000
_MOST_NAMED = 3


def draft_memory(
    ctx: AppContext,
    tx: Transaction,
    text: str,
    scope: str,
    replaces: list[Memory],
    crew: str | None,
) -> Content:
    """Raises `Refusal` for what could not be kept."""
    data = {"scope": scope, "replaces": {row.id: row.version for row in replaces}, "crew": crew}
    content = Content(fields=(("For", scope_words(tx, scope)),), body=text, data=data)
    return review_memory(ctx, tx, content)


def review_memory(ctx: AppContext, tx: Transaction, content: Content) -> Content:
    """Checks the text and words the warnings. It runs again after every edit."""
    text, data = ctx.services.masker.mask(content.body.strip()), content.data or {}
    replaced, others = _check(ctx, tx, text, data)
    warnings = [f"This text holds {finding}." for finding in screen(text)]
    for other in others:
        if likeness := compare(text, other.text):
            verb = "repeats" if likeness == "duplicate" else "may contradict"
            warnings.append(f"It {verb} memory {other.row.id}, which would stay.")
    lines = [f"- {item.text} ({item.row.id})" for item in replaced]
    diff = "\n".join([*lines, f"+ {text}"]) if lines else ""
    return replace(content, body=text, warnings=tuple(warnings[: 4 + _MOST_NAMED]), diff=diff)


def _check(
    ctx: AppContext, tx: Transaction, text: str, data: Json
) -> tuple[list[Item], list[Item]]:
    """The scope's memories that the text replaces, and the others."""
    if not any(character.isalnum() for character in text):
        raise Refusal("Say what to remember, as in: remember we sign as the Support Desk")
    if len(text) > LONGEST_MEMORY:
        raise Refusal(
            f"A memory holds {LONGEST_MEMORY:,} characters at most, and this has {len(text):,}. "
            "Shorten it. A long procedure is better kept as a skill."
        )
    for memory_id, version in data["replaces"].items():
        row = tx.memories.need(memory_id)
        require_active(row)
        if row.version != version:
            raise Refusal(f"Memory {row.id} has changed since. Read it again, then ask afresh.")
    items = items_in(tx, [data["scope"]])
    replaced = [item for named in data["replaces"] for item in items if item.row.id == named]
    others = [item for item in items if item not in replaced]
    for item in others if len(replaced) != 1 else items:
        if item.text.casefold().split() == text.casefold().split():
            raise Refusal(f"I remember that already, as memory {item.row.id}.")
    # A scope can be over a cap that was lowered, and shrinking it must stay possible.
    grows = len(text) > sum(len(item.text) for item in replaced)
    size = len(text) + sum(len(item.text) for item in others)
    if grows and size > ctx.settings.memory.scope_characters:
        raise Refusal(_full(ctx, tx, data["scope"]))
    return replaced, others


def _full(ctx: AppContext, tx: Transaction, scope: str) -> str:
    found = findings_in(ctx, tx, [scope])[:_MOST_NAMED]
    hint = f" Memory {listing(f'{f.item.row.id} {f.reason}' for f in found)}." if found else ""
    return (
        f"The memory for {scope_words(tx, scope)} is full "
        f"({ctx.settings.memory.scope_characters:,} characters), so this was not kept. "
        "To consolidate it, write `memory` for the list, then `forget ID` to drop one, or "
        f"`remember instead of ID ID: TEXT` to merge several.{hint}"
    )


def save_memory(
    ctx: AppContext, tx: Transaction, mission: Mission, approval: Approval, content: Content
) -> Card:
    data = content.data or {}
    replaced, _ = _check(ctx, tx, content.body, data)
    blob = tx.store(content.body)
    if replaced:
        first, *merged = (item.row for item in replaced)
        tx.memories.update(first.id, text=blob, version=first.version + 1, changed_at=tx.now)
        row = tx.memories.need(first.id)
        for part in merged:
            tx.memories.update(part.id, status=MemoryStatus.MERGED, merged_into=row.id)
            tx.memories.change({"merged_into": row.id}, merged_into=part.id)
    else:
        row = _add(tx, mission, data, blob)
    tx.memory_versions.add(
        MemoryVersion(
            memory=row.id,
            number=row.version,
            text=blob,
            author=mission.requester,
            mission_id=mission.id,
            created_at=tx.now,
        )
    )
    record(tx, mission.id, "memory.kept", {"memory": row.id, "version": row.version}, seen=True)
    version = f", version {row.version}" if replaced else ""
    return say(
        f"Remembered for {scope_words(tx, row.scope)}, as memory {row.id}{version}. ",
        code(f"forget {row.id}"),
        " undoes it.",
    )


def _add(tx: Transaction, mission: Mission, data: Json, blob: str) -> Memory:
    while tx.memories.get(memory_id := short_id()):
        pass
    return tx.memories.add(
        Memory(
            id=memory_id,
            scope=data["scope"],
            status=MemoryStatus.ACTIVE,
            version=1,
            text=blob,
            author=mission.requester,
            learned_by=data["crew"],
            created_at=tx.now,
            changed_at=tx.now,
        )
    )
