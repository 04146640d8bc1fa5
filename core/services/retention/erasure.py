"""Erases by mission, by person or by age, for an admin or for the retention setting."""

import asyncio
import logging
from dataclasses import dataclass, field
from datetime import datetime

from core.base.audit import record_for_gateway
from core.base.codec import Json
from core.base.errors import Refusal
from core.base.wording import ERASED
from core.contracts.context import AppContext
from core.knowledge.memory.items import personal
from core.people.directory import awaits_storing
from core.people.identity import Actor, person_named
from core.people.permissions import require_admin
from core.records.schedules import schedule_subject
from core.services.retention.content import (
    blank_posts,
    drop_blobs,
    erase_content,
    posts_naming,
    related_missions,
)
from storage.errors import StorageUnavailable
from storage.queries.erasure import chunks, scrub, unerased
from storage.rows import AtLeast, Below, Not
from storage.statuses import LIVE, ScheduleStatus
from storage.tables.chat import InboxItem
from storage.tables.memory import MemoryStatus
from storage.tables.missions import Mission
from storage.transaction import Transaction

# Others wait for the database while one batch is erased.
_BATCH = 20
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Selection:
    missions: tuple[str, ...]
    messages: tuple[str, ...] = ()
    person: str | None = None
    before: datetime | None = None


@dataclass
class Erasure:
    missions: list[str] = field(default_factory=list)
    messages: int = 0
    left: list[str] = field(default_factory=list)
    """A sentence for each thing that still holds some of the content."""


def select(
    ctx: AppContext,
    tx: Transaction,
    *,
    mission: str | None = None,
    person: str | None = None,
    before: datetime | None = None,
) -> Selection:
    """One mission; or else what fits both `person` (a name, an account or an id) and `before`."""
    if mission is not None:
        found = tx.missions.get(mission.strip().lower())
        if found is None:
            raise Refusal(f"There is no mission {mission}. `countersign missions list` shows them.")
        if found.status in LIVE:
            raise Refusal(f"Mission {found.id} has not ended. Stop it first, then erase it.")
        return Selection(missions=(found.id,))
    if person is None and before is None:
        raise Refusal("Say what to erase: a mission, a person or an age.")
    owner = None if person is None else _person_named(ctx, tx, person)
    return Selection(
        missions=tuple(unerased(tx, Mission, owner, before)),
        messages=tuple(unerased(tx, InboxItem, owner, before)),
        person=owner,
        before=before,
    )


def _person_named(ctx: AppContext, tx: Transaction, name: str) -> str:
    person = person_named(ctx, tx, name)
    if person is None:
        raise Refusal(
            f"Nobody called {name} has written here. Give their key under people in config.yaml, "
            "or an account such as slack:U024BE7LH."
        )
    if awaits_storing(ctx.settings, tx, person.id):
        raise Refusal(
            f"The settings have changed which accounts are {person.name}'s, and the gateway has "
            "not started with them yet. Restart it, and then erase."
        )
    return person.id


async def erase(ctx: AppContext, actor: Actor, selection: Selection) -> Erasure:
    """Running it again does no harm, and finishes a run that was interrupted."""
    require_admin(actor, "erase content")
    done = await erase_selected(ctx, selection, {"person": actor.person.id, "door": actor.door})
    try:
        await asyncio.to_thread(scrub, ctx.db)
    except StorageUnavailable as error:
        raise Refusal(
            f"The content is erased, but the database's files may still hold traces: {error}. "
            "Run the same command again."
        ) from error
    return done


async def erase_selected(ctx: AppContext, selection: Selection, by: Json) -> Erasure:
    done = Erasure()
    naming = await ctx.read(_posts_naming, selection)
    for start in range(0, len(naming), _BATCH):
        await ctx.write(_blank, tuple(naming[start : start + _BATCH]))
    ids = (*selection.missions, *selection.messages)
    for start in range(0, len(ids), _BATCH):
        missions, messages = await ctx.write(_erase, selection, ids[start : start + _BATCH], by)
        for mission in missions:
            await asyncio.to_thread(ctx.services.discard_work, mission)
        done.missions += missions
        done.messages += messages
    if selection.person or selection.before:
        await ctx.write(_erase_schedules, selection)
        await ctx.write(_erase_memories, selection)
    done.left = await ctx.read(_what_remains, selection)
    return done


def _erasable(tx: Transaction, selection: Selection, ids: tuple[str, ...]) -> list[Mission]:
    ended = [mission for mission in tx.missions.all(id=ids) if mission.status not in LIVE]
    if selection.before is None:
        return ended
    # Age alone must not cost anybody a reminder, or the follow-up that it offers.
    coming = tx.deadlines.all(mission_id=ids, status=Not("done"), due_at=AtLeast(selection.before))
    return [mission for mission in ended if all(d.mission_id != mission.id for d in coming)]


def _posts_naming(ctx: AppContext, tx: Transaction, selection: Selection) -> list[int]:
    missions = [m.id for id in selection.missions for m in _erasable(tx, selection, (id,))]
    return posts_naming(tx, missions) if missions else []


def _blank(ctx: AppContext, tx: Transaction, posts: tuple[int, ...]) -> None:
    drop_blobs(tx, blank_posts(tx, tx.outbox.all(id=posts)))


def _erase(
    ctx: AppContext, tx: Transaction, selection: Selection, ids: tuple[str, ...], by: Json
) -> tuple[list[str], int]:
    missions = _erasable(tx, selection, ids)
    messages = erase_content(tx, missions, tx.inbox.all(id=ids))
    erased = [mission.id for mission in missions]
    if erased or messages:
        details = {"missions": erased, "messages": [item.id for item in messages]}
        record_for_gateway(tx, "content.erased", details | by)
    return erased, len(messages)


def _erase_memories(ctx: AppContext, tx: Transaction, selection: Selection) -> None:
    """A forgotten memory keeps its words for the record. A person's own go with the person."""
    gone = {"status": MemoryStatus.FORGOTTEN}
    if selection.person and not selection.before:
        tx.memories.change(gone, scope=personal(selection.person))
    theirs: dict[str, object] = {"author": selection.person} if selection.person else {}
    old = {"changed_at": Below(selection.before)} if selection.before else {}
    rows = tx.memories.all("id", None, **gone, **theirs, **old)
    rows += tx.memories.all("id", None, scope=personal(selection.person or ""), **gone, **old)
    for ids in chunks([row.id for row in rows]):
        drop_blobs(tx, [version.text for version in tx.memory_versions.all(memory=ids)])


def _erase_schedules(ctx: AppContext, tx: Transaction, selection: Selection) -> None:
    """Those that will not run again."""
    theirs: dict[str, object] = {"owner": selection.person} if selection.person else {}
    old = {"created_at": Below(selection.before)} if selection.before else {}
    over = (ScheduleStatus.DELETED, *([ScheduleStatus.FINISHED] if selection.person else []))
    for schedule in tx.schedules.all("id", None, status=over, **theirs, **old):
        if schedule.text != ERASED:
            gone = {"text": ERASED, "quotes": None, "status": ScheduleStatus.DELETED}
            tx.schedules.change(gone, id=schedule.id)
            cards = blank_posts(tx, tx.outbox.all(subject=schedule_subject(schedule.id)))
            drop_blobs(tx, {*cards, *filter(None, [schedule.quotes])})


def _what_remains(ctx: AppContext, tx: Transaction, selection: Selection) -> list[str]:
    left: dict[str, str] = {}
    for mission in map(tx.missions.need, selection.missions):
        if mission.erased_at is None:
            why = "has not ended" if mission.status in LIVE else "has an open deadline"
            left[mission.id] = f"Mission {mission.id} {why}, so it was not erased."
        elif selection.before is None:
            siblings = tx.missions.all(inbox_id=mission.inbox_id) if mission.inbox_id else []
            related = [*related_missions(tx, mission), *siblings]
            for id in (m.id for m in related if not m.erased_at):
                left.setdefault(id, f"Mission {id} shares content, and keeps its part.")
            for version in tx.memory_versions.all(mission_id=mission.id):
                if tx.memories.need(version.memory).status != MemoryStatus.FORGOTTEN:
                    left[version.memory] = f"Memory {version.memory} stays until it is forgotten."
    if selection.person:
        kept = (ScheduleStatus.ACTIVE, ScheduleStatus.PAUSED)
        for schedule in tx.schedules.all(owner=selection.person, status=kept):
            left[schedule.id] = f"Schedule {schedule.id} keeps its task until it is deleted."
    return list(left.values())
