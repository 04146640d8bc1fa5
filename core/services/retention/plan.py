"""Works out all that goes with the chosen missions and messages, and where copies may be."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from core.base.wording import ERASED
from core.contracts.context import AppContext
from core.people.identity import earlier_ids, person_by_id
from core.records.schedules import is_reminder
from core.services.retention.content import (
    messages_going_with,
)
from core.services.retention.leftovers import (
    RUNNABLE,
    Derived,
    derived_from,
    documents_kept_by,
    memory_versions_from,
    skill_exists,
    skills_kept_by,
)
from core.services.retention.sources import (
    Sources,
    add_memory,
    add_messages,
    add_mission,
    add_person,
    add_schedule,
    add_skills,
)
from storage.queries.erasure import chunks, logs_since
from storage.rows import AtLeast, Below, Not
from storage.statuses import LIVE, ScheduleStatus
from storage.tables.jobs import Schedule
from storage.tables.memory import MemoryStatus, MemoryVersion
from storage.tables.missions import Mission
from storage.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class Selection:
    missions: tuple[str, ...]
    messages: tuple[str, ...] = ()
    person: str | None = None
    before: datetime | None = None

    @property
    def whole_person(self) -> str | None:
        """With no age, their part in other people's work goes as well."""
        return None if self.before else self.person

    @property
    def subject(self) -> str | None:
        """The same each time that this erasure is repeated."""
        return None if self.before else self.person or self.missions[0]


@dataclass(kw_only=True)
class Plan:
    sources: Sources
    derived: Derived
    named: set[str]
    """The ids and names of what goes, or went in an earlier run."""
    schedules: list[Schedule]
    memories: list[MemoryVersion]
    edited: set[str]
    """Other people's missions, of which the person wrote a revision."""
    others: list[str]
    """The logs that stay, and may hold copies."""

    def is_named_in(self, text: str) -> bool:
        return not self.named.isdisjoint(self.sources.names_in(text))

    def is_quoted_in(self, text: str) -> bool:
        return self.is_named_in(text) or bool(self.sources.forwarded_in([text]))


def plan_erasure(ctx: AppContext, tx: Transaction, selection: Selection) -> Plan:
    person, derived = selection.whole_person, derived_from(tx, selection.subject)
    chosen = [m for ids in chunks(selection.missions) for m in erasable(tx, selection, ids)]
    items = [item for ids in chunks(selection.messages) for item in tx.inbox.all(id=ids)]
    items = messages_going_with(tx, chosen, items)
    going = {mission.id for mission in chosen}
    add_skills_kept(tx, derived, going)
    removed = {n: texts for n, texts in derived.skills.items() if not skill_exists(ctx, tx, n)}
    sources, schedules = Sources(removed), _ended_schedules(tx, selection)
    memories = _forgotten_memories(tx, selection, {*going, *derived.missions})
    for mission in chosen:
        add_mission(tx, sources, mission)
    add_messages(tx, sources, items, anywhere=selection.before is None)
    add_skills(sources, removed)
    for version in memories:
        add_memory(tx, sources, version)
    for schedule in schedules:
        add_schedule(sources, schedule)
    edited: set[str] = set()
    if person:
        # Votes and edits keep the id that they were signed under.
        ids = (person, *earlier_ids(ctx, tx)[person])
        edited = add_person(tx, sources, person_by_id(ctx, tx, person), ids)
    # These are named as a whole: they share the very blobs.
    heirs = {id for mission in chosen for id in _heirs_of(tx, mission.id)}
    others = logs_since(tx, sources.since) if sources.since else []
    others += [schedule.id for schedule in tx.schedules.all(quotes=Not(None))]
    skipped = {*going, *heirs, *(item.id for item in items)}
    named = {*going, *removed, *(one.memory for one in memories), *(one.id for one in schedules)}
    erased = {item.id for item in items}
    named.update(goal.id for goal in tx.goals.all() if goal.inbox_id in erased)
    if person:
        named.update(m.id for m in tx.missions.all(requester=person) if m.status not in LIVE)
        named.update(schedule.id for schedule in tx.schedules.all(owner=person))
    return Plan(
        sources=sources,
        derived=derived,
        named=named,
        schedules=schedules,
        memories=memories,
        edited=edited - going,
        others=[log for log in others if log not in skipped],
    )


def _heirs_of(tx: Transaction, mission_id: str) -> Iterator[str]:
    for child in tx.missions.all(parent=mission_id):
        yield from (child.id, *_heirs_of(tx, child.id))


def add_skills_kept(tx: Transaction, derived: Derived, missions: Collection[str]) -> None:
    derived.documents = sorted({*derived.documents, *documents_kept_by(tx, missions)})
    for name, text in skills_kept_by(tx, missions):
        derived.skills[name] = list({*derived.skills.get(name, ()), text})


def erasable(tx: Transaction, selection: Selection, ids: tuple[str, ...]) -> list[Mission]:
    ended = [mission for mission in tx.missions.all(id=ids) if mission.status not in LIVE]
    if selection.before is None:
        return ended
    # Age alone must not cost anybody a reminder, or the follow-up that it offers.
    coming = tx.deadlines.all(mission_id=ids, status=Not("done"), due_at=AtLeast(selection.before))
    return [mission for mission in ended if all(d.mission_id != mission.id for d in coming)]


def _forgotten_memories(
    tx: Transaction, selection: Selection, missions: Collection[str]
) -> list[MemoryVersion]:
    """A forgotten memory keeps its words for the record, until they are erased."""
    versions = memory_versions_from(tx, missions, selection.whole_person, forgotten=True)
    if selection.person or selection.before:
        theirs: dict[str, object] = {"author": selection.person} if selection.person else {}
        old = {"changed_at": Below(selection.before)} if selection.before else {}
        for row in tx.memories.all("id", None, status=MemoryStatus.FORGOTTEN, **theirs, **old):
            versions += tx.memory_versions.all(memory=row.id)
    return [version for version in versions if tx.blobs.count(id=version.text)]


def _ended_schedules(tx: Transaction, selection: Selection) -> list[Schedule]:
    """Those that will not run again, or were never confirmed."""
    if not (selection.person or selection.before):
        return []
    theirs: dict[str, object] = {"owner": selection.person} if selection.person else {}
    old = {"created_at": Below(selection.before)} if selection.before else {}
    kept = RUNNABLE if selection.person else (*RUNNABLE, ScheduleStatus.FINISHED)
    rows = tx.schedules.all("id", None, text=Not(ERASED), **theirs, **old)
    return [one for one in rows if one.status not in (RUNNABLE if is_reminder(one) else kept)]
