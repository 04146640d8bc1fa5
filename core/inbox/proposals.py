"""A request whose author sees triage's proposal first, and may change it."""

from collections.abc import Sequence
from dataclasses import replace

from core.audit import record, record_blob
from core.chat.addresses import Address, Thread
from core.chat.cards import Card, Fields
from core.chat.events import Message
from core.codec import encode
from core.desk import Desk
from core.errors import Refusal
from core.files import File
from core.inbox.receiving import receive
from core.missions.brief import brief_of
from core.missions.starting import PRIORITIES, find_crew, steered_mission
from core.outbox.queue import redraw
from core.people.identity import Actor
from core.search.indexing import index_mission
from core.wording import listing
from storage.statuses import MissionStatus
from storage.transaction import Transaction


def ask_for_proposal(
    desk: Desk, tx: Transaction, message: Message, files: Sequence[File], door: str
) -> None:
    if item := receive(desk, tx, message, files, door):
        tx.inbox.update(item.id, confirm=True)


def change_proposal(
    desk: Desk,
    tx: Transaction,
    actor: Actor,
    mission_id: str,
    *,
    crew: str,
    objective: str,
    priority: str,
) -> None:
    """The requester's own words stay as they are, so a new objective vouches for no URL."""
    mission = steered_mission(tx, actor, mission_id, "change")
    if mission.status != MissionStatus.DRAFT:
        raise Refusal("This mission was started or cancelled already.")
    objective, most = desk.masker.mask(objective.strip()), desk.rules.limits.message_characters
    if not 0 < len(objective) <= most:
        raise Refusal(f"Say what the task is, in at most {most:,} characters.")
    if priority not in PRIORITIES:
        raise Refusal(f"The priority is {listing(PRIORITIES, 'or')}.")
    brief = brief_of(tx, mission)
    chosen = find_crew(desk, tx, crew, Address.parse(brief.origin) if brief.origin else None)
    if (chosen.name, objective, priority) == (mission.crew, brief.objective, mission.priority):
        return
    new_brief = tx.store(encode(replace(brief, objective=objective)))
    crew_file = tx.store(chosen.model_dump_json(exclude_unset=True))
    tx.missions.update(
        mission.id, crew=chosen.name, crew_file=crew_file, brief=new_brief, priority=priority
    )
    details = {"person": actor.person.id, "name": actor.person.name, "door": actor.door}
    details |= {"crew": chosen.name, "objective": objective, "priority": priority}
    record(tx, mission.id, "mission.changed", details, seen=True)
    record_blob(tx, mission.id, "mission.brief", new_brief)
    record_blob(tx, mission.id, "mission.crew", crew_file)
    index_mission(tx, tx.missions.need(mission.id))
    facts = Fields((("Crew", chosen.name), ("Task", objective), ("Priority", priority)))

    def draw(card: Card, _: Thread) -> Card:
        return replace(card, blocks=(facts,))

    redraw(desk, tx, f"proposal:{mission.id}", draw)
